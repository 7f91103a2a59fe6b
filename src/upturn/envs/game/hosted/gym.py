"""A Gymnasium environment that shows text, and takes text or one of a few actions."""

import inspect
import re
from collections.abc import Mapping
from typing import Any, Self

import gymnasium
from gymnasium.spaces import Discrete, Text

from upturn.envs.game.hosted.searching import LibraryTable, digest_of_state
from upturn.envs.game.table import View
from upturn.errors import InputError
from upturn.parts import import_member
from upturn.tools import BadCall

SUCCESS_KEYS = ("success", "is_success", "won")
MOVES_KEYS = ("moves", "admissible_commands")
COLOURS = ("grey", "red", "green", "yellow", "blue", "magenta", "cyan", "white")
LAYOUT = ("spec", "action_space", "observation_space", "P", "initial_state_distrib")  # Large, and never changed.
MAX_ACTIONS = 1000


def knows(name: str) -> bool:
    return ":" in name or name in gymnasium.registry


class GymTable(LibraryTable):
    def __init__(
        self,
        name: str,
        seed: int,
        arguments: dict[str, Any],
        moves: list[str],
        winning_return: float | None,
        search_steps: int,
        **_: object,
    ) -> None:
        super().__init__(seed, search_steps)
        self.name, self.moves, self.winning_return, self.total = name, moves, winning_return, 0.0
        with self.own_chance():
            self.env = _make(name, arguments)
            self.seen, self.info = self.env.reset(seed=seed)
            if _as_text(self.seen) is None and "ansi" in self.env.metadata.get("render_modes", ()):
                self.env.close()
                self.env = _make(name, {"render_mode": "ansi"} | arguments)
                self.seen, self.info = self.env.reset(seed=seed)
        self.space = getattr(self.env, "action_space", None)
        if isinstance(self.space, Discrete):
            self.moves = self._names(int(self.space.n))
        elif self.space is not None and not isinstance(self.space, Text):
            raise InputError(f"env.game: the actions of {name} are {self.space!s:.60}, and not Text or Discrete")

    def begin(self) -> View:
        return View(self._shown(first=True))

    def play(self, move: str) -> View:
        reward = self._step(move)
        self.follow(move)
        progress = self.total / self.winning_return if self.winning_return and self.winning_return > 0 else 0.0
        return View(self._shown(), reward, self.over, self.won, float(self.info.get("progress", progress)))

    def candidates(self) -> list[str]:
        if (listed := self._listed()) is not None:
            return listed
        mask = self.info.get("action_mask", [1] * len(self.moves))
        return [move for move, allowed in zip(self.moves, mask, strict=False) if allowed]

    def attempt(self, move: str) -> bool:
        self._step(move)
        return True

    def position(self) -> str:
        state = {key: value for key, value in vars(self.env.unwrapped).items() if key not in (*LAYOUT, "lastaction")}
        return digest_of_state(self.seen, state)

    def copy(self, shared: tuple[object, ...] = ()) -> Self:
        fixed = {key: getattr(self.env.unwrapped, key, None) for key in LAYOUT}
        built_in = type(self.env.unwrapped).__module__.startswith("gymnasium.")  # Another's `P` may be anything.
        return super().copy(tuple(value for key, value in fixed.items() if built_in or key == "spec"))

    def close(self) -> None:
        self.env.close()

    def _step(self, move: str) -> float:
        action: str | int = move
        if isinstance(self.space, Discrete):
            names = [name.lower() for name in self.moves]
            if (word := move.lower()) not in names and (word := word.strip("[]. ")) not in names:
                raise BadCall(f"choose from {', '.join(self.moves):.300}")
            action = int(self.space.start) + names.index(word)
        elif self.space is not None and len(move) > self.space.max_length:
            raise BadCall(f"a move has at most {self.space.max_length} characters")
        with self.own_chance():
            self.seen, reward, terminated, truncated, self.info = self.env.step(action)
        self.total, self.over = self.total + float(reward), bool(terminated or truncated)
        if said := [self.info[key] for key in SUCCESS_KEYS if key in self.info]:
            self.won = bool(said[0])
        else:
            self.won = bool(terminated and reward > 0)
        if self.winning_return is not None:
            self.won = self.over and self.total >= self.winning_return
        return float(reward)

    def _names(self, count: int) -> list[str]:
        if count > MAX_ACTIONS:
            raise InputError(f"env.game: {self.name} has {count} actions, and at most {MAX_ACTIONS} can be listed")
        meanings = getattr(self.env.unwrapped, "get_action_meanings", lambda: range(count))
        names = self.moves or [str(name) for name in meanings()]
        if len({name.lower() for name in names}) != count:
            raise InputError(f"env.game: {self.name} has {count} actions, so moves should be {count} different names")
        return names

    def _listed(self) -> list[str] | None:
        found = [self.info[key] for key in MOVES_KEYS if isinstance(self.info.get(key), list | tuple)]
        return [str(move) for move in found[0]] if found else None

    def _shown(self, *, first: bool = False) -> str:
        text = _as_text(self.seen)
        if text is None and self.env.render_mode == "ansi":
            text = re.sub(r"((?:\x1b\[[\d;]*m)+)([^\x1b\n]+)(?:\x1b\[0m)+", _coloured, self.env.render())
        if text is None:
            raise InputError(f"env.game: {self.name} shows no text: its observations are none, and it has no ansi mode")
        moves = self._listed() or (self.moves if first else None)
        return text.strip("\n") + (f"\nMoves: {', '.join(moves)}" if moves else "")


def _make(name: str, arguments: dict[str, Any]) -> Any:
    if not re.fullmatch(r"[\w.]+:\w+", name):
        return gymnasium.make(name, disable_env_checker=True, **arguments)
    kind = import_member(name, "env.game")
    if not (inspect.isclass(kind) and issubclass(kind, gymnasium.Env)):
        raise InputError(f"env.game is {name}, which is not a subclass of gymnasium.Env")
    return kind(**arguments)


def _as_text(seen: object) -> str | None:
    """Text, or a map with some text in it."""
    if isinstance(seen, Mapping) and any(isinstance(value, str) for value in seen.values()):
        return "\n".join(f"{key}: {value}" for key, value in seen.items())
    return seen if isinstance(seen, str) else None


def _coloured(found: re.Match[str]) -> str:
    """A terminal's colours often say where the player is, so they become words."""
    names = [COLOURS[int(digit)] for digit in re.findall(r"[\[;][34]([0-7])\b", found[1])]
    return f"[{' '.join([*names, found[2]])}]"
