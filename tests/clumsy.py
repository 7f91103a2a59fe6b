"""A stand-in for a half-trained policy. A random-weight model never succeeds, and most methods need some successes."""

from dataclasses import replace
from random import Random
from weakref import WeakKeyDictionary

import torch

from tests.doubles import plain_logprobs, turn_of
from upturn.engines.sampler import Sample
from upturn.rollout.speakers import Script


class Clumsy(Script):
    """It follows the teacher, with slips. Its log-probabilities are the policy's.

    At a third of the tasks each sibling has a flaw of its own. At another third it is hopeless after the first step,
    which calls for replay. The rest it masters in the second step, and in the third only one sibling can succeed.
    """

    def __init__(self, loop):
        self.loop, self.done = loop, WeakKeyDictionary()
        self.calls = {task.id: loop.context.taught(task)[1] for task in loop.tasks}

    async def __call__(self, play, request):
        rng, calls, done = Random(request.seed), self.calls[play.task.id], self.done.get(play, 0)
        kind, call = list(self.calls).index(play.task.id) % 3, calls[min(done, len(calls) - 1)]
        sibling = int(play.name.rpartition("/")[2])
        if (kind == 2 and self.loop.step) or (sibling and self.loop.step == 2):
            said = wrong(calls[-1])
        elif kind == 0 and sibling and (sibling == 3 or not play.turns):
            said = "Hm." if sibling != 2 else wrong(calls[-1]) if calls[-1].arguments else calls[-1]
        elif kind == 0 or self.loop.step == 1 or rng.random() < 0.7:
            said, self.done[play] = call, done + 1
        else:
            said = rng.choice(["Hm.", wrong(call), wrong(calls[-1]), calls[max(done - 1, 0) % len(calls)]])
        if kind == 1 and play.name.endswith("/3") and not self.loop.step:
            said = "z" * request.max_tokens
        ids = play.renderer.write(said)[: request.max_tokens]
        with torch.no_grad():
            exact = plain_logprobs(self.loop.policy.module, turn_of("", request.prompt, ids)).tolist()
        return Sample(ids, tuple(exact), self.loop.policy.version)


def wrong(call):
    changed = {key: value[:-1] + "9" if isinstance(value, str) else value for key, value in call.arguments.items()}
    return replace(call, arguments=changed) if changed else "Hm."


def clumsily(loop):
    """Episodes come from the stand-in. What an update samples for itself still comes from the policy."""
    loop.runner = replace(loop.runner, sampler=Clumsy(loop))
    return loop


def step(loop, groups=None):
    groups = groups or loop.collect()
    return loop.update(groups, loop.score(groups))
