from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from pydantic import PositiveInt, PrivateAttr

from upturn.credit import Advantages
from upturn.libraries import Moment
from upturn.libraries.step_lessons import StepLessons
from upturn.rollout.words import said_in
from upturn.settings import Name

if TYPE_CHECKING:
    from upturn.training.context import Context


class Edge(NamedTuple):
    seen: str
    action: str
    then: str | None  # None: the task was solved.
    family: str  # Of the training task at which it happened.


class KnownWays(StepLessons):
    """Step lessons, and for the planner a graph of which action led from which result to which (SPIKE).

    The planner is told the shortest known way to a success, which may join pieces of episodes that failed.
    """

    planner: Name = "planner"
    edges: PositiveInt = 2000  # The newest stay.

    _edges: list[Edge] = PrivateAttr(default_factory=list)

    def timely(self, moment: Moment) -> str:
        if moment.role != self.planner:
            return super().timely(moment)
        leaving = defaultdict(list)
        for edge in reversed(self._edges):
            if edge.family != moment.task.family:  # A task's own way would hand the policy its answer.
                leaving[edge.seen].append(edge)
        ways = {(start := moment.seen[-self.characters :]): list[str]()}
        for seen in (queue := [start]):
            for edge in leaving[seen]:
                if edge.then is None:
                    return f"A way that has worked from here: {' '.join([*ways[seen], edge.action])}"
                if edge.then not in ways:
                    ways[edge.then] = [*ways[seen], edge.action]
                    queue.append(edge.then)
        return ""

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        found = []
        for group in (credited.group for credited in groups):
            for episode in map(group.whole, group.episodes):
                acts = [turn for turn in episode.turns if turn.observation]
                moments = (Moment(group.task, acts[:count], episode.id, True) for count in range(len(acts) + 1))
                seen = [moment.seen[-self.characters :] for moment in moments]
                later = [*seen[1:-1], None if episode.outcome == "success" else seen[-1]]
                steps = (own for own in zip(seen, acts, later, strict=False) if not own[1].failed)
                found += [Edge(a, said_in(turn)[: self.characters], b, group.task.family) for a, turn, b in steps]
        self._edges = list(dict.fromkeys(reversed([*self._edges, *found])))[: self.edges][::-1]
        return super().learn(groups, context) | {"edges": len(self._edges)}

    def state(self) -> Any:
        return {"lessons": super().state(), "edges": [list(edge) for edge in self._edges]}

    def restore(self, state: Any) -> None:
        super().restore(state["lessons"])
        self._edges = [Edge(*edge) for edge in state["edges"]]
