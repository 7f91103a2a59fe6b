"""A stand-in for a half-trained policy. A random-weight model never succeeds, and most methods need some successes."""

from dataclasses import replace
from random import Random

import torch

from tests.doubles import plain_logprobs, turn_of
from upturn.engines.sampler import Sample
from upturn.records import PARTNER
from upturn.rollout.script import Script
from upturn.tools import ToolCall


class Clumsy(Script):
    """It follows the teacher, with slips. Its log-probabilities are those of the weights that are asked for.

    At a third of the tasks each sibling has a flaw of its own. At another third it is hopeless after the first step,
    which calls for replay. The rest it masters in the second step, and in the third only one sibling can succeed.
    In bf16, the log-probabilities of a quarter of its replies are well off.
    """

    def __init__(self, loop, thinks):
        self.loop, self.thought = loop, "<think>So.</think>" * thinks
        self.calls = {task.id: loop.context.taught(task)[1] for task in loop.tasks}

    async def __call__(self, play, request):
        cue, policy = play.cue, self.loop.policy
        calls = self.calls[play.task.id]
        done = self._done(play, calls)
        if cue.example is not None:
            said = cue.example(calls[min(done, len(calls) - 1)]) if callable(cue.example) else cue.example
            said = "Hm." if Random(request.seed).random() < 0.2 else said
        elif cue.chat.role == PARTNER:
            said = Random(request.seed).choice([*calls, wrong(calls[0])])
        else:
            said = self._action(play, request, calls, done)
            preface = cue.preface or self.thought
            said = replace(said, preface=preface) if preface and isinstance(said, ToolCall) else said
        begun = len(request.prompt) - len(cue.chat.prompt)
        whole = cue.chat.renderer.write(said)
        ids = (whole[begun:] or whole[-1:])[: request.max_tokens]
        with torch.no_grad(), policy.wearing(request.weights), policy.network.autocast():
            exact = plain_logprobs(policy.module, turn_of("", request.prompt, ids), policy.imaging).tolist()
        is_off = policy.network.dtype == torch.bfloat16 and request.seed % 4 == 0
        return Sample(ids, tuple(value - 0.2 * is_off for value in exact), policy.version)

    def _done(self, play, calls):
        done = 0
        for call, _ in play.log:
            done += done < len(calls) and _plain(call) == _plain(calls[done])
        return done

    def _action(self, play, request, calls, done):
        rng, kind, call = (
            Random(request.seed),
            list(self.calls).index(play.task.id) % 3,
            calls[min(done, len(calls) - 1)],
        )
        numbers = [int(word) for word in play.name.rpartition("/")[2].split(".") if len(word) < 9 and word.isdigit()]
        sibling = 0 if play.hint.startswith("An earlier attempt") else sum(numbers) % 4 if numbers[1:] else sum(numbers)
        if kind == 1 and sibling == 3 and not self.loop.step:
            return "z" * request.max_tokens
        if (kind == 2 and self.loop.step) or (sibling and self.loop.step == 2):
            return wrong(calls[-1])
        if kind == 0 and sibling and (sibling == 3 or not play.turns):
            return "Hm." if sibling != 2 else wrong(calls[-1]) if calls[-1].arguments else calls[-1]
        if kind == 0 or self.loop.step == 1 or rng.random() < 0.7:
            return call
        return rng.choice(["Hm.", wrong(call), wrong(calls[-1]), calls[max(done - 1, 0) % len(calls)]])


def _plain(call):
    given = call.arguments if isinstance(call.arguments, dict) else {"": call.arguments}
    return call.name, {key: str(value).strip() for key, value in given.items() if str(value).strip()}


def wrong(call):
    changed = {key: value[:-1] + "9" if isinstance(value, str) else value for key, value in call.arguments.items()}
    return replace(call, arguments=changed) if changed else "Hm."


def clumsily(loop, thinks=False):
    """Episodes come from the stand-in. What an update samples for itself still comes from the policy."""
    loop.runner = replace(loop.runner, sampler=Clumsy(loop, thinks))
    return loop


def shifted(groups, gap):
    """As from a sampler whose log-probabilities are lower by `gap`. On some processors bf16 leaves no gap by itself."""

    def episode(own):
        return replace(own, turns=tuple(replace(t, logprobs=tuple(v - gap for v in t.logprobs)) for t in own.turns))

    return [replace(group, episodes=tuple(map(episode, group.episodes))) for group in groups]


def step(loop, groups=None):
    groups = groups or loop.collect()
    return loop.update(groups, loop.score(groups))
