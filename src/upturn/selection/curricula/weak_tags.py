from collections import defaultdict
from collections.abc import Sequence
from random import Random

from pydantic import Field, PositiveFloat, PrivateAttr

from upturn.hashing import seed_of
from upturn.records import Task
from upturn.scores import ScoredGroup
from upturn.selection.curricula import Curriculum
from upturn.tasks import kind_weights

UNSEEN_SUCCESS = 0.5


class WeakTags(Curriculum):
    """Draw each combination of tags in proportion to how often it has lately failed.

    Drawn evenly, a rare and hard kind of task, such as a join, is outvoted: its first token is wrong everywhere else,
    so the policy stops trying it, and then has nothing to learn from.
    """

    floor: PositiveFloat = 0.1  # Added to every failure rate, so that nothing is forgotten.
    memory: float = Field(default=0.7, ge=0, lt=1)  # The share of a success rate that survives each new group.

    _success: dict[str, float] = PrivateAttr(default_factory=dict)

    def choose(self, tasks: Sequence[Task], count: int, *, seed: int, step: int, draw: int) -> list[Task]:
        kinds = defaultdict(list)
        for task in sorted(tasks, key=lambda task: task.id):
            kinds[task.tags].append(task)
        weights = {
            tags: weight * (1 - self._success.get(_kind(tags), UNSEEN_SUCCESS) + self.floor)
            for tags, weight in kind_weights(tasks).items()
        }
        rng, chosen = Random(seed_of(seed, "weak tags", step, draw)), []
        for _ in range(min(count, len(tasks))):
            open_kinds = sorted(tags for tags, left in kinds.items() if left)
            left = kinds[rng.choices(open_kinds, [weights[tags] for tags in open_kinds])[0]]
            chosen.append(left.pop(rng.randrange(len(left))))
        return chosen

    def observe(self, groups: Sequence[ScoredGroup]) -> None:
        for group in groups:
            if (rate := group.solve_rate) is not None:
                before = self._success.get(_kind(group.task.tags), UNSEEN_SUCCESS)
                self._success[_kind(group.task.tags)] = self.memory * before + (1 - self.memory) * rate

    def state(self) -> dict[str, float]:
        return dict(sorted(self._success.items()))

    def restore(self, state: dict[str, float]) -> None:
        self._success = dict(state)


def _kind(tags: tuple[str, ...]) -> str:
    return " ".join(tags)
