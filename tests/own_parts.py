"""Parts as a user would write them. With these, a random-weight model has a signal to learn from at every step."""

from pydantic import PrivateAttr

from upturn.rewards import Reward
from upturn.selection.curricula.shuffled import Shuffled


class Even(Reward):
    def __call__(self, task, episode):
        ids = [token for turn in episode.turns for token in turn.sampled_ids]
        return sum(token % 2 == 0 for token in ids) / len(ids)


class Remembering(Shuffled):
    """Its choices depend on everything that it has seen, so a lost state shows in the weights."""

    _total: float = PrivateAttr(0.0)

    def choose(self, tasks, count, *, seed, step, draw):
        return super().choose(tasks, count, seed=seed + int(self._total * 1000), step=step, draw=draw)

    def observe(self, groups):
        self._total += sum(sum(group.rewards) for group in groups)

    def state(self):
        return self._total

    def restore(self, state):
        self._total = state
