from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, ClassVar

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

        def read(batch: Any) -> Any:
            return target_figures(context.policy.network, batch, entropy=True).entropies

        column = by_turn(context.policy, [episode.turns for group in groups for episode in group.episodes], read)
        return [group.with_column("token_entropies", column) for group in groups]
