from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from pydantic import field_validator

from upturn.distillation.mentors import Mentor
from upturn.errors import InputError
from upturn.models import ChatModel, NamedModel
from upturn.models.local import Local

if TYPE_CHECKING:
    from upturn.engines.policy import Policy
    from upturn.training.context import Context


class Named(Mentor):
    """One of `models`, such as a larger one of the policy's family. It reads the policy's ids as they are."""

    model: NamedModel

    @field_validator("model")
    @classmethod
    def _is_local(cls, model: ChatModel) -> ChatModel:
        if not isinstance(model, Local):
            raise ValueError("a teacher scores tokens, so it must be a model with `use: local`")
        return model

    def prepare(self, context: "Context") -> None:
        if self._teacher.tokenizer.get_vocab() != context.policy.tokenizer.get_vocab():
            raise InputError(f"models.{self.model.name} has another vocabulary than the policy; use it as sft.teacher")

    def teaching(self, context: "Context") -> AbstractContextManager["Policy"]:
        return nullcontext(self._teacher)

    @property
    def _teacher(self) -> "Policy":
        assert isinstance(self.model, Local)
        return self.model.chatter().model
