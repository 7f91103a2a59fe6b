"""The navigation graph: a tree of screens, where each control is, and the shortest ways between them."""

from collections import defaultdict, deque
from dataclasses import dataclass
from functools import cache, lru_cache
from random import Random
from typing import Any, NamedTuple

from upturn.envs.gui.words import FOLDERS, PAGES, SECTIONS
from upturn.hashing import seed_of
from upturn.images.geometry import Box
from upturn.records import SPLITS, Split

Trail = tuple[str, ...]  # The labels that lead from the home screen to a screen.
SIDE = 10  # Places are in tenths of the screen, so that a grid of 10 can name every edge.
COLUMNS, ROWS, ROW_HEIGHT = 2, 3, 3
LIST = Box(0, 2, SIDE, SIDE)  # Below the title.
FOLDERS_EACH = 4


class State(NamedTuple):
    trail: Trail = ()
    row: int = 0  # The first in view.
    locked: bool = False

    @classmethod
    def read(cls, stored: Any) -> "State":
        """From JSON, which has no tuples."""
        return cls(tuple(stored[0]), *stored[1:])

    def stored(self) -> list[Any]:
        return [list(self.trail), self.row, self.locked]


class Move(NamedTuple):
    tool: str
    what: str = ""  # The label of a control, or a direction.


@dataclass(frozen=True)
class App:
    """All layouts have the same tree. `split` decides which sections open: its own, and those less held out."""

    seed: int
    sections: int
    pages: int
    depth: int
    layout: int = 0
    split: Split = "test"

    def children(self, trail: Trail) -> list[str]:
        if len(trail) == self.depth:
            return []
        folders = [(FOLDERS, FOLDERS_EACH)] * (self.depth - 2)
        words, count = [(SECTIONS, self.sections), *folders, (PAGES, self.pages)][len(trail)]
        return self._rng("children", trail).sample(words, len(words))[:count]

    def split_of(self, trail: Trail) -> Split:
        """The home screen is in every split, so it counts as training's."""
        if not trail:
            return "train"
        share = self.children(()).index(trail[0]) // max(1, self.sections // 6)
        return "test" if share == 0 else "validation" if share == 1 else "train"

    def opens(self, trail: Trail) -> bool:
        return SPLITS.index(self.split_of(trail)) <= SPLITS.index(self.split)

    def entered(self, trail: Trail) -> State:
        """One page of each menu asks for a code."""
        return State(trail, locked=len(trail) == self.depth and trail[-1] == self.children(trail[:-1])[0])

    def last_row(self, trail: Trail) -> int:
        """The furthest that it scrolls."""
        return max(0, -(-len(self.children(trail)) // COLUMNS) - ROWS)

    def controls(self, state: State) -> dict[str, Box]:
        """Those in view. Layouts rotate a menu, so a label is in no place twice before it has been in all."""
        if not (labels := self.children(state.trail)):
            return {}
        rounds, shift = divmod(self.layout, len(labels))
        self._rng("order", state.trail, rounds).shuffle(labels)
        widths = self._rng("widths", state.trail, self.layout).choices((3, 4), k=len(labels))
        placed = {}
        for place, label in enumerate(labels[shift:] + labels[:shift]):
            row, column = divmod(place - state.row * COLUMNS, COLUMNS)
            if 0 <= row < ROWS:
                left, top = column * SIDE // COLUMNS, LIST.top + row * ROW_HEIGHT
                placed[label] = Box(left, top, left + widths[place], top + ROW_HEIGHT - 1)
        return placed

    def pointer(self, state: State) -> tuple[int, int]:
        """Where it rests: in a gap between the rows, so that it hides no label."""
        rng = self._rng("pointer", state.trail, self.layout if self.children(state.trail) else 0)
        return rng.randint(1, SIDE - 2), rng.choice((4, 7))

    def moves(self, state: State) -> dict[Move, State]:
        """All that have an effect, and where each leads."""
        return _graph(self)[state]

    def distance(self, state: State, goal: State) -> int:
        return _distances(self, goal)[state]

    def best_moves(self, state: State, goal: State) -> list[Move]:
        here = self.distance(state, goal)
        return [move for move, after in self.moves(state).items() if self.distance(after, goal) < here]

    def way(self, state: State, goal: State) -> list[tuple[State, Move]]:
        """A shortest one."""
        steps = []
        while state != goal:
            steps.append((state, move := self.best_moves(state, goal)[0]))
            state = self.moves(state)[move]
        return steps

    def states(self) -> list[State]:
        return list(_graph(self))

    def _rng(self, *salt: object) -> Random:
        return Random(seed_of(self.seed, "gui", *salt))


def _moves(app: App, state: State) -> dict[Move, State]:
    trail, row, locked = state
    found = {Move("click", own): app.entered((*trail, own)) for own in app.controls(state) if app.opens((*trail, own))}
    for direction, after in (("down", min(row + ROWS, app.last_row(trail))), ("up", max(row - ROWS, 0))):
        if after != row:
            found[Move("scroll", direction)] = State(trail, after)
    if locked:
        found[Move("type")] = State(trail)
    if trail:
        found[Move("back")] = State(trail[:-1])
    return found


@cache
def _graph(app: App) -> dict[State, dict[Move, State]]:
    graph: dict[State, dict[Move, State]] = {}
    waiting = deque([State()])
    while waiting:
        if (state := waiting.popleft()) not in graph:
            graph[state] = _moves(app, state)
            waiting.extend(graph[state].values())
    return graph


@cache
def _sources(app: App) -> dict[State, list[State]]:
    sources = defaultdict(list)
    for state, moves in _graph(app).items():
        for after in moves.values():
            sources[after].append(state)
    return sources


@lru_cache(maxsize=512)
def _distances(app: App, goal: State) -> dict[State, int]:
    distances, waiting, sources = {goal: 0}, deque([goal]), _sources(app)
    while waiting:
        for before in sources[state := waiting.popleft()]:
            if before not in distances:
                distances[before] = distances[state] + 1
                waiting.append(before)
    return distances
