from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from upturn.engines.loading import LOADING
from upturn.engines.side_models import blaming, identify
from upturn.estimates import sigmoid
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
        with blaming("the reward model"), LOADING:  # Or each thread that asks meanwhile loads a copy.
            classifier = _loaded(self._settings)
        logit = classifier.logit(plain)
        return logit if logit is None or self.scale == "logit" else sigmoid(logit)

    def weights_digest(self) -> list[str]:
        with blaming("the reward model"):
            return identify(self._settings, classifier=True)

    @property
    def _settings(self) -> ModelSettings:
        return ModelSettings(name=self.model, **self.model_dump(include={"revision", "device", "precision"}))
