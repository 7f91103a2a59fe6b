"""From the entries of `env.game`, or from `env.source`, to games."""

import re
from typing import Any

from upturn.envs.game.frozen_lake import FrozenLake
from upturn.envs.game.game import Game
from upturn.envs.game.hosted.host import Host
from upturn.envs.game.nim import Nim
from upturn.envs.game.options import DEFAULT_GAME, GameOptions
from upturn.envs.game.prisoners_dilemma import PrisonersDilemma
from upturn.envs.game.recall import Recall
from upturn.envs.game.registered import Registered
from upturn.envs.game.rock_paper_scissors import RockPaperScissors
from upturn.envs.game.sokoban import Sokoban
from upturn.envs.game.stories.fiction import Fiction
from upturn.envs.game.stories.games import TextWorld
from upturn.envs.game.twenty_questions import TwentyQuestions
from upturn.errors import InputError, suggestion

BUILT_IN: dict[str, type[Game[Any]]] = {
    "frozen_lake": FrozenLake,
    "sokoban": Sokoban,
    "rock_paper_scissors": RockPaperScissors,
    "prisoners_dilemma": PrisonersDilemma,
    "twenty_questions": TwentyQuestions,
    "nim": Nim,
    "recall": Recall,
    "textworld": TextWorld,
    "fiction": Fiction,
}


def build_games(options: GameOptions, host: Host) -> dict[str, Game[Any]]:
    """By their ids. No library is imported, and no file is read."""
    entries = options.game if isinstance(options.game, list) else [options.game]
    if options.source and entries == [DEFAULT_GAME]:
        entries = ["textworld"]
    games: dict[str, Game[Any]] = {}
    for entry in entries or [None]:
        own = dict(entry) if isinstance(entry, dict) else {"use": entry}
        if not isinstance(name := own.pop("use", None), str):
            raise InputError(f"game has {entry!r:.60}, but takes ids and maps such as {{use: sokoban, size: 8}}")
        if name not in BUILT_IN and not re.search(r"-v\d|:", name):
            raise InputError(
                f"{name:.80} is no file and no game; {suggestion(name, BUILT_IN)} "
                "(ids of TextArena and Gymnasium have a version, as in TicTacToe-v0)"
            )
        if name in games:
            raise InputError(f"game names {name} twice")
        kind = BUILT_IN.get(name, Registered)
        games[name] = kind(name, kind.Settings.read(own, f"game.{name}"), options, host)
    if options.source and "textworld" not in games:
        raise InputError("source is a file or a folder of TextWorld games, so game must name textworld")
    if options.columns:
        raise InputError("columns must be empty, since no game is read from a table")
    return games
