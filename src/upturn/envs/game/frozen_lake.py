"""FrozenLake: walk to the goal without stepping into a hole."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from pydantic import Field

from upturn.envs.game.game import Deal, SeededGame
from upturn.envs.game.grids import STEPS, Cell, GridTable, bearing, beside, cells_with, draw, moved, shape_of, ways
from upturn.envs.game.options import GameOptions
from upturn.envs.game.table import View
from upturn.envs.problems import Unusable
from upturn.hashing import seed_of
from upturn.parts import Options

# The size, the least and most moves of a shortest win, and whether that win must lead away from the goal at some point.
LEVELS = {"easy": (4, 2, 3, False), "medium": (4, 4, 4, False), "hard": (4, 4, 5, True)}
SIDEWAYS = {"up": ("left", "right"), "down": ("left", "right"), "left": ("up", "down"), "right": ("up", "down")}
MAX_DRAWS = 2000


class LakeSettings(Options):
    size: int | None = Field(None, ge=3, le=32)
    holes: float = Field(0.3, ge=0, le=0.6)  # The share of the cells.
    stretch: int = Field(0, ge=0, le=40)  # Moves added to each level's shortest win.
    slip: float = Field(0.0, ge=0, lt=1)  # The chance that a move goes sideways. Gymnasium's lake has 2/3.


class Lake(GridTable[Cell]):
    def __init__(self, rows: Sequence[str], shortest: int, options: GameOptions, slip: float, seed: int) -> None:
        (player,), (self.goal,) = cells_with(rows, "P"), cells_with(rows, "G")
        super().__init__(rows, player, shortest, options)
        self.holes, self.slip, self.seed, self.made = cells_with(rows, "O"), slip, seed, 0
        self.limit = round(self.limit / (1 - slip))

    def after(self, state: Cell, move: str) -> Cell | None:
        cell = moved(state, move)
        if not (0 <= cell[0] < len(self.rows) and 0 <= cell[1] < len(self.rows[0])):
            return state
        return None if cell in self.holes else cell

    def is_won(self, state: Cell) -> bool:
        return state == self.goal

    def preferred(self, state: Cell) -> Iterable[str]:
        return ways(state, self.goal) | STEPS  # As the bearings list them, so that the teacher's choices can be learnt.

    def step(self, move: str) -> View:
        self.made += 1
        luck = Random(seed_of(self.seed, self.made))  # By the move's number, so all players meet the same ice.
        if slipped := luck.random() < self.slip:
            move = luck.choice(SIDEWAYS[move])
        if (cell := self.after(self.state, move)) is None:
            return View("You fell into a hole.", over=True)
        self.state = cell
        if self.is_won(cell):
            return View("You reached the goal.", 1.0, over=True, won=True)
        return View(f"You slid {move}.\n" * slipped + self.shown(), progress=self.progress())

    def drawn(self) -> list[str]:
        marks = dict.fromkeys(self.holes, "O") | {self.goal: "G", self.state: "P"}
        return draw(len(self.rows), len(self.rows[0]), marks)

    def bearings(self) -> str:
        edges = {moved(self.state, move) for move in STEPS if self.after(self.state, move) == self.state}
        goal, holes = bearing(self.state, self.goal), beside(self.state, self.holes)
        return f"Goal: {goal}. Holes: {holes}. Edges: {beside(self.state, edges)}."


class FrozenLake(SeededGame[LakeSettings]):
    Settings = LakeSettings
    rules = "Walk up, down, left or right from P to the goal G, by a shortest way. Avoid the holes O."
    count = 600
    one_word_moves = True

    def deal(self, level: str, seed: int) -> Deal:
        size, least, most, detour = LEVELS[level]
        size, least, most = self.own.size or size, least + self.own.stretch, most + self.own.stretch
        rng, cells = Random(seed), [(r, c) for r in range(size) for c in range(size)]
        for _ in range(MAX_DRAWS):
            player, goal, *holes = rng.sample(cells, 2 + round(self.own.holes * len(cells)))
            distance = abs(player[0] - goal[0]) + abs(player[1] - goal[1])
            if not (distance <= most - 2 if detour else least <= distance <= most):
                continue
            rows = draw(size, size, dict.fromkeys(holes, "O") | {player: "P", goal: "G"})
            lake = Lake(rows, most, self.options, 0.0, seed)
            if (moves := lake.solution(most)) and len(moves) >= least and (len(moves) > distance) == detour:
                setup = {"rows": rows, "shortest": len(moves)}
                return Deal(lake.begin().text, setup, rows, moves, (level,), family=shape_of(rows))
        raise Unusable("no board fits the level")

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> Lake:
        return Lake(setup["rows"], setup["shortest"], self.options, self.own.slip, seed)
