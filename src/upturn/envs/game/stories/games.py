"""What TextWorld's games have in common, and those that it generates or the user has made with it."""

import json
from abc import abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pydantic import Field, PositiveInt

from upturn.envs.game.game import Deal, Game
from upturn.envs.game.hosted.host import Crashed, HostedTable
from upturn.envs.game.stories.archive import Story, storing
from upturn.errors import InputError
from upturn.parts import Options
from upturn.store.readers import read_json, read_text
from upturn.store.sources import files_in

LEVELS = {"easy": (1, 4, 2), "medium": (3, 6, 3), "hard": (5, 10, 5)}  # Rooms, objects, and the quest's length.
MAX_FILE_BYTES = 2**24


class StorySettings(Options):
    show_moves: bool = False
    max_moves: PositiveInt = 50


class TextWorldSettings(StorySettings):
    stretch: int = Field(0, ge=0, le=20)  # Rooms, objects and steps added to each level of generated games.


@dataclass(frozen=True)
class Told:
    seed: int
    story: Story | str  # Or why there is none.
    tags: tuple[str, ...] = ()
    family: Any = None


class Stories(Game[StorySettings]):
    is_hosted = True
    rules = "Play the text adventure with commands such as: go east, open box, take key from box, put key on table."

    @abstractmethod
    def stories(self) -> Iterator[Told]: ...

    def deals(self, assets: Path, dropped: Counter[str]) -> Iterator[tuple[int, Deal]]:
        with storing(assets / f"{self.name}.zip") as store:
            for told in self.stories():
                if isinstance(story := told.story, str):
                    dropped[story] += 1
                else:
                    setup = {"story": store(story)}
                    yield told.seed, Deal(story.text, setup, story.start, story.solution, told.tags, told.family)

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> HostedTable:
        archive = str((assets / f"{self.name}.zip").absolute())
        settings = {"archive": archive, "story": setup["story"], "show_moves": self.own.show_moves}
        return HostedTable(self.host, "story", settings, self.own.max_moves)

    def check(self) -> None:
        if not find_spec("textworld"):
            raise InputError(f"env.game is {self.name}, which needs textworld; install upturn's extra [game]")

    def write(self, function: str, *arguments: Any) -> Story | str:
        return self.host.request("write", function, *arguments, self.own.show_moves)


class TextWorld(Stories):
    Settings = TextWorldSettings
    own: TextWorldSettings
    count = 40

    def stories(self) -> Iterator[Told]:
        if self.options.source:
            yield from (Told(0, self._read(path)) for path in _game_files(Path(self.options.source)))
            return
        for level, seed in self.seeds():
            rooms, objects, length = (size + self.own.stretch for size in LEVELS[level])
            story = self.write("generate", seed, rooms, objects, length)
            if isinstance(story, Story) and not story.solution:
                story = "its walkthrough does not win"
            yield Told(seed, story, (level,))

    def _read(self, path: Path) -> Story:
        paths = {".json": _beside(path, ".json"), ".z8": _beside(path, ".z8")}
        if not paths[".json"]:
            raise InputError(f"{path}: TextWorld's {path.stem}.json must lie beside it; it holds the game's quests")
        if large := [file for file in paths.values() if file and file.stat().st_size > MAX_FILE_BYTES]:
            raise InputError(f"{large[0]}: a TextWorld game has at most {MAX_FILE_BYTES >> 20} MiB")
        files = {".json": json.dumps(read_json(paths[".json"], read_text(paths[".json"])), sort_keys=True).encode()}
        files |= {".z8": paths[".z8"].read_bytes()} if paths[".z8"] else {}
        try:
            return self.host.request("write", "inspect", files, self.own.show_moves)
        except Crashed as crash:
            raise InputError(f"{path}: TextWorld cannot play this as one of its games: {crash}") from None


def files_of_games(source: Path) -> list[Path]:
    """A game is two files, though the user may name one."""
    pairs = (_beside(source, suffix) for suffix in (".json", ".z8")) if source.is_file() else ()
    return sorted({*files_in(source), *filter(None, pairs)})


def _beside(path: Path, suffix: str) -> Path | None:
    return next((other for other in map(path.with_suffix, (suffix, suffix.upper())) if other.is_file()), None)


def _game_files(source: Path) -> list[Path]:
    games = {file.with_suffix(""): file for file in files_in(source) if file.suffix.lower() in (".json", ".z8")}
    if not games:
        raise InputError(f"{source}: there is no TextWorld game here, which is a .json file with or without its .z8")
    return list(games.values())
