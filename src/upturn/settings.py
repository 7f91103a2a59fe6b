"""Every setting of `params.yaml`. This module imports nothing heavy, so checking them is quick."""

from typing import Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from upturn.parts import Options

PROJECT_FORMAT = 1


class ModelSettings(Options):
    name: str = Field(default="HuggingFaceTB/SmolLM2-135M-Instruct", min_length=1)
    revision: str | None = None
    start: str | None = None
    actions: Literal["tags", "native"] = "tags"
    tuning: Literal["lora", "full"] = "lora"
    lora_rank: PositiveInt = 32
    lora_alpha: PositiveInt = 64
    device: Literal["auto", "cpu", "cuda"] = "auto"
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    pass_tokens: PositiveInt = 1024


class EpisodeSettings(Options):
    max_turns: PositiveInt = 4
    max_reply_tokens: PositiveInt = 72
    max_tokens: PositiveInt = 2048
    tool_seconds: PositiveFloat = 120.0
    concurrency: PositiveInt = 128
    max_error_share: float = Field(default=0.25, ge=0, le=1)


class SftSettings(Options):
    demonstrations: NonNegativeInt = 128
    balance_tags: bool = True
    epochs: PositiveInt = 1
    batch: PositiveInt = 4
    cluster: PositiveInt = 1
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: PositiveFloat = 5e-3
    checkpoint_every: PositiveInt = 20


class RlSettings(Options):
    recipe: str = "grpo"
    steps_per_round: PositiveInt = 14
    tasks_per_step: PositiveInt = 8
    group_size: PositiveInt = 6
    temperature: PositiveFloat = 1.0
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: PositiveFloat = 9e-4
    warmup_steps: NonNegativeInt = 0
    decay_steps: PositiveInt | None = None
    max_grad_norm: PositiveFloat = 1.0
    checkpoint_every: PositiveInt = 1
    # Laid over the recipe's slots.
    curriculum: dict[str, Any] = {}
    agent: dict[str, Any] = {}
    explorer: dict[str, Any] = {}
    rewards: dict[str, Any] = {}
    credit: dict[str, Any] = {}
    select: list[Any] | None = None
    loss: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _refuse_truncated_sampling(cls, values: Any) -> Any:
        for key in ("top_p", "top_k", "min_p"):
            if isinstance(values, dict) and key in values:
                raise ValueError(f"{key} would bias the policy gradient and is not offered; lower rl.temperature")
        return values


class EvaluationSettings(Options):
    split: Literal["test", "validation"] = "test"
    tasks: PositiveInt | None = 200
    samples: PositiveInt = 1
    temperature: NonNegativeFloat = 0.0
    blank_observations: bool = False

    @model_validator(mode="after")
    def _samples_must_differ(self) -> "EvaluationSettings":
        if self.samples > 1 and self.temperature == 0:
            raise ValueError(f"{self.samples} samples at temperature 0 would all be equal; raise the temperature")
        return self


class Round(Options):
    start: str


def round_map(count: int) -> dict[str, dict[str, str]]:
    """DVC cannot count, so each round names the folder under `data/` that it starts from."""
    return {str(k): {"start": f"rounds/{k - 1}/update" if k > 1 else "sft"} for k in range(1, count + 1)}


class Settings(Options):
    format: PositiveInt = PROJECT_FORMAT
    seed: NonNegativeInt = 0
    model: ModelSettings = ModelSettings()
    env: dict[str, Any] = {"name": "sql"}  # The environment checks its own options.
    episode: EpisodeSettings = EpisodeSettings()
    sft: SftSettings = SftSettings()
    rl: RlSettings = RlSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    rounds: dict[str, Round] = {key: Round(**value) for key, value in round_map(3).items()}

    @model_validator(mode="after")
    def _muon_is_for_adapters(self) -> "Settings":
        if self.model.tuning == "full" and "muon" in (self.sft.optimizer, self.rl.optimizer):
            raise ValueError(
                "model.tuning is full, but muon trains adapters only; set sft.optimizer and rl.optimizer to adamw, "
                "with learning rates about 25 times lower"
            )
        return self
