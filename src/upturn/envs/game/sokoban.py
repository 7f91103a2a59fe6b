"""Sokoban: push every box onto a target. The marks and the rewards are RAGEN's."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any

from pydantic import Field

from upturn.envs.game.game import Deal, SeededGame
from upturn.envs.game.grids import STEPS, Cell, GridTable, bearing, beside, cells_with, draw, moved, shape_of
from upturn.envs.game.options import GameOptions
from upturn.envs.game.table import View
from upturn.envs.problems import Unusable
from upturn.parts import Options

State = tuple[Cell, frozenset[Cell]]  # The player and the boxes.
LEVELS = {"easy": (6, 1, 3, 4), "medium": (6, 1, 5, 6), "hard": (7, 2, 7, 8)}  # Size, boxes, least and most moves.
MOVE_REWARD, BOX_REWARD, WIN_REWARD = -0.1, 1.0, 10.0
INNER_WALLS = 0.15
MAX_DRAWS = 2000


class SokobanSettings(Options):
    size: int | None = Field(None, ge=5, le=12)  # With the outer walls.
    boxes: int | None = Field(None, ge=1, le=4)
    stretch: int = Field(0, ge=0, le=20)  # Moves added to each level's shortest win.


class Warehouse(GridTable[State]):
    def __init__(self, rows: Sequence[str], shortest: int, options: GameOptions) -> None:
        (player,) = cells_with(rows, "PS")
        super().__init__(rows, (player, cells_with(rows, "X*")), shortest, options)
        self.walls, self.targets = cells_with(rows, "#"), cells_with(rows, "O*S")

    def after(self, state: State, move: str) -> State:
        player, boxes = state
        if (cell := moved(player, move)) not in boxes:
            return state if cell in self.walls else (cell, boxes)
        beyond = moved(cell, move)
        return state if beyond in self.walls or beyond in boxes else (cell, boxes - {cell} | {beyond})

    def is_won(self, state: State) -> bool:
        return state[1] == self.targets

    def step(self, move: str) -> View:
        placed = len(self.state[1] & self.targets)
        self.state = self.after(self.state, move)
        reward = MOVE_REWARD + BOX_REWARD * (len(self.state[1] & self.targets) - placed)
        if self.is_won(self.state):
            return View("Every box is on a target.", reward + WIN_REWARD, over=True, won=True)
        return View(self.shown(), reward, progress=self.progress())

    def drawn(self) -> list[str]:
        return _drawn(len(self.rows), self.walls, self.targets, self.state)

    def bearings(self) -> str:
        player, boxes = self.state
        sought = {"Box": boxes, "Target": self.targets}
        lines = [f"{name}: {bearing(player, cell)}." for name, cells in sought.items() for cell in sorted(cells)]
        return " ".join([*lines, f"Walls: {beside(player, self.walls)}."])


class Sokoban(SeededGame[SokobanSettings]):
    Settings = SokobanSettings
    rules = (
        "You are P. Walk up, down, left or right to push every box X onto a target O, in the fewest moves. You "
        "cannot pull a box or pass a wall #. * is a box on a target, and S is you on one."
    )
    one_word_moves = True

    def deal(self, level: str, seed: int) -> Deal:
        size, boxes, least, most = LEVELS[level]
        size, boxes = self.own.size or size, self.own.boxes or boxes
        least, most, rng = least + self.own.stretch, most + self.own.stretch, Random(seed)
        for _ in range(MAX_DRAWS):
            if not (rows := _scrambled(size, boxes, most, rng)):
                continue
            warehouse = Warehouse(rows, most, self.options)
            if len(moves := warehouse.solution(most) or []) >= least:
                setup = {"rows": rows, "shortest": len(moves)}
                return Deal(warehouse.begin().text, setup, rows, moves, (level,), family=shape_of(rows))
        raise Unusable("no board fits the level")

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> Warehouse:
        return Warehouse(setup["rows"], setup["shortest"], self.options)


def _scrambled(size: int, count: int, moves: int, rng: Random) -> list[str] | None:
    """Walk backwards from a won board, pulling boxes, so that so many moves can win. None if a box is left in place."""
    inside = [(r, c) for r in range(1, size - 1) for c in range(1, size - 1)]
    floor = rng.sample(inside, len(inside) - round(INNER_WALLS * len(inside)))
    targets = boxes = frozenset(floor[:count])
    near = [cell for move in STEPS if (cell := moved(floor[0], move)) in floor[count:]]
    player = last = rng.choice(near or floor[count:])
    for _ in range(moves):
        free = [move for move in STEPS if (cell := moved(player, move)) in floor and cell not in boxes]
        if not free:
            return None
        weights = [
            4 if moved(player, move, -1) in boxes else 0.1 if moved(player, move) == last else 1 for move in free
        ]
        (move,) = rng.choices(free, weights)
        if (behind := moved(player, move, -1)) in boxes:
            boxes = boxes - {behind} | {player}
        last, player = player, moved(player, move)
    walls = frozenset((r, c) for r in range(size) for c in range(size)) - set(floor)
    return None if boxes & targets else _drawn(size, walls, targets, (player, boxes))


def _drawn(size: int, walls: frozenset[Cell], targets: frozenset[Cell], state: State) -> list[str]:
    player, boxes = state
    marks = dict.fromkeys(walls, "#") | dict.fromkeys(targets, "O")
    marks |= {box: "*" if box in targets else "X" for box in boxes}
    return draw(size, size, marks | {player: "S" if player in targets else "P"})
