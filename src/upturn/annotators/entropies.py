from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from upturn.annotators import Annotator
from upturn.scores import ScoredGroup

if TYPE_CHECKING:
    from upturn.training.context import Context


class Entropies(Annotator):
    """The entropy of the policy's distribution at each sampled token, before the update."""

    gives: ClassVar[frozenset[str]] = frozenset({"token_entropies"})
    needs: ClassVar[frozenset[str]] = frozenset({"one_policy"})

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        from upturn.training.logprobs import by_turn, target_figures

        turns = [episode.turns for group in groups for episode in group.episodes]
        column = by_turn(context.policy, turns, partial(target_figures, entropy=True), lambda found: found.entropies)
        return [group.with_column("token_entropies", column) for group in groups]
