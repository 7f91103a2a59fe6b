from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from pydantic import PositiveFloat

from upturn.annotators import Annotator
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context


class KlPenalty(Annotator):
    """A reward for each token: minus the k1 estimate of the divergence from the policy that RL started from."""

    gives: ClassVar[frozenset[str]] = frozenset({"token_rewards"})
    needs: ClassVar[frozenset[str]] = frozenset({"sampled_turns"})

    weight: PositiveFloat = 0.01

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        from upturn.training.logprobs import logprobs_by_turn

        episodes = [episode.turns for group in groups for episode in group.episodes]
        with context.policy.holding(context.reference_weights):
            start = logprobs_by_turn(context.policy, episodes)
        column = {
            turn.id: tuple(
                self.weight * (then - now) for now, then in zip(turn.logprobs or (), start[turn.id], strict=True)
            )
            for turns in episodes
            for turn in turns
        }
        return [group.with_column("token_rewards", column) for group in groups]
