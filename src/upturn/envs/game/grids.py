"""What the games on a grid share: moves, the search for a shortest win, and three ways to show a board."""

from abc import abstractmethod
from collections.abc import Container, Hashable, Iterable, Mapping, Sequence
from copy import copy
from random import Random
from typing import Generic, Self, TypeVar

from upturn.envs.game.options import GameOptions
from upturn.envs.game.pictures import picture_of
from upturn.envs.game.table import Table, View
from upturn.images import Image
from upturn.tools import BadCall

Cell = tuple[int, int]  # Row and column.
State = TypeVar("State", bound=Hashable)
STEPS: dict[str, Cell] = {"up": (-1, 0), "down": (1, 0), "left": (0, -1), "right": (0, 1)}
MAX_STATES = 200_000
WITHOUT_PIECES = str.maketrans("PXS*", "__OO")


class GridTable(Table, Generic[State]):
    def __init__(self, rows: Sequence[str], state: State, shortest: int, options: GameOptions) -> None:
        self.rows, self.state, self.view = rows, state, options.view
        self.shortest, self.limit = shortest, shortest + options.spare_moves

    @abstractmethod
    def after(self, state: State, move: str) -> State | None:
        """None if the move loses."""

    @abstractmethod
    def is_won(self, state: State) -> bool: ...

    @abstractmethod
    def drawn(self) -> list[str]:
        """The rows, with everything where it now is."""

    @abstractmethod
    def bearings(self) -> str:
        """The position as the player sees it from where it stands."""

    @abstractmethod
    def step(self, move: str) -> View: ...

    def preferred(self, state: State) -> Iterable[str]:
        """All moves, in the order that decides between equally short wins."""
        return STEPS

    def begin(self) -> View:
        return View(f"{self._grid()}\n{self.shown()}" if self.view == "bearings" else self.shown())

    def play(self, move: str) -> View:
        if (word := move.strip("[]. ").lower()) not in STEPS:
            raise BadCall("move up, down, left or right")
        return self.step(word)

    def advice(self, rng: Random) -> str | None:
        return next(iter(self.solution(self.limit) or ()), None)

    def copy(self) -> Self:
        return copy(self)  # Its values are immutable.

    def solution(self, longest: int) -> list[str] | None:
        """A shortest win from here, breadth first."""
        seen, layer = {self.state}, [(self.state, list[str]())]
        for depth in range(longest + 1):
            for state, moves in layer:
                if self.is_won(state):
                    return moves
            if depth == longest or len(seen) > MAX_STATES:
                break
            layer, earlier = [], layer
            for state, moves in earlier:
                for move in self.preferred(state):
                    if (reached := self.after(state, move)) is not None and reached not in seen:
                        seen.add(reached)
                        layer.append((reached, [*moves, move]))
        return None

    def progress(self) -> float:
        left = self.solution(self.shortest)
        return 0.0 if left is None else 1 - len(left) / self.shortest

    def shown(self) -> str:
        return self.bearings() if self.view == "bearings" else self._grid() if self.view == "grid" else "Your move."

    def pictures(self) -> tuple[Image, ...]:
        return (picture_of(tuple(self.drawn())),) if self.view == "image" else ()

    def _grid(self) -> str:
        return "\n".join(self.drawn())


def moved(cell: Cell, move: str, times: int = 1) -> Cell:
    return cell[0] + times * STEPS[move][0], cell[1] + times * STEPS[move][1]


def cells_with(rows: Sequence[str], marks: str) -> frozenset[Cell]:
    return frozenset((r, c) for r, row in enumerate(rows) for c, mark in enumerate(row) if mark in marks)


def draw(height: int, width: int, marks: Mapping[Cell, str]) -> list[str]:
    return ["".join(marks.get((r, c), "_") for c in range(width)) for r in range(height)]


def ways(origin: Cell, cell: Cell) -> dict[str, int]:
    """How far the cell lies in each direction, the furthest first."""
    far = {move: (cell[0] - origin[0]) * down + (cell[1] - origin[1]) * right for move, (down, right) in STEPS.items()}
    return {move: far[move] for move in sorted(far, key=far.__getitem__, reverse=True) if far[move] > 0}


def bearing(origin: Cell, cell: Cell) -> str:
    return ", ".join(f"{move} {far}" for move, far in ways(origin, cell).items()) or "here"


def beside(cell: Cell, others: Container[Cell]) -> str:
    return ", ".join(move for move in STEPS if moved(cell, move) in others) or "none"


def shape_of(rows: Sequence[str]) -> list[str]:
    """The same for a board, its later positions, and their rotations and mirror images."""
    forms = [[row.translate(WITHOUT_PIECES) for row in rows]]
    for _ in range(3):
        forms.append(["".join(column) for column in zip(*reversed(forms[-1]), strict=True)])
    return min(*forms, *(form[::-1] for form in forms))
