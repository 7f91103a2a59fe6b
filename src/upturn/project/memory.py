"""What training will need of memory, by arithmetic on the model's configuration. It has not been checked on a GPU."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from upturn.engines.gpus import gpu_bytes
from upturn.engines.locating import config_file, read_config
from upturn.errors import UpturnError
from upturn.recipes import recipes_of
from upturn.recipes.files import staleness_of
from upturn.settings import Settings

logger = logging.getLogger(__name__)
GB = 10**9
CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")
PROCESS_BYTES = GB  # Python, PyTorch and a device's context.
HEAD_BYTES = 4 * 4 * 2**25  # A chunk of logits in fp32, its log-softmax, and the gradients of both.


class Shape(NamedTuple):
    weights: int
    layer_weights: int
    adapter: int  # Weights for each unit of the adapter's rank.
    layers: int
    hidden: int
    kept: int  # Numbers that one layer keeps of one token for the way back.
    cached: int  # Numbers in one token's keys and values.


def shape_of(config: Mapping[str, Any]) -> Shape | None:
    """As if it were of Llama's kind. None if the configuration does not even say so much."""
    config = {**config, **(text if isinstance(text := config.get("text_config"), dict) else {})}
    sizes = [config.get(key) for key in ("hidden_size", "num_hidden_layers", "num_attention_heads", "vocab_size")]
    if not all(isinstance(size, int) and size > 0 for size in sizes):
        return None

    def number(otherwise: int, *keys: str) -> int:
        return next((config[key] for key in keys if isinstance(config.get(key), int) and config[key]), otherwise)

    hidden, layers, heads, vocabulary = (int(size or 0) for size in sizes)
    width = number(hidden // heads, "head_dim")
    queries, keys = heads * width, number(heads, "num_key_value_heads") * width
    experts = number(1, "num_experts", "num_local_experts", "n_routed_experts")
    inner = number(4 * hidden, "intermediate_size")
    inner = number(inner, "moe_intermediate_size") if experts > 1 else inner
    layer = 2 * hidden * (queries + keys) + 3 * hidden * inner * experts
    weights = layers * layer + vocabulary * hidden * (1 if config.get("tie_word_embeddings") else 2)
    adapter = layers * (4 * hidden + 2 * (queries + keys) + 3 * (hidden + inner))
    kept = 8 * hidden + 4 * (queries + keys) + 3 * inner * number(1, "num_experts_per_tok")
    return Shape(weights, layer, adapter, layers, hidden, kept, 2 * layers * keys)


def estimate(settings: Settings, shape: Shape, *, on_gpu: bool) -> dict[str, int]:
    """Bytes for one `trainer` device, for each device of a `sampler`, and of `main_memory`."""
    model, trainer, limits = settings.model, settings.trainer, settings.episode
    width = 2 if model.precision == "bf16" or (model.precision == "auto" and on_gpu) else 4
    is_full, ranks = model.tuning == "full", trainer.ranks
    trained, frozen = (
        (4 * shape.weights, 0) if is_full else (4 * shape.adapter * model.lora_rank, width * shape.weights)
    )
    sets = 1 + max(
        sum(role.is_trained for role in recipe.roles.values()) + any(need.endswith("_values") for need in recipe.needs)
        for recipe in recipes_of(settings)
    )
    tokens = max(model.pass_tokens, limits.max_tokens)
    kept = shape.layers * shape.hidden + 2 * shape.kept if trainer.checkpoint_activations else shape.layers * shape.kept
    passing = PROCESS_BYTES + HEAD_BYTES + tokens * kept * (width if on_gpu else 4)
    own = frozen + trained * sets * (1 if is_full and ranks > 1 else 4)  # With gradient and moments.
    if ranks == 1:
        device = passing + own
    else:
        held, moments = frozen + 2 * trained, 2 * trained * sets * is_full // ranks
        gathered = (shape.weights - (shape.layers - 2) * shape.layer_weights) * (width + 4 * is_full)
        device = passing + moments + (held // ranks + gathered if trainer.strategy == "fsdp" else held)
    cache = shape.cached * width * limits.max_tokens
    if settings.sampler.name == "vllm":  # It needs room for one whole context, and takes the rest of its share.
        sampler = PROCESS_BYTES + (width * shape.weights + cache) // settings.sampler.tensor_parallel
    else:  # A group shares most of its prefixes, and a copy shares the frozen weights.
        sampler = cache * min(settings.rl.tasks_per_step * (1 + staleness_of(settings.rl)), limits.concurrency)
        sampler += 4 * shape.weights * (not on_gpu) + trained * bool(staleness_of(settings.rl))
        sampler += own * (on_gpu and ranks > 1)  # It samples from the stage's own copy, which is beside the first rank.
    main = PROCESS_BYTES + own if ranks > 1 else PROCESS_BYTES * on_gpu
    main += 0 if on_gpu else ranks * device + settings.sampler.replicas * sampler
    return {"trainer": device, "sampler": sampler, "main_memory": main}


def check_memory(settings: Settings) -> dict[str, int] | None:
    """Warns if the run cannot fit on this machine. That of a worker or a cluster is unknown."""
    if not (shape := shape_of(read_config(config_file(settings.model)))):
        return None
    is_here = settings.ray.address in (None, "local") and not any(pool for _, pool in settings.workers.pools)
    gpu = None
    with suppress(UpturnError):  # An estimate is no reason to fail.
        gpu = gpu_bytes() if is_here and settings.model.device != "cpu" else None
    is_meant_for_gpus = settings.model.device == "cuda" or (not is_here and settings.sampler.name == "vllm")
    needs = estimate(settings, shape, on_gpu=bool(gpu) or is_meant_for_gpus)
    for what, needed, there, remedy in _shortages(settings, needs, gpu) if is_here else ():
        if needed > there:
            logger.warning("%s needs about %.1f GB, and has %.1f GB; %s.", what, needed / GB, there / GB, remedy)
    return needs


def _shortages(settings: Settings, needs: Mapping[str, int], gpu: int | None) -> list[tuple[str, int, float, str]]:
    trainer, sampler = settings.trainer, settings.sampler
    remedies = ["set trainer.checkpoint_activations"] * (not trainer.checkpoint_activations)
    remedies += ["set trainer.strategy to fsdp"] * (trainer.ranks > 1 and trainer.strategy != "fsdp")
    remedies += ["set model.tuning to lora"] * (settings.model.tuning == "full")
    remedy = ", ".join([*remedies, "lower episode.max_tokens and model.pass_tokens, or take a smaller model"])
    found = [("The run's main memory", needs["main_memory"], float(_main_memory()), remedy)]
    if not gpu:
        return found
    if sampler.name == "local":
        return [*found, ("The trainer's GPU", needs["trainer"] + needs["sampler"], gpu, remedy)]
    is_alone = sampler.own_gpus or sampler.sleep or sampler.url or settings.ray.runs("sampler")
    found += [("The trainer's GPU", needs["trainer"], gpu * (1 if is_alone else 1 - sampler.gpu_share), remedy)]
    wider = "raise sampler.gpu_share or sampler.tensor_parallel"
    return found if sampler.url else [*found, ("vLLM", needs["sampler"], gpu * sampler.gpu_share, wider)]


def _main_memory() -> int:
    """A container may have less than its machine."""
    with suppress(OSError, ValueError):
        return min(int(CONTAINER_LIMIT.read_text()), psutil.virtual_memory().total)
    return psutil.virtual_memory().total


def describe_memory(needs: Mapping[str, int]) -> str:
    trainer, sampler, main = (needs[key] / GB for key in ("trainer", "sampler", "main_memory"))
    return (
        f"Estimated memory: {trainer:.1f} GB for each of the trainer's devices, {sampler:.1f} GB for the sampler's, "
        f"and {main:.1f} GB of main memory in all."
    )
