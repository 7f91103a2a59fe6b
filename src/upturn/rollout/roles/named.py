from upturn.models import ChatModel, NamedModel
from upturn.rollout.roles import Role


class Named(Role):
    """One of `models` plays it."""

    model: NamedModel

    @property
    def other(self) -> ChatModel:
        return self.model
