"""TRL as the oracle: the same episodes must give the same loss and gradient."""

import pytest
import torch
from datasets import Dataset
from transformers import AutoModelForCausalLM, TrainerCallback
from trl import GRPOConfig, GRPOTrainer, SFTConfig, SFTTrainer

from benchmarks.trl_baseline import as_trl_rollout
from tests.doubles import relative_error, sample_groups, take_gradient
from upturn.credit import credited_episodes
from upturn.credit.centred import Centred
from upturn.credit.group import GroupRelative
from upturn.scores import ScoredGroup
from upturn.settings import RlSettings, SftSettings
from upturn.training.losses.capped import Capped
from upturn.training.losses.clipped import Clipped
from upturn.training.losses.entropy import Entropy
from upturn.training.losses.kl import Kl
from upturn.training.sft import fine_tune
from upturn.training.trainer import Trainer

REWARDS = [1.0, 0.0, 0.25, 0.0, 0.5, 0.5, 0.5, 0.5, 0.0, 1.0, 1.0, 1.0]
Z_SCORE = GroupRelative(epsilon=1e-4)
QUIET = {"use_cpu": True, "bf16": False, "report_to": "none", "save_strategy": "no", "activation_checkpointing": False}


class Spy(TrainerCallback):
    def on_pre_optimizer_step(self, args, state, control, model, **_):
        self.gradient = torch.cat([weight.grad.flatten() for weight in model.parameters()])


def scored(groups):
    return [ScoredGroup(g.task, g.episodes, tuple(REWARDS[4 * i : 4 * i + 4])) for i, g in enumerate(groups)]


def flat(model):
    return torch.cat([weight.detach().flatten() for weight in model.parameters()])


def plain_copy(policy):
    model = AutoModelForCausalLM.from_pretrained(policy.settings.name)
    model.load_state_dict(policy.module.state_dict())
    return model


@pytest.mark.parametrize(("reduce", "loss_type"), [("episode", "grpo"), ("token", "dapo")])
@pytest.mark.parametrize(("beta", "temperature"), [(0.0, 1.0), (0.3, 0.7)])
def test_grpo(make_policy, tmp_path, reduce, loss_type, beta, temperature):
    policy = make_policy(tuning="full")  # Nudged away from the weights on disk, which TRL takes as its reference.
    groups = sample_groups(policy, tasks=3, turns=3, temperature=temperature)
    config = GRPOConfig(
        tmp_path,
        num_generations=4,
        per_device_train_batch_size=4,
        gradient_accumulation_steps=3,
        max_steps=1,
        max_grad_norm=0,
        loss_type=loss_type,
        beta=beta,
        temperature=temperature,
        **QUIET,
    )
    spy = Spy()
    theirs = GRPOTrainer(
        plain_copy(policy),
        reward_funcs=lambda **_: REWARDS,
        args=config,
        train_dataset=Dataset.from_dict({"prompt": ["a", "b", "c"]}),
        processing_class=policy.tokenizer,
        rollout_func=lambda *_: as_trl_rollout(groups),
        callbacks=[spy],
    ).train()

    terms = {"policy": Clipped(reduce=reduce)} | ({"kl": Kl(weight=beta, reduce=reduce)} if beta else {})
    start = dict(AutoModelForCausalLM.from_pretrained(policy.settings.name).state_dict()) if beta else None
    episodes = credited_episodes([Z_SCORE(group) for group in scored(groups)])
    metrics = Trainer(policy, terms, RlSettings(), start).accumulate(episodes)
    assert sum(metrics[f"loss/{name}"] for name in terms) == pytest.approx(theirs.training_loss, abs=1e-5)
    assert relative_error(take_gradient(policy), spy.gradient) < 1e-4


@pytest.mark.parametrize(
    ("options", "credit", "terms"),
    [
        ({"loss_type": "dapo", "epsilon_high": 0.28}, Z_SCORE, [Clipped(high=0.28, reduce="token")]),
        (
            {"loss_type": "dr_grpo", "scale_rewards": "none", "max_completion_length": 64},
            Centred(),
            [Clipped(reduce="episode_sum", length=64)],
        ),
        ({"loss_type": "cispo", "epsilon_high": 1.2}, Z_SCORE, [Capped(cap=1.2, reduce="token")]),
        ({"loss_type": "grpo", "delta": 1.21}, Z_SCORE, [Clipped(dual=1.21)]),
        ({"loss_type": "grpo", "importance_sampling_level": "sequence"}, Z_SCORE, [Clipped(ratio="episode")]),
        ({"loss_type": "grpo", "entropy_coef": 0.5}, Z_SCORE, [Clipped(), Entropy(weight=0.5, reduce="token")]),
        (
            {"loss_type": "grpo", "beta": 0.3, "use_bias_correction_kl": False},
            Z_SCORE,
            [Clipped(), Kl(weight=0.3, estimator="k3")],
        ),
    ],
    ids=["dapo", "dr_grpo", "cispo", "dual", "gspo", "entropy", "k3"],
)
def test_two_epochs_in_which_the_ratios_move_and_clip(make_policy, tmp_path, options, credit, terms):
    policy, rate = make_policy(tuning="full"), 0.1
    groups, model, before = sample_groups(policy, tasks=3, turns=3), plain_copy(policy), flat(policy.module)
    steps = {"num_iterations": 2, "max_steps": 2, "optim": "sgd", "lr_scheduler_type": "constant", "max_grad_norm": 0}
    GRPOTrainer(
        model,
        reward_funcs=lambda **_: REWARDS,
        args=GRPOConfig(
            tmp_path, num_generations=4, per_device_train_batch_size=12, learning_rate=rate, **steps, **options, **QUIET
        ),
        train_dataset=Dataset.from_dict({"prompt": ["a", "b", "c"]}),
        processing_class=policy.tokenizer,
        rollout_func=lambda *_: as_trl_rollout(groups),
    ).train()

    start = dict(AutoModelForCausalLM.from_pretrained(policy.settings.name).state_dict())
    settings = RlSettings(learning_rate=rate, max_grad_norm=1e9, decay_steps=None)
    trainer = Trainer(policy, {str(n): term for n, term in enumerate(terms)}, settings, start)
    trainer.optimizers[""] = torch.optim.SGD(policy.weights().values(), rate)
    metrics = trainer.train([[credited_episodes([credit(group) for group in scored(groups)])]] * 2)
    assert metrics["clip_share"] > 0
    assert relative_error(flat(policy.module) - before, flat(model) - before) < 1e-3


def test_sft_on_trees_equals_the_stock_trainer(make_policy, tmp_path):
    policy = make_policy(tuning="full", pass_tokens=40)
    groups, model = sample_groups(policy), plain_copy(policy)
    rollout = as_trl_rollout(groups)
    rows = [
        {
            "input_ids": prompt + completion,
            "labels": [-100] * len(prompt) + [t if own else -100 for t, own in zip(completion, mask, strict=True)],
        }
        for prompt, completion, mask in zip(
            *map(rollout.get, ("prompt_ids", "completion_ids", "env_mask")), strict=True
        )
    ]
    options = {"learning_rate": 1e-3, "warmup_steps": 0.05, "logging_steps": 1, **QUIET}
    config = SFTConfig(tmp_path, per_device_train_batch_size=8, num_train_epochs=4, **options)
    stock = SFTTrainer(model, config, train_dataset=Dataset.from_list(rows), processing_class=policy.tokenizer)
    stock.train()

    settings = SftSettings(optimizer="adamw", epochs=4, batch=8, learning_rate=1e-3)
    ours = fine_tune(policy, groups, settings, seed=0, work=tmp_path / "work")
    for key in ("loss", "grad_norm"):
        expected = [entry[key] for entry in stock.state.log_history if "grad_norm" in entry]
        assert [step[key] for step in ours] == pytest.approx(expected, rel=1e-4)
    assert ours[-1]["loss"] < ours[0]["loss"]
