"""Parts as a user would write them. With these, a random-weight model has a signal to learn from at every step."""

import os
import time
from pathlib import Path

from pydantic import PrivateAttr

from upturn.envs import Environment, Instance
from upturn.records import Task, Verdict
from upturn.rewards import Reward
from upturn.selection.curricula.shuffled import Shuffled
from upturn.tasks import TaskSet, split_by_hash
from upturn.tools import Observation, ToolCall, tool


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


class Held(Remembering):
    """While a file named `hold` exists, the third step does not begin. So a test can act in the middle of a stage."""

    def choose(self, tasks, count, *, seed, step, draw):
        while step == 2 and Path("hold").exists():
            if not Path("held").exists():
                Path(".held").write_text(str(os.getpid()))
                Path(".held").rename("held")
            time.sleep(0.05)
        return super().choose(tasks, count, seed=seed, step=step, draw=draw)


class Choice(Instance):
    def __init__(self, task):
        self.task, self.said = task, None

    async def opening(self):
        return [{"role": "user", "content": self.task.question}]

    async def verdict(self):
        return Verdict(self.said == self.task.reference)

    @tool
    async def say(self, word: str):
        """Answer."""
        self.said = word
        return Observation("", done=True)


class Words(Environment):
    """Easy enough for a tiny model. It learns the words that the teacher knows, and no others."""

    task_options = frozenset({"name"})
    knows: str = "abc"

    def tasks(self, assets):
        words = [(number, "aabbbbbccc"[number % 10]) for number in range(600)]
        splits = [split_by_hash(str(number), 0.45, 0.1) for number, _ in words]
        made = [Task("words", splits[n], word * 8, {"n": n}, word, str(n), (word,)) for n, word in words]
        return TaskSet(made)

    def start(self, task, assets):
        return Choice(task)

    def teacher(self, task, assets, rng):
        yield ToolCall("say", {"word": task.reference if task.reference in self.knows else "?"})
