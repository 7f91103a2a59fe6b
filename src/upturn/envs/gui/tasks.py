"""Tasks of every kind. Each belongs to one section of the app, and takes that section's split."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from random import Random
from typing import Any

from upturn.envs.gui.app import App, Move, State, Trail
from upturn.envs.gui.options import Kind, TaskOptions
from upturn.hashing import digest, seed_of
from upturn.records import Task
from upturn.tasks import TaskSet, without_leaks

FLEETING_CODES = ("13", "27", "35", "48", "52", "64", "76", "81")  # Each is drawn, so there are few.


@dataclass(frozen=True)
class Draft:
    question: str
    reference: str
    subject: Trail  # The screen or control that it is about.
    start: State
    setup: dict[str, Any] = field(default_factory=dict)
    tags: tuple[str, ...] = ()


def request(app: App, goal: State, code: str | None) -> str:
    return f"Open {' > '.join(goal.trail)}." + (f" The code is {code}." * bool(code and app.entered(goal.trail).locked))


def tasks_of(options: TaskOptions) -> TaskSet:
    whole = App(options.seed, options.sections, options.pages, options.depth)
    sections, tasks, dropped = whole.children(()), [], Counter[str]()
    for kind in dict.fromkeys(options.kinds):
        for number in range(options.count):
            rng, section = Random(seed_of(options.seed, kind, number)), sections[number % len(sections)]
            app = replace(whole, layout=rng.randrange(options.layouts), split=whole.split_of((section,)))
            draft = _Drafter(options, app, section, rng).of(kind)
            given: dict[str, Any] = {"kind": kind, "layout": app.layout, "look": rng.randrange(options.looks)}
            given |= {"opens": app.split, "start": draft.start.stored(), **draft.setup}
            family, tags = digest(draft.subject, app.layout), (kind, *draft.tags)
            tasks.append(Task("gui", app.split, draft.question, given, draft.reference, family, tags, "synthesis"))
    return TaskSet(without_leaks(tasks, dropped), dropped)


@dataclass(frozen=True)
class _Drafter:
    options: TaskOptions
    app: App
    section: str
    rng: Random

    def of(self, kind: Kind) -> Draft:
        drafters: dict[Kind, Callable[[], Draft]] = {
            "route": self.route,
            "step": self.step,
            "shift": self.shift,
            "point": lambda: self.aim("Click {}.", 1),
            "box": lambda: self.aim("Box {}.", 1),
            "drag": lambda: self.aim("Drag {} onto {}.", 2),
            "swipe": self.swipe,
        }
        return drafters[kind]()

    def route(self) -> Draft:
        if self.rng.random() < self.options.interruptions:
            return self._interrupted()
        start, goal = self._ends()
        return self._along(start, goal, [move for _, move in self.app.way(start, goal)])

    def step(self) -> Draft:
        """Going back is never the answer here or in a shift, since a call with no argument would then pass."""
        start, goal = self._ends()
        state, move = self.rng.choice([pair for pair in self.app.way(start, goal) if pair[1].tool != "back"])
        return self._along(state, goal, [move])

    def shift(self) -> Draft:
        start = self.rng.choice(self._menus())
        move, after = self.rng.choice([pair for pair in self.app.moves(start).items() if pair[0].tool != "back"])
        question = "Do what led from the first screen to the second."
        return Draft(question, _spelt([move]), start.trail, start, {"goal": after.stored()}, (move.tool,))

    def aim(self, wording: str, count: int) -> Draft:
        start = self.rng.choice([menu for menu in self._menus() if len(self.app.controls(menu)) >= count])
        labels = self.rng.sample(list(self.app.controls(start)), count)
        return Draft(wording.format(*labels), ", ".join(labels), (*start.trail, labels[0]), start, {"labels": labels})

    def swipe(self) -> Draft:
        """Every way of scrolling that has an effect is a candidate."""
        scrolls = ((menu, *pair) for menu in self._menus() for pair in self.app.moves(menu).items())
        start, move, after = self.rng.choice([own for own in scrolls if own[1].tool == "scroll"])
        setup = {"rows": after.row - start.row}
        return Draft("Swipe to the rest of the list.", _spelt([move]), start.trail, start, setup, (move.what,))

    def _interrupted(self) -> Draft:
        first, second, home = State(self._page()), State(self._page()), State()
        while second == first:
            second = State(self._page())
        move = self.app.best_moves(home, first)[0]
        moves = [move, *(own for _, own in self.app.way(self.app.moves(home)[move], second))]
        draft = self._along(home, first, moves)
        return replace(draft, setup=draft.setup | {"instead": second.stored()}, tags=(*draft.tags, "interrupted"))

    def _along(self, start: State, goal: State, moves: list[Move]) -> Draft:
        tools, is_fleeting = {move.tool for move in moves}, self.options.fleeting_codes
        code = self.rng.choice(FLEETING_CODES) if is_fleeting else str(self.rng.randrange(10, 100))
        question = request(self.app, goal, None if is_fleeting else code)
        is_used = "type" in tools or self.app.entered(goal.trail).locked  # Or it would only hide repeats.
        setup = {"goal": goal.stored(), "code": code if is_used else FLEETING_CODES[0]}
        return Draft(question, _spelt(moves, code), goal.trail, start, setup, tuple(sorted(tools - {"click"})))

    def _ends(self) -> tuple[State, State]:
        """The start is never below the goal, where going back blindly would do."""
        trail = self._page()[: self.app.depth if self.rng.random() < 0.8 else 1]
        if self.rng.random() < 0.65:
            return State(), State(trail)
        near = [(*trail[:-1], own) for own in self.app.children(trail[:-1])]
        others: list[Trail] = self.rng.choice([near, [(own,) for own in self.app.children(())]])
        starts = [own for own in others if own != trail and self.app.opens(own)]
        return State(self.rng.choice(starts or [()])), State(trail)

    def _page(self) -> Trail:
        """The locked one comes up more often than its share."""
        trail: Trail = (self.section,)
        while labels := self.app.children(trail):
            is_last = len(trail) == self.app.depth - 1
            trail = (*trail, labels[0] if is_last and self.rng.random() < 0.2 else self.rng.choice(labels))
        return trail

    def _menus(self) -> list[State]:
        own = (state for state in self.app.states() if state.trail[:1] == (self.section,))
        return [state for state in own if len(state.trail) < self.app.depth]


def _spelt(moves: list[Move], code: str = "") -> str:
    return ", ".join(f"{move.tool} {code if move.tool == 'type' else move.what}".strip() for move in moves)
