from dataclasses import replace
from statistics import fmean

import pytest
import torch

from upturn.engines.policy import Policy
from upturn.envs import build_environment
from upturn.errors import InputError, UpturnError
from upturn.loop import Loop
from upturn.records import Group, Stop
from upturn.settings import Settings
from upturn.store.tables import read_groups, write_groups
from upturn.training.checkpoints import save_checkpoint

ENV = {"name": "sql", "databases": 3, "queries": 12}
RL = {
    "tasks_per_step": 2,
    "group_size": 4,
    "learning_rate": 0.01,
    "rewards": {"even": {"use": "tests.own_parts:Even"}},
    "curriculum": {"use": "tests.own_parts:Remembering"},
}


@pytest.fixture
def open_loop(model_folder, tmp_path):
    tasks = build_environment(ENV).tasks(tmp_path / "assets").tasks

    def make(checkpoint="start", tuning="lora", **rl):
        model = {"name": str(model_folder("llama")), "tuning": tuning, "precision": "fp32"}
        optimizer = {"optimizer": "muon" if tuning == "lora" else "adamw"}
        sections = {
            "episode": {"max_reply_tokens": 8, "max_error_share": 0.5},
            "sft": optimizer,
            "rl": RL | optimizer | rl,
        }
        settings = Settings.read({"env": ENV, "model": model, **sections})
        if not (tmp_path / "start").exists():
            save_checkpoint(tmp_path / "start", Policy(settings.model))
        return Loop(settings, tasks, tmp_path / "assets", tmp_path / checkpoint, tmp_path / "start")

    return make


def step(loop, groups=None):
    groups = groups or loop.collect()
    return loop.update(groups, loop.score(groups))


def same_weights(a, b):
    return all(torch.equal(weight, b.policy.weights()[name]) for name, weight in a.policy.weights().items())


def test_it_learns(open_loop):
    loop = open_loop(tuning="full", group_size=16)  # A random, frozen output head leaves an adapter little to gain.
    rewards = [step(loop).metrics["reward/even"] for _ in range(40)]
    assert fmean(rewards[-3:]) > fmean(rewards[:3]) + 0.15


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_stopping_after_every_step_gives_the_same_weights(open_loop, tmp_path, tuning):
    options = {"tuning": tuning, "loss": {"kl": {"weight": 0.1}}, "warmup_steps": 2}
    unbroken = open_loop(**options)
    metrics = [step(unbroken).metrics for _ in range(3)]
    assert metrics[0]["kl"] == pytest.approx(0, abs=1e-8) and metrics[2]["kl"] > 1e-4

    checkpoint = "start"
    for number in range(3):
        write_groups(tmp_path / "rollout", open_loop(checkpoint, **options).collect())
        loop = open_loop(checkpoint, **options)
        assert step(loop, read_groups(tmp_path / "rollout")).metrics == metrics[number]
        loop.save(tmp_path / (checkpoint := f"after{number}"))
    assert same_weights(loop, unbroken)
    assert not same_weights(loop, open_loop(**options))


def test_an_outage_trains_as_if_its_episodes_had_never_been_and_every_token_is_accounted_for(open_loop):
    with_outage, without = open_loop(), open_loop()
    first, second = with_outage.collect()

    def broken(episodes):
        return tuple(replace(e, stop=Stop.INFRASTRUCTURE_ERROR, verdict=None) for e in episodes)

    groups = [Group(g.task, g.episodes[:n] + broken(g.episodes[n:])) for g, n in ((first, 3), (second, 1))]
    metrics = step(with_outage, groups).metrics
    step(without, [Group(first.task, first.episodes[:3])])
    assert same_weights(with_outage, without)
    fates = [metrics[f"tokens/{fate}"] for fate in ("trained", "no_advantage", "unscored", "not_selected")]
    assert sum(fates) == metrics["tokens/sampled"] == sum(e.sampled_tokens for g in groups for e in g.episodes)
    assert fates[0] and fates[2] and fates[3]


def test_refilling_stops_at_its_cap_and_says_why(open_loop, caplog):
    result = step(open_loop(select=[{"use": "mixed_outcomes", "refill_attempts": 2}]))  # A random model always fails.
    episodes = [episode.id for group in result.groups for episode in group.episodes]
    assert len(set(episodes)) == len(episodes) == 3 * 2 * 4
    assert result.metrics["tokens/not_selected"] == result.metrics["tokens/sampled"]
    assert "0 of 2 groups" in caplog.text and "refill_attempts is 2" in caplog.text


def test_a_reward_that_scores_nothing_stops_the_run(open_loop):
    with pytest.raises(UpturnError, match=r"8 of 8 episodes have no score.*rl\.rewards\.judge"):
        step(open_loop(rewards={"judge": {"use": "signal", "name": "absent"}}))


def test_the_state_of_another_optimizer_or_part_is_refused(open_loop, tmp_path):
    step(loop := open_loop())
    loop.save(tmp_path / "after")
    with pytest.raises(InputError, match=r"state of muon, but rl\.optimizer is adamw"):
        step(open_loop("after", optimizer="adamw"))
    with pytest.raises(InputError, match=r"state of Remembering, but rl\.curriculum is WeakTags"):
        open_loop("after", curriculum={"use": "weak_tags"})
