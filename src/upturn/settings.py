"""Every setting of `params.yaml`. This module imports nothing heavy, so checking them is quick."""

import re
from typing import Annotated, Any, Literal

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from upturn.parts import Options, Url

PROJECT_FORMAT = 1
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_-]*$"
SCHEDULE_POOLS = "upturn-schedules"  # How their names begin.
Name = Annotated[str, Field(pattern=NAME_PATTERN, max_length=64)]
Action = Literal["warn", "stop", "ignore"]
Blank = bool | Literal["images"]  # True hides all that tools say, and every image.
MAX_PROCESSES, MAX_STALENESS = 1024, 64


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
    kernels: bool = True
    pass_tokens: PositiveInt = 1024
    vision: bool | None = None  # None: only if transformers has no text-only form of the model.
    image_tiles: bool = False


class SamplerSettings(Options):
    name: Literal["local", "vllm"] = "local"
    lockstep: bool = True
    replicas: int = Field(default=1, ge=1, le=MAX_PROCESSES)
    # The rest is for vLLM.
    tensor_parallel: int = Field(default=1, ge=1, le=MAX_PROCESSES)
    own_gpus: bool = False
    url: Url | None = None
    program: str | None = None
    arguments: list[str] = []
    gpu_share: float = Field(default=0.5, gt=0, le=1)
    sleep: bool = False
    seconds: PositiveFloat = 900.0
    max_gap: PositiveFloat = 0.15
    importance_cap: float = Field(default=2.0, ge=1)


class TrainerSettings(Options):
    ranks: int = Field(default=1, ge=1, le=MAX_PROCESSES)
    strategy: Literal["ddp", "fsdp"] = "ddp"
    checkpoint_activations: bool = False


class RaySettings(Options):
    """Without an address, nothing runs on Ray."""

    address: str | None = None
    environments: int = Field(default=2, ge=0, le=MAX_PROCESSES)
    scorers: int = Field(default=1, ge=0, le=MAX_PROCESSES)
    sampler: bool = True
    trainer: bool = True
    retries: NonNegativeInt = 3
    seconds: PositiveFloat = 600.0

    @field_validator("address")
    @classmethod
    def _names_a_cluster(cls, address: str | None) -> str | None:
        if address not in (None, "local", "auto") and not re.fullmatch(r"[\w.\[\]:-]+:\d{1,5}", address or ""):
            raise ValueError("it should be local, auto, or the HOST:PORT of the head node of this machine's cluster")
        return address

    def runs(self, what: Literal["environments", "scorers", "sampler", "trainer"]) -> bool:
        return bool(self.address and getattr(self, what))


class SynthesisSettings(Options):
    steps: list[Any] = []  # Each is a part, which checks its own options.


class EpisodeSettings(Options):
    max_turns: PositiveInt = 4
    max_reply_tokens: PositiveInt = 72
    max_tokens: PositiveInt = 2048
    max_images: PositiveInt | None = None
    keep_opening_images: bool = True
    tool_seconds: PositiveFloat = 120.0
    concurrency: PositiveInt = 128
    max_starting: PositiveInt | None = None
    warm: NonNegativeInt = 0
    max_grading: PositiveInt | None = None
    max_error_share: float = Field(default=0.25, ge=0, le=1)


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, str) else [] if value is None else value


class SftSettings(Options):
    demonstrations: NonNegativeInt = 128
    teacher: str | None = None
    logs: Annotated[list[Annotated[str, Field(min_length=1)]], BeforeValidator(_one_or_more)] = []
    columns: dict[str, str] = {}
    min_reward: float | None = 1.0
    conversations: PositiveInt | None = None
    balance_tags: bool = True
    epochs: PositiveInt = 1
    batch: PositiveInt = 4
    cluster: PositiveInt = 1
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: PositiveFloat = 5e-3
    checkpoint_every: PositiveInt = 20


class SlotChanges(Options):
    """Laid over a recipe's slots: those that can also change from phase to phase."""

    curriculum: dict[str, Any] = {}
    horizon: dict[str, Any] | None = {}
    explorer: dict[str, Any] = {}
    rewards: dict[str, Any] = {}
    replay: dict[str, Any] | None = {}
    annotate: dict[Name, Any] = {}
    credit: dict[str, Any] = {}
    select: list[Any] | None = None
    adjust: list[Any] | None = None
    loss: dict[str, Any] = {}
    update: dict[str, Any] = {}


class RlSettings(SlotChanges):
    recipe: str = "grpo"
    steps_per_round: PositiveInt = 14
    sampled_tokens: PositiveInt | None = None
    tasks_per_step: PositiveInt = 8
    group_size: PositiveInt = 6
    temperature: PositiveFloat = 1.0
    staleness: int | None = Field(default=None, ge=0, le=MAX_STALENESS)  # None: the recipe's.
    optimizer: Literal["adamw", "muon"] = "muon"
    learning_rate: PositiveFloat = 9e-4
    warmup_steps: NonNegativeInt = 0
    decay_steps: PositiveInt | None = None
    max_grad_norm: PositiveFloat = 1.0
    checkpoint_every: PositiveInt = 1
    # Also laid over the recipe's.
    phases: list[Any] | None = None
    demonstrations: dict[str, Any] | None = {}
    agent: dict[str, Any] = {}
    roles: dict[Name, Any] = {}
    library: dict[str, Any] | None = {}

    @model_validator(mode="before")
    @classmethod
    def _refuse_truncated_sampling(cls, values: Any) -> Any:
        for key in ("top_p", "top_k", "min_p"):
            if isinstance(values, dict) and key in values:
                raise ValueError(f"{key} would bias the policy gradient and is not offered; lower rl.temperature")
        return values


class ValidationSettings(Options):
    every: PositiveInt | None = None
    tasks: PositiveInt | None = 100
    patience: PositiveInt | None = None
    keep: Literal["best", "last"] = "best"

    @model_validator(mode="after")
    def _patience_needs_validation(self) -> "ValidationSettings":
        if self.patience and not self.every:
            raise ValueError("patience counts validations, but there are none; set validation.every")
        return self


class HealthSettings(Options):
    window: PositiveInt = 5
    collapse_share: float = Field(default=0.1, gt=0, lt=1)
    entropy_collapse: Action = "warn"
    reward_collapse: Action = "warn"
    no_signal: Action = "warn"
    overfitting: Action = "warn"


class EvaluationSettings(Options):
    split: Literal["test", "validation"] = "test"
    tasks: PositiveInt | None = 200
    samples: PositiveInt = 1
    temperature: NonNegativeFloat = 0.0
    blank_observations: Blank = False
    verifier: str | None = None
    baselines: list[str] = []
    sets: dict[Name, dict[str, Any] | None] = {}

    @model_validator(mode="after")
    def _samples_must_differ(self) -> "EvaluationSettings":
        if self.samples > 1 and self.temperature == 0:
            raise ValueError(f"{self.samples} samples at temperature 0 would all be equal; raise the temperature")
        if self.verifier and self.samples == 1:
            raise ValueError("a verifier picks among a task's samples, and there is one; raise evaluation.samples")
        return self


class PromotionSettings(Options):
    automatic: bool = False
    name: Name | None = None
    tasks: PositiveInt | None = 400
    guarded_tags: list[str] = []
    tolerance: float = Field(default=0.0, ge=0, le=1)


class PoolSettings(Options):
    """The work pool of each stage. None: it runs where DVC does."""

    synthesize: Name | None = None
    sft: Name | None = None
    rollout: Name | None = None
    score: Name | None = None
    update: Name | None = None
    evaluate: Name | None = None

    @model_validator(mode="after")
    def _not_that_of_schedules(self) -> "PoolSettings":
        if any(pool and pool.startswith(SCHEDULE_POOLS) for _, pool in self):
            raise ValueError(f"{SCHEDULE_POOLS} is for the runs that wait for stages; choose another name")
        return self


class WorkerSettings(Options):
    pools: PoolSettings = PoolSettings()
    remote: Name | None = None
    retries: NonNegativeInt = 3
    silent_seconds: float = Field(default=120.0, ge=10)
    queue_seconds: PositiveFloat = 12 * 3600.0


class Round(Options):
    start: str


def round_map(count: int) -> dict[str, dict[str, str]]:
    """DVC cannot count, so each round names the folder under `data/` that it starts from."""
    return {str(k): {"start": f"rounds/{k - 1}/update" if k > 1 else "sft"} for k in range(1, count + 1)}


class Settings(Options):
    format: PositiveInt = PROJECT_FORMAT
    seed: NonNegativeInt = 0
    model: ModelSettings = ModelSettings()
    sampler: SamplerSettings = SamplerSettings()
    trainer: TrainerSettings = TrainerSettings()
    ray: RaySettings = RaySettings()
    models: dict[Name, dict[str, Any] | None] = {}  # Each kind of model checks its own options,
    env: dict[str, Any] = {"name": "sql"}  # and so does the environment.
    synthesis: SynthesisSettings = SynthesisSettings()
    episode: EpisodeSettings = EpisodeSettings()
    sft: SftSettings = SftSettings()
    rl: RlSettings = RlSettings()
    validation: ValidationSettings = ValidationSettings()
    health: HealthSettings = HealthSettings()
    evaluation: EvaluationSettings = EvaluationSettings()
    promotion: PromotionSettings = PromotionSettings()
    workers: WorkerSettings = WorkerSettings()
    rounds: dict[str, Round] = {key: Round(**value) for key, value in round_map(3).items()}

    @model_validator(mode="after")
    def _muon_is_for_adapters(self) -> "Settings":
        if self.model.tuning == "full" and "muon" in (self.sft.optimizer, self.rl.optimizer):
            raise ValueError(
                "model.tuning is full, but muon trains adapters only; set sft.optimizer and rl.optimizer to adamw, "
                "with learning rates about 25 times lower"
            )
        return self

    @model_validator(mode="after")
    def _vllm_has_a_hottest_temperature(self) -> "Settings":
        if self.sampler.name == "vllm" and max(self.rl.temperature, self.evaluation.temperature) > 2:
            raise ValueError("sampler.name is vllm, which takes no temperature above 2")
        return self

    @model_validator(mode="after")
    def _replicas_have_a_place(self) -> "Settings":
        sampler = self.sampler
        if sampler.name == "local" and sampler.replicas > 1 and not self.ray.runs("sampler"):
            raise ValueError(
                "sampler.replicas is above 1; that needs sampler.name vllm, or ray.address and ray.sampler"
            )
        if sampler.name == "local" and (sampler.tensor_parallel > 1 or sampler.own_gpus):
            raise ValueError("sampler.tensor_parallel and sampler.own_gpus are for sampler.name vllm")
        if sampler.url and (sampler.replicas > 1 or sampler.tensor_parallel > 1 or sampler.own_gpus):
            raise ValueError(
                "sampler.url names one running server; replicas, tensor_parallel and own_gpus start others"
            )
        return self
