from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from itertools import pairwise
from math import exp
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, Literal

from upturn.annotators import Annotator
from upturn.records import Episode, Ids, Task, common_length
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context


class BeliefGain(Annotator):
    """A reward for each turn but the last: how much likelier its result makes the right answer (IGPO).

    The right answer is what the environment's teacher hands in with its last call. The belief in it is the geometric
    mean of its tokens' probabilities, were that call the next reply.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"teacher"})

    weight: float = 1.0
    scale: Literal["probability", "log"] = "probability"
    believer: Literal["policy", "start"] = "policy"  # start: the one that RL started from, which does not change.

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        with context.policy.holding(context.start_weights) if self.believer == "start" else nullcontext():
            logs = beliefs_of([(group.task, group.episodes) for group in groups], context)
        beliefs = logs if self.scale == "log" else {name: exp(value) for name, value in logs.items()}
        rewarded = []
        for group in groups:
            levels = [[beliefs.get(turn.id, 0.0) for turn in episode.turns] for episode in group.episodes]
            gains = [
                [self.weight * (after - before) for before, after in pairwise([*row, *row[-1:]])] for row in levels
            ]
            column = {turn.id: (beliefs.get(turn.id, 0.0),) for episode in group.episodes for turn in episode.turns}
            rewarded.append(group.with_turn_reward("belief_gain", gains).with_column("belief", column))
        return rewarded


def beliefs_of(played: Sequence[tuple[Task, Sequence[Episode]]], context: "Context") -> dict[str, float]:
    """The answer's mean log-probability before each turn, by its id. Episodes of one turn have none."""
    from upturn.training.logprobs import logprobs_by_turn

    answers = [_answer(task, context) for task, _ in played]
    probes = [
        [replace(turn, prompt_ids=turn.prompt_ids + lead, sampled_ids=answer, temperature=1.0) for turn in e.turns]
        for (_, episodes), (lead, answer) in zip(played, answers, strict=True)
        for e in episodes
        if answer and len(e.turns) > 1
    ]
    return {name: fmean(values) for name, values in logprobs_by_turn(context.policy, probes).items()}


def _answer(task: Task, context: "Context") -> tuple[Ids, Ids]:
    """The last call's ids before the answer, and the answer's own. No answer: the teacher knows none."""
    tools, calls = context.taught(task)
    if not calls:
        return (), ()
    write, call = context.runner.renderer.using(tools).write, calls[-1]
    ids, other = write(call), write(replace(call, arguments=dict.fromkeys(call.arguments, "~")))
    start = common_length(ids, other)
    end = len(ids) - common_length(ids[start:][::-1], other[start:][::-1])
    return (ids[:start], ids[start:end]) if start < end else ((), ids)
