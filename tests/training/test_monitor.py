"""Real steps of a tiny model, with the figures that the monitor sees replaced by scripted ones."""

from dataclasses import replace

import pytest
import torch

from tests.doubles import episode_of
from upturn.engines.policy import Policy
from upturn.envs import build_environment
from upturn.loop import Loop
from upturn.records import Group
from upturn.rollout.runner import Runner
from upturn.settings import Settings
from upturn.store.course import Course, chosen_policy, describe_training
from upturn.tasks import is_reserved
from upturn.training.checkpoints import save_checkpoint
from upturn.training.monitor import Monitor

ENV = {"name": "sql", "databases": 4, "queries": 160, "split_by": "query", "validation_share": 0.45}
RL = {"tasks_per_step": 1, "group_size": 3, "rewards": {"even": {"use": "tests.own_parts:Even"}}}


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    assets = tmp_path_factory.mktemp("assets")
    return build_environment(ENV).tasks(assets), assets


@pytest.fixture
def train(world, model_folder, tmp_path):
    tasks, assets = world

    def run(steps, figures=lambda step: {}, *, every=None, name="run", spoil=None, **sections):
        """Returns the last checkpoint and the weights of every version. It reloads after `every` steps."""
        model = {"name": str(model_folder("llama")), "precision": "fp32", "lora_rank": 2}
        settings = Settings.read({"env": ENV, "model": model, "episode": {"max_reply_tokens": 4}, "rl": RL, **sections})
        save_checkpoint(checkpoint := tmp_path / name / "0", Policy(settings.model))
        weights = {}
        for first in range(0, steps, every or steps):
            loop = Loop(settings, tasks.split("train"), assets, checkpoint)
            monitor = Monitor(loop, tasks.split("validation"), checkpoint, tmp_path / name / f"work{first}")

            def take(loop=loop):
                if spoil:
                    spoil(loop)
                step = loop.update(groups := loop.collect(), loop.score(groups))
                return replace(step, metrics=step.metrics | figures(loop.step))

            weights.setdefault(loop.step, loop.policy.copy_of_weights())
            while loop.step < first + (every or steps) and not monitor.stopped and monitor.step(take):
                weights[loop.step] = loop.policy.copy_of_weights()
            monitor.save(checkpoint := tmp_path / name / str(first + 1))
        chosen = Policy(settings.model, chosen_policy(checkpoint))
        assert all(torch.equal(w.cpu(), weights[chosen.version][key]) for key, w in chosen.weights().items())
        return checkpoint

    return run


@pytest.fixture
def validating(monkeypatch):
    """Validation succeeds on the share of its tasks that the map gives for the step."""
    played, collect = [], Runner.collect

    def script(shares):
        def scripted(self, tasks, *, step, **options):
            if step != "validation":
                return collect(self, tasks, step=step, **options)
            played.extend(tasks)
            solved = shares[self.sampler.policy.version] * len(tasks)
            return [Group(task, (episode_of("e", success=place < solved),)) for place, task in enumerate(tasks)]

        monkeypatch.setattr(Runner, "collect", scripted)
        return played

    return script


def ending(checkpoint):
    found = describe_training(checkpoint)
    return found["steps"], found["policy_step"], found["stopped"], [f["check"] for f in found["findings"]]


def collapsing(step):
    return {"entropy": 1.0 if step <= 4 else 0.01}


@pytest.mark.parametrize("every", [None, 1, 3])
def test_a_collapse_stops_and_keeps_the_last_good_policy_wherever_rounds_end(train, every):
    checkpoint = train(9, collapsing, every=every, health={"window": 2, "entropy_collapse": "stop"})
    assert ending(checkpoint) == (6, 3, "entropy_collapse", ["entropy_collapse"])


@pytest.mark.parametrize(("action", "findings"), [("warn", ["entropy_collapse"]), ("ignore", [])])
def test_a_warning_is_given_once_and_changes_nothing(train, caplog, action, findings):
    assert ending(train(8, collapsing, health={"window": 2, "entropy_collapse": action})) == (8, 8, None, findings)
    assert caplog.text.count("lower rl.learning_rate") == len(findings)


@pytest.mark.parametrize("every", [None, 1])
def test_a_budget_of_tokens_lowers_the_rate_and_ends_training_wherever_rounds_end(
    train, validating, monkeypatch, every
):
    steps, update = [], Loop.update
    monkeypatch.setattr(Loop, "update", lambda *given: steps.append(update(*given)) or steps[-1])
    validating({0: 0.2, 3: 0.6})
    checkpoint = train(9, every=every, rl=RL | {"sampled_tokens": 30, "learning_rate": 1e-3}, validation={"every": 50})
    assert [step.metrics["tokens/sampled"] for step in steps] == [12] * 3
    assert [step.metrics["learning_rate"] for step in steps] == pytest.approx([1e-3, 0.64e-3, 0.28e-3])
    assert ending(checkpoint) == (3, 3, "sampled_tokens", [])


@pytest.mark.parametrize("where", ["weights", "gradient"])
def test_numbers_that_are_not_finite_stop_training(train, where):
    def spoil(loop):
        if loop.step == 3:
            weight = next(iter(loop.policy.weights().values()))
            weight.data.fill_(float("inf")) if where == "weights" else weight.register_hook(lambda g: g / 0)

    assert ending(train(6, spoil=spoil, health={"window": 2})) == (3, 1, "non_finite", ["non_finite"])


@pytest.mark.parametrize("every", [None, 1])
@pytest.mark.parametrize(("keep", "chosen"), [("best", 2), ("last", 6)])
def test_early_stopping_and_the_best_checkpoint(train, validating, keep, chosen, every):
    played = validating({0: 0.2, 2: 0.6, 4: 0.5, 6: 0.55})
    checkpoint = train(
        10, lambda step: {"reward": 0.0}, every=every, validation={"every": 2, "patience": 2, "keep": keep}
    )
    assert ending(checkpoint) == (6, chosen, "patience", ["patience"])
    assert [entry["step"] for entry in Course.read(checkpoint).validations] == [0, 2, 4, 6]
    assert played and all(task.split == "validation" and not is_reserved(task) for task in played)


@pytest.mark.parametrize(
    ("slope", "fallen", "expected"),
    [(1, 0.1, (4, 2, "overfitting", ["overfitting"])), (-1, 0.1, (4, 4, None, [])), (1, 0.88, (4, 4, None, []))],
)
def test_reward_rising_while_validation_clearly_falls(train, validating, slope, fallen, expected):
    validating({0: 0.5, 2: 0.9, 4: fallen})
    sections = {"validation": {"every": 2, "keep": "last"}, "health": {"window": 2, "overfitting": "stop"}}
    assert ending(train(4, lambda step: {"reward": slope * step}, **sections)) == expected


def test_real_validation_leaves_the_training_alone(train):
    plain, validated = train(2), train(2, name="validated", validation={"every": 1, "tasks": 2})
    assert len(Course.read(validated).validations) == 3
    assert len({(run / "policy/adapter_model.safetensors").read_bytes() for run in (plain, validated)}) == 1
