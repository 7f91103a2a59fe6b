"""A TextWorld game in play: on its Z-machine if it was compiled, and else on its logic, with a brief narration."""

import re
import zipfile
from copy import copy
from pathlib import Path
from random import Random
from typing import Any, Self

import textworld

from upturn.envs.game.hosted.narration import WAYS, narrate
from upturn.envs.game.stories.archive import FORMAT
from upturn.envs.game.table import Table, View
from upturn.errors import require_version
from upturn.tools import BadCall

SHORT = {"l": "look", "i": "inventory"} | {word: f"go {way}" for way in WAYS for word in (way, way[0])}


class StoryTable(Table):
    def __init__(self, folder: Path, archive: str, story: str, show_moves: bool) -> None:
        if not (folder / f"{story}.json").exists():
            with zipfile.ZipFile(archive) as stored:
                require_version(archive, int(stored.read("format")), FORMAT)
                stored.extractall(folder, [name for name in stored.namelist() if name.startswith(story)])
        self.compiled, self.show_moves = (folder / f"{story}.z8").exists(), show_moves
        wanted = textworld.EnvInfos(admissible_commands=True, policy_commands=True, description=self.compiled)
        self.env = textworld.start(str(folder / f"{story}.{'z8' if self.compiled else 'json'}"), wanted)
        if self.compiled:
            self.env.seed(1)  # With none, the interpreter takes the time.
        self.state = self.env.reset()
        self.game, self.shortest, self.made = self.state.game, len(self.state.policy_commands or ()), 0
        self.commands = {_plain(command): command for command in self.game.possible_commands}

    def begin(self) -> View:
        place = self.state.description if self.compiled else self._narrated()
        return View(self._with_moves(f"{self.game.objective}\n{place}"))

    def play(self, move: str) -> View:
        # Only the game's own commands get through. The interpreter also knows `save` and `script`, which write files.
        words = _plain(move)
        valid = {_plain(command): command for command in self.state.admissible_commands}
        fuller = [command for key, command in valid.items() if key.startswith(f"{words} from ")]
        if not (command := (self.commands | valid).get(SHORT.get(words, words))):
            raise BadCall(f"use the game's names in: {', '.join(self.game.command_templates):.400}")
        command = fuller[0] if fuller else command
        if not self.compiled and command not in valid.values():
            raise BadCall("you cannot do that now")
        before = self.state.score or 0
        self.state, score, over = self.env.step(command)
        self.made += 1
        if self.compiled:  # After the prompt comes the status line.
            text = re.sub(r"\n>[^\n]*\Z", "", self.state.feedback)
        else:
            text = "You win." if self.state.won else "You can no longer win." if over else self._narrated()
        left = len(self.state.policy_commands or ())
        progress = 1 - left / self.shortest if left and self.shortest else score / (self.game.max_score or 1)
        won = bool(self.state.won)
        return View(_tidy(text) if over else self._with_moves(text), float(score - before), over, won, progress)

    def advice(self, rng: Random) -> str | None:
        return next(iter((self.game.walkthrough or [])[self.made :]), None)

    def copy(self) -> Self:
        other = copy(self)
        other.env = self.env.copy()
        return other

    def close(self) -> None:
        self.env.close()

    def _narrated(self) -> str:
        return narrate(self.state["_facts"], self.game.infos)

    def _with_moves(self, text: str) -> str:
        moves: Any = self.state.admissible_commands
        return _tidy(text) + (f"\nMoves: {', '.join(moves)}" if self.show_moves else "")


def _plain(command: str) -> str:
    return " ".join(word for word in command.lower().strip("[]. ").split() if word not in ("the", "a", "an"))


def _tidy(text: str) -> str:
    return re.sub(r"\s*\n\s*", "\n", text).strip()
