from collections.abc import Sequence
from operator import sub
from typing import TYPE_CHECKING, ClassVar

from upturn.annotators import Annotator
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context


class SamplerGaps(Annotator):
    """The trainer's log-probability of each token less the sampler's. 0 for turns older than `rl.staleness`."""

    gives: ClassVar[frozenset[str]] = frozenset({"sampler_gaps"})
    needs: ClassVar[frozenset[str]] = frozenset({"one_policy"})

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        from upturn.recipes.files import staleness_of
        from upturn.training.logprobs import logprobs_by_turn

        episodes, version = [episode.turns for group in groups for episode in group.episodes], context.policy.version
        column = {turn.id: (0.0,) * len(turn.sampled_ids) for turns in episodes for turn in turns}
        if not context.samples_exactly:
            recent = range(version - staleness_of(context.settings.rl), version + 1)
            fresh = [[turn for turn in turns if turn.logprobs and turn.policy_version in recent] for turns in episodes]
            own = logprobs_by_turn(context.policy, fresh)
            column |= {t.id: tuple(map(sub, own[t.id], t.logprobs or ())) for turns in fresh for t in turns}
        return [group.with_column("sampler_gaps", column) for group in groups]
