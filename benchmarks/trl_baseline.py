"""The same RL step in TRL's `GRPOTrainer`: the same environment, tasks, limits, rewards, precision and adapter."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from datasets import Dataset
from peft import PeftModel
from transformers import (
    AutoModelForCausalLM,
    ContinuousBatchingConfig,
    GenerationConfig,
    PrinterCallback,
    TrainerCallback,
)
from trl import GRPOConfig, GRPOTrainer

from upturn.engines.local import LocalSampler
from upturn.engines.sampler import Sample
from upturn.loop import Loop
from upturn.records import Group

PAGE_TOKENS = 16


@dataclass(frozen=True)
class Choices:
    """What TRL leaves to its user."""

    micro_batch: int = 4
    activation_checkpointing: bool = False
    merge_to_sample: bool = True
    batch_tokens: int | None = None  # Of `generate_batch`. None uses `generate`.
    bf16_weights: bool = True  # Where the precision is bf16. False keeps fp32 weights under autocast.


def as_trl_rollout(groups: Sequence[Group]) -> dict[str, list[Any]]:
    """Episodes as TRL's `rollout_func` returns them: one row each, with the observations masked out."""
    rows: dict[str, list[Any]] = {"prompt_ids": [], "completion_ids": [], "logprobs": [], "env_mask": []}
    for episode in (episode for group in groups for episode in group.episodes):
        start, last = len(episode.turns[0].prompt_ids), episode.turns[-1]
        completion = (last.prompt_ids + last.sampled_ids)[start:]
        logprobs, mask = [0.0] * len(completion), [0] * len(completion)
        for turn in episode.turns:
            for place, logprob in enumerate(turn.logprobs, len(turn.prompt_ids) - start):
                logprobs[place], mask[place] = logprob, 1
        for key, value in zip(rows, (last.prompt_ids[:start], completion, logprobs, mask), strict=True):
            rows[key].append(list(value))
    return rows


class GenerateSampler(LocalSampler):
    """Batches each turn through transformers' own generation. TRL needs no log-probabilities, so none are made."""

    def __init__(self, loop: Loop, model: Any, choices: Choices) -> None:
        super().__init__(loop.policy)
        self.model, self.choices = model, choices

    @contextmanager
    def serving(self) -> Iterator[None]:
        merge = self.choices.merge_to_sample and isinstance(self.model, PeftModel)
        if merge:
            self.model.merge_adapter()
        with torch.no_grad(), self.policy.network.autocast():
            yield
        if merge:
            self.model.unmerge_adapter()

    def _generate(self, live: list[Any], weights: str) -> None:
        first, prompts = live[0].request, [list(reply.request.prompt) for reply in live]
        stops, width = list(first.stop_ids), max(map(len, prompts))
        config = GenerationConfig(
            do_sample=True,
            temperature=first.temperature,
            top_k=0,
            max_new_tokens=first.max_tokens,
            eos_token_id=stops,
            pad_token_id=stops[0],
        )
        if self.choices.batch_tokens:
            # Left to itself it takes 60% of the memory. Small pages let short prompts share their prefix.
            pages = 2 * len(prompts) * -(-(width + first.max_tokens) // PAGE_TOKENS)
            paging = ContinuousBatchingConfig(
                page_size=PAGE_TOKENS, num_blocks=pages, max_batch_tokens=self.choices.batch_tokens
            )
            results = self.model.generate_batch(prompts, generation_config=config, continuous_batching_config=paging)
            outputs = [result.generated_tokens for result in results.values()]
        else:
            ids = torch.tensor([[stops[0]] * (width - len(p)) + p for p in prompts], device=self.model.device)
            mask = torch.tensor([[0] * (width - len(p)) + [1] * len(p) for p in prompts], device=self.model.device)
            outputs = self.model.generate(input_ids=ids, attention_mask=mask, generation_config=config)[
                :, width:
            ].tolist()
        for reply, tokens in zip(live, outputs, strict=True):
            end = next((place + 1 for place, token in enumerate(tokens) if token in stops), len(tokens))
            reply.future.set_result(Sample(tuple(tokens[:end]), (0.0,) * end, 0))


def _load(loop: Loop, checkpoint: Path, choices: Choices) -> Any:
    network = loop.policy.network
    if loop.settings.model.tuning == "full":
        return AutoModelForCausalLM.from_pretrained(checkpoint / "policy", dtype=torch.float32).to(network.device)
    dtype = network.dtype if choices.bf16_weights else torch.float32
    base = AutoModelForCausalLM.from_pretrained(loop.settings.model.name, dtype=dtype)
    return PeftModel.from_pretrained(base, checkpoint / "policy", is_trainable=True).to(network.device)


def play(loop: Loop, step: int, sampler: Any = None) -> list[Group]:
    """The same tasks for every trainer, as long as the curriculum is shown nothing."""
    rl, runner = loop.settings.rl, replace(loop.runner, sampler=sampler or loop.runner.sampler)
    tasks = loop.recipe.curriculum.choose(loop.tasks, rl.tasks_per_step, seed=loop.settings.seed, step=step, draw=0)
    torch.manual_seed(step)
    return runner.collect(tasks, step=step + 1, size=rl.group_size, temperature=rl.temperature)


def time_trl_sampling(loop: Loop, checkpoint: Path, choices: Choices) -> float:
    model = _load(loop, checkpoint, choices).eval()
    started = time.perf_counter()
    play(loop, 1, GenerateSampler(loop, model, choices))
    return time.perf_counter() - started


def time_trl(
    loop: Loop, checkpoint: Path, steps: int, choices: Choices, given: Sequence[Group] = ()
) -> list[dict[str, float]]:
    """Take `steps` steps from the checkpoint, on episodes of its own or on the `given` ones."""
    rl, network, model = loop.settings.rl, loop.policy.network, _load(loop, checkpoint, choices)
    timings: list[dict[str, float]] = []
    rewards: list[float | None] = []

    def rollout(prompts: list[str], trainer: GRPOTrainer) -> dict[str, list[Any]]:
        started = time.perf_counter()
        groups = given or play(loop, trainer.state.global_step, GenerateSampler(loop, model.eval(), choices))
        model.train()
        rewards[:] = [score.reward for score in loop.score(groups).values()]
        sampled = sum(episode.sampled_tokens for group in groups for episode in group.episodes)
        timings.append({"sampling": time.perf_counter() - started, "sampled_tokens": sampled})
        return as_trl_rollout(groups)

    class Stopwatch(TrainerCallback):
        def on_step_begin(self, *_: Any, **__: Any) -> None:
            self.started = time.perf_counter()

        def on_step_end(self, *_: Any, **__: Any) -> None:
            timings[-1]["seconds"] = time.perf_counter() - self.started

    with TemporaryDirectory() as folder:
        config = GRPOConfig(
            folder,
            num_generations=rl.group_size,
            per_device_train_batch_size=choices.micro_batch,
            gradient_accumulation_steps=rl.tasks_per_step * rl.group_size // choices.micro_batch,
            activation_checkpointing=choices.activation_checkpointing,
            max_steps=steps,
            learning_rate=rl.learning_rate,
            lr_scheduler_type="constant",
            temperature=rl.temperature,
            loss_type="grpo",
            beta=0.0,
            pad_to_multiple_of=None,
            use_cpu=network.device.type == "cpu",
            bf16=network.dtype == torch.bfloat16,
            save_strategy="no",
            report_to="none",
            disable_tqdm=True,
        )
        trainer = GRPOTrainer(
            model,
            reward_funcs=lambda **_: list(rewards),
            args=config,
            train_dataset=Dataset.from_dict({"prompt": ["chosen in rollout"] * rl.tasks_per_step * steps}),
            processing_class=loop.policy.tokenizer,
            rollout_func=rollout,
            callbacks=[Stopwatch()],
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()
    return timings
