from typing import TYPE_CHECKING, ClassVar

from upturn.training.losses import LossTerm, Tokens

if TYPE_CHECKING:
    from torch import Tensor


class Entropy(LossTerm):
    """A bonus for the entropy of the whole distribution at each trained token."""

    needs: ClassVar[frozenset[str]] = frozenset({"entropy"})
    is_on_policy: ClassVar[bool] = False

    def __call__(self, tokens: Tokens) -> tuple["Tensor", dict[str, "Tensor"]]:
        assert tokens.entropies is not None
        return -tokens.entropies, {"token_entropy": tokens.entropies}
