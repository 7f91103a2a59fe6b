"""The options that all games share."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field, model_validator

from upturn.envs.problems import SourceOptions
from upturn.models import NamedModel

Level = Literal["easy", "medium", "hard"]
DEFAULT_GAME = "frozen_lake"
MAX_COUNT = 1_000_000


class GameOptions(SourceOptions):
    source: str | None = Field(None, min_length=1, description="a game's id, or a file or folder of TextWorld games")
    game: Any = Field(DEFAULT_GAME, description="an id, a map such as {use: sokoban, size: 8}, or a list of either")
    levels: Annotated[list[Level], Field(min_length=1)] = list(get_args(Level))
    count: int | None = Field(None, ge=1, le=MAX_COUNT, description="seeds for each game and level; null is the game's")
    view: Literal["bearings", "grid", "image"] = Field("bearings", description="of a board: bearings, grid or image")
    spare_moves: int = Field(0, ge=0, le=1000, description="on a board, beyond its shortest win")
    instruction: str | None = Field(None, description="added to the game's rules")
    opponent: Literal["scripted", "random"] = Field("scripted", description="scripted or random")
    opponent_model: NamedModel | None = Field(None, description="one of models, to play in its place")
    opponent_instruction: str | None = Field(None, description="for that model")
    author: NamedModel | None = Field(None, description="one of models, to describe the games of `fiction`")
    move_seconds: float = Field(30.0, gt=0, le=3600, description="for one move of a library's game")

    @model_validator(mode="before")
    @classmethod
    def _take_an_id_for_the_game(cls, values: Any) -> Any:
        """So that all which deals with the user's files sees none, and the id joins the fingerprint."""
        if not isinstance(values, dict) or not isinstance(source := values.get("source"), str) or not _is_id(source):
            return values
        if values.get("game", DEFAULT_GAME) not in (DEFAULT_GAME, source):
            raise ValueError(f"source names the game {source}, and game names another; set source to null")
        return values | {"source": None, "game": source}

    @property
    def rival(self) -> str:
        """Who the opponent is: `scripted`, `random` or `model`."""
        return "model" if self.opponent_model else self.opponent


def _is_id(source: str) -> bool:
    looks_so = re.fullmatch(r"[\w-]+|[\w.]+:\w+|([\w.]+:)?([\w-]+/)?[\w.-]+-v\d+[\w-]*", source)
    return bool(looks_so) and not Path(source).exists()
