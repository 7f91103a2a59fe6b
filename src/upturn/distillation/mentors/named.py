from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Any

from pydantic import field_validator

from upturn.distillation.mentors import Mentor
from upturn.errors import InputError
from upturn.models import ChatModel, NamedModel
from upturn.models.local import Local
from upturn.records import Task

if TYPE_CHECKING:
    from upturn.engines.policy import Policy
    from upturn.recipes import Recipe
    from upturn.settings import Settings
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
        self._require_vocabulary(self._teacher.tokenizer, context.policy.tokenizer)

    def try_on(self, settings: "Settings", recipe: "Recipe", tasks: Sequence[Task]) -> None:
        from upturn.engines.policy import load_tokenizer

        assert isinstance(self.model, Local)
        self._require_vocabulary(load_tokenizer(self.model.loading), load_tokenizer(settings.model))

    def teaching(self, context: "Context") -> AbstractContextManager["Policy"]:
        return nullcontext(self._teacher)

    def _require_vocabulary(self, own: Any, policys: Any) -> None:
        if own.get_vocab() != policys.get_vocab():
            raise InputError(f"models.{self.model.name} has another vocabulary than the policy; use it as sft.teacher")

    @property
    def _teacher(self) -> "Policy":
        assert isinstance(self.model, Local)
        return self.model.chatter().model
