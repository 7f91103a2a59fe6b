"""The cold start: TRL's `SFTTrainer` on demonstrations, with each batch computed as a prefix tree."""

import shutil
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from random import Random
from typing import Any

import torch
from datasets import Dataset
from transformers import PrinterCallback, TrainerCallback
from trl import SFTConfig, SFTTrainer

from upturn.engines.policy import Policy
from upturn.errors import InputError
from upturn.hashing import digest, seed_of
from upturn.progress import Advance, progress
from upturn.records import Episode, Group
from upturn.settings import SftSettings
from upturn.store.checkpoints import OPTIMIZER
from upturn.training.checkpoints import load_optimizer, save_optimizer
from upturn.training.logprobs import computed, passes_of, target_logprobs
from upturn.training.optimizers import optimizer_for
from upturn.training.ranks.optimizer import ShardedAdamW

WARMUP_SHARE = 0.05
COMPLETE = "complete"


def fine_tune(
    policy: Policy, demonstrations: Sequence[Group], settings: SftSettings, *, seed: int, work: Path
) -> list[dict[str, float]]:
    """Train on the demonstrations' replies, and return each step's figures. An interrupted run resumes from `work`.

    `work` must be empty, or be from a call with the same arguments.
    """
    ordered = training_order(demonstrations, settings, seed)
    episodes = [replace(e, turns=tuple(turn for turn in e.turns if not turn.given)) for e in ordered]
    if not any(episode.sampled_tokens for episode in episodes):
        raise InputError("sft: there is no token to train on")
    config = SFTConfig(
        output_dir=str(work),
        num_train_epochs=1,  # The order above already holds every epoch.
        train_sampling_strategy="sequential",
        per_device_train_batch_size=settings.batch,
        learning_rate=settings.learning_rate,
        warmup_steps=WARMUP_SHARE,
        seed=seed_of(seed, "sft") % 2**32,
        use_cpu=policy.network.device.type == "cpu",
        bf16=False,  # The network sets its own precision.
        activation_checkpointing=False,
        dataset_kwargs={"skip_prepare_dataset": True},
        remove_unused_columns=False,
        dataloader_pin_memory=False,
        save_steps=settings.checkpoint_every,
        logging_steps=1,
        disable_tqdm=True,
        report_to="none",
    )
    config._n_gpu = min(config.n_gpu, 1)  # With several GPUs in view, Trainer would reach for DataParallel.
    optimizer = optimizer_for(settings.optimizer, policy.weights(), settings.learning_rate, policy)
    trainer = _TreeSftTrainer(policy, episodes, config, optimizer)
    trainer.remove_callback(PrinterCallback)
    saved = max(work.glob(f"checkpoint-*/{COMPLETE}"), key=_step_of, default=None)
    if saved and saved.with_name(OPTIMIZER).exists() != bool(trainer.sharded):  # trainer.ranks has changed.
        saved = None
    if saved and trainer.sharded:
        load_optimizer(saved.with_name(OPTIMIZER), policy.weights(), optimizer)
    with progress("sft", -(-len(episodes) // settings.batch), _step_of(saved) if saved else 0) as advance:
        trainer.add_callback(_Watcher(advance))
        trainer.train(resume_from_checkpoint=str(saved.parent) if saved else None)
    policy.module.eval()
    keys = ("step", "loss", "grad_norm", "learning_rate")
    return [{key: entry[key] for key in keys} for entry in trainer.state.log_history if "loss" in entry]


def training_order(demonstrations: Sequence[Group], settings: SftSettings, seed: int) -> list[Episode]:
    """Every epoch, shuffled. Runs of `cluster` episodes have the same input, so they share a long prefix."""
    by_input: dict[str, list[Episode]] = defaultdict(list)
    for group in demonstrations:
        by_input[digest(group.task.input)] += group.episodes
    order = []
    for epoch in range(settings.epochs):
        rng = Random(seed_of(seed, "sft order", epoch))
        runs = []
        for episodes in by_input.values():
            rng.shuffle(episodes)
            runs += [episodes[first : first + settings.cluster] for first in range(0, len(episodes), settings.cluster)]
        rng.shuffle(runs)
        order += [episode for run in runs for episode in run]
    return order


class _TreeSftTrainer(SFTTrainer):
    """Has the stock trainer's loss, the mean over a batch's reply tokens, but computes shared prefixes once."""

    def __init__(
        self, policy: Policy, episodes: list[Episode], config: SFTConfig, optimizer: torch.optim.Optimizer
    ) -> None:
        self.policy, self.episodes = policy, episodes
        self.sharded = optimizer if isinstance(optimizer, ShardedAdamW) else None
        super().__init__(
            model=policy.module,
            args=config,
            train_dataset=Dataset.from_dict({"episode": range(len(episodes))}),
            data_collator=lambda rows: {"episodes": [row["episode"] for row in rows]},
            processing_class=policy.tokenizer,
            optimizers=(optimizer, None),
        )

    def save_model(self, output_dir: str, *_: Any, **__: Any) -> None:
        """Trainer's own lets PEFT ask the hub about the base model, at every checkpoint."""
        self.policy.save(Path(output_dir))
        if self.sharded:
            save_optimizer(Path(output_dir, OPTIMIZER), self.policy.weights(), self.sharded)

    def _clip_grad_norm(self, model: Any) -> torch.Tensor:
        return self.sharded.clip(self.args.max_grad_norm) if self.sharded else super()._clip_grad_norm(model)

    def training_step(self, model: Any, inputs: dict[str, Any], *unused: Any, **__: Any) -> torch.Tensor:
        passes = passes_of(self.policy, [self.episodes[index].turns for index in inputs["episodes"]])
        count = sum(len(batch.targets) for batch in passes)
        total = torch.zeros((), device=self.args.device)
        for _, logprobs in computed(self.policy, passes, target_logprobs):
            loss = -logprobs.sum() / count
            self.accelerator.backward(loss)
            total += loss.detach().to(total.device)
        return total


class _Watcher(TrainerCallback):
    def __init__(self, advance: Advance) -> None:
        self.advance = advance

    def on_log(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        if "loss" in details["logs"]:
            self.advance(1, f"loss {details['logs']['loss']:.3f}")

    def on_save(self, args: Any, state: Any, control: Any, **details: Any) -> None:
        """Trainer writes a checkpoint in place, so only one that is marked can be trusted after a kill."""
        newest = Path(args.output_dir) / f"checkpoint-{state.global_step}"
        (newest / COMPLETE).touch()
        for older in set(newest.parent.glob("checkpoint-*")) - {newest}:
            (older / COMPLETE).unlink(missing_ok=True)
            shutil.rmtree(older)


def _step_of(marker: Path) -> int:
    return int(marker.parent.name.removeprefix("checkpoint-"))
