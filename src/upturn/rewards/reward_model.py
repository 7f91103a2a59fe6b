from functools import lru_cache
from math import tanh
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from upturn.engines.locating import config_file, read_config, revision_of
from upturn.errors import InputError
from upturn.records import Episode, Task, text_of
from upturn.rewards import Reward
from upturn.settings import ModelSettings

if TYPE_CHECKING:
    from upturn.engines.classifying import Classifier


@lru_cache(maxsize=2)
def _loaded(settings: ModelSettings) -> "Classifier":
    from upturn.engines.classifying import Classifier

    return Classifier(settings)


class RewardModel(Reward):
    """A trained classifier's score of the conversation, up to the last reply. One that is too long is unscored."""

    model: str = Field(min_length=1)  # A name on the Hub, or a folder, such as TRL's RewardTrainer writes.
    revision: str | None = None
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    scale: Literal["probability", "logit"] = "probability"

    def __call__(self, task: Task, episode: Episode) -> float | None:
        last = len(episode.turns[-1].observation) if episode.turns else 0
        said = episode.conversation[: len(episode.conversation) - last]
        plain = [{"role": "user" if m["role"] == "tool" else m["role"], "content": text_of(m)} for m in said]
        logit = _loaded(self._settings).logit(plain)
        return logit if logit is None or self.scale == "logit" else (1 + tanh(logit / 2)) / 2

    def weights_digest(self) -> list[str]:
        try:
            kinds = read_config(config_file(self._settings)).get("architectures") or ()
        except InputError as error:
            raise InputError(str(error).replace("model.name", "the reward model")) from None
        if not any(kind.endswith("ForSequenceClassification") for kind in kinds):  # Its head would be random.
            raise InputError(f"the reward model {self.model} is no sequence classifier; use a chat model as a `judge`")
        return [revision_of(self._settings)]

    @property
    def _settings(self) -> ModelSettings:
        return ModelSettings(name=self.model, **self.model_dump(include={"revision", "device", "precision"}))
