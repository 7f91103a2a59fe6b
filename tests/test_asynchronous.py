"""Sampling beside the updates, with a tiny model that has learnt to call its tool."""

import asyncio
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
import torch

from tests.doubles import nudge, plain_logprobs, relative_error, sample_groups, take_gradient, turn_of, with_advantages
from tests.fake_vllm import FakeVllm
from tests.own_parts import Choice, Words
from tests.project.helpers import wait_for
from tests.servers import serving
from upturn.engines.policy import Policy
from upturn.engines.sampler import Request, Sample
from upturn.engines.twin import TwinSampler
from upturn.errors import InputError, UpturnError
from upturn.loop import Loop
from upturn.project.scaffold import preset_settings
from upturn.recipes import read_recipe, recipe_names
from upturn.rollout.ahead import Ticket
from upturn.rollout.explorers.independent import Independent
from upturn.settings import RlSettings
from upturn.store.ahead import read_ahead
from upturn.store.steps import write_step
from upturn.store.tables import write_groups
from upturn.training.checkpoints import save_checkpoint
from upturn.training.losses.clipped import Clipped
from upturn.training.monitor import Monitor
from upturn.training.replaying import Replay
from upturn.training.trainer import Trainer

HELD: dict[str, threading.Event] = {}  # By the task's id: its verdicts wait for the event.
FULL = {"model.tuning": "full", "sft.optimizer": "adamw", "rl.optimizer": "adamw", "rl.learning_rate": 1e-3}


class Patient(Choice):
    async def verdict(self):
        while self.task.id in HELD and not HELD[self.task.id].is_set():
            await asyncio.sleep(0.005)
        return await super().verdict()


class Slowish(Words):
    def start(self, task, assets):
        return Patient(task)


class Peeking(Independent):
    async def __call__(self, exploration):
        return exploration.context.policy.network


@pytest.fixture
def make(model_folder, tmp_path, request):
    tasks = Words().tasks(Path()).split("train")[:40]
    request.addfinalizer(HELD.clear)

    def make(changes=None, checkpoint=None, kind=Loop):
        own = {"model.name": str(model_folder("llama")), "model.precision": "fp32", "model.lora_rank": 2}
        own |= {"env.name": f"{__name__}:Slowish", "episode.max_reply_tokens": 8, "rl.recipe": "grpo"}
        own |= {"rl.staleness": 2, "rl.tasks_per_step": 3, "rl.group_size": 3, "rl.learning_rate": 0.02}
        own |= {"rl.rewards.even.use": "tests.own_parts:Even"}
        settings = preset_settings("smoke", own | (changes or {}))
        if not (start := tmp_path / "start").exists():
            save_checkpoint(start, Policy(settings.model))
        request.addfinalizer((loop := kind(settings, tasks, Path(), checkpoint or start, start)).close)
        return loop

    return make


def step(loop):
    return loop.update(groups := loop.collect(), loop.score(groups))


def turns_of(taken):
    return [turn for group in taken.groups for episode in group.episodes for turn in episode.turns]


def require_true_versions(loop, steps=6):
    """Every turn has the log-probabilities of the version that it names, and that is within the bound."""
    versions, lags = [], set()
    for _ in range(steps):
        versions.append(loop.policy.copy_of_weights())
        for turn in turns_of(taken := step(loop)):
            lags.add(len(versions) - 1 - turn.policy_version)
            with torch.no_grad(), loop.policy.holding(versions[turn.policy_version]):
                assert turn.logprobs == pytest.approx(plain_logprobs(loop.policy.module, turn).tolist(), abs=1e-3)
        assert taken.metrics["grad_norm"] > 0 and taken.metrics["staleness/max"] <= 2
    assert 0 in lags and max(lags) in (1, 2)


@pytest.mark.parametrize("changes", [{}, FULL])
def test_each_turn_is_of_the_version_that_it_records(make, changes):
    require_true_versions(make(changes))


@pytest.mark.parametrize("changes", [{}, FULL])
def test_the_same_through_vllm(make, model_folder, changes):
    fake = FakeVllm(model_folder("llama"))
    with serving(fake) as url, closing(make(changes | {"sampler.name": "vllm", "sampler.url": url})) as loop:
        require_true_versions(loop, 4)
        assert len(fake.models) <= 3
    assert list(fake.models) == ["base"]


def test_a_reply_that_has_begun_keeps_its_weights(make_policy):
    sampler, prompt = TwinSampler(policy := make_policy(), 8), (5, 6, 7)
    before, begun, changed = policy.copy_of_weights(), threading.Event(), threading.Event()

    async def both():
        early = asyncio.ensure_future(
            sampler.sample(Request(prompt, 1, 20, 1.0, (), watch=lambda _: begun.set() or not changed.wait()))
        )
        await asyncio.to_thread(begun.wait)
        nudge(policy).version += 1
        with sampler.serving():
            changed.set()
        return await asyncio.gather(early, sampler.sample(Request(prompt, 1, 20, 1.0, ())))

    with sampler.serving():
        old, new = asyncio.run(both())
    assert (old.policy_version, new.policy_version) == (0, 1)

    for sample, weights in ((old, before), (new, policy.copy_of_weights())):
        with torch.no_grad(), policy.holding(weights):
            assert sample.logprobs == pytest.approx(
                plain_logprobs(policy.module, turn_of("", prompt, sample.ids)).tolist(), abs=1e-4
            )


def test_a_long_episode_carries_over_steps_and_a_checkpoint_and_is_not_sampled_again(make, tmp_path):
    loop = make()
    slow = loop._choose(0, 0)[0]
    HELD[slow.id] = threading.Event()
    early = [step(loop), step(loop)]
    assert slow not in [group.task for taken in early for group in taken.groups]
    wait_for(lambda: len(loop.ahead.tickets[0].replies) >= 3, 60)
    loop.save(tmp_path / "saved")
    loop.close()
    saved = read_ahead(tmp_path / "saved", 2)
    assert saved.tickets[0].task == slow and saved.tickets[0].groups is None

    resumed = make(checkpoint=tmp_path / "saved")
    threading.Timer(0.3, HELD[slow.id].set).start()  # Others are ready before it, but it is due.
    later = [step(resumed) for _ in range(3)]
    assert later[0].groups[0].task == slow and later[0].metrics["staleness/max"] == 2
    firsts = {episode.turns[0].sampled_ids for episode in later[0].groups[0].episodes}
    assert firsts <= {reply.ids for reply in saved.tickets[0].replies.values()}
    trained = [group.task.id for taken in early + later for group in taken.groups]
    chosen = [task.id for batch in range(resumed.ahead.batches) for task in resumed._choose(batch, 0)]
    assert sorted(trained + [ticket.task.id for ticket in resumed.ahead.tickets]) == sorted(chosen)


@pytest.mark.parametrize(
    "changes",
    [
        {"rl.recipe": "dapo", "rl.select": [{"use": "reward_spread", "refill_attempts": 2}]},
        {"rl.recipe": "turn_ppo", "rl.update.idle_steps": 0},
        {"rl.recipe": "tree_grpo", "rl.group_size": 4},
        {"rl.recipe": "slea_rl", "rl.explorer.use": "earlier_policies", "rl.explorer.every": 1},
        {"rl.phases": [{"steps": 2}, {"reset": ["weights", "optimizer"]}], "rl.replay.use": "recent"},
    ],
)
def test_the_stored_order_replays_to_the_same_weights(make, tmp_path, changes):
    changes = changes | {"env.wrappers": [{"use": "slow", "median": 0.01}]}
    loop, again = make(changes), make(changes, kind=Replay)
    for number in range(4):
        write_step(tmp_path / str(number), step(loop))
        again.again(tmp_path / str(number))
    start = loop.context.start_weights
    assert all(torch.equal(own, again.policy.weights()[name]) for name, own in loop.policy.weights().items())
    assert not all(torch.equal(own, start[name]) for name, own in loop.policy.weights().items())


def test_a_stale_turn_is_weighted_by_the_ratio_of_the_two_policies(make_policy):
    policy = make_policy()
    episodes = with_advantages(sample_groups(policy))
    nudge(policy, 0.03, seed=2).version += 2
    Trainer(policy, {"policy": Clipped(reduce="token")}, RlSettings(), importance_cap=1.5, staleness=2).accumulate(
        episodes
    )
    found, ratios = take_gradient(policy), []
    count = sum(entry.episode.sampled_tokens for entry in episodes)
    for entry in episodes:
        for turn, advantage in zip(entry.episode.turns, entry.advantages, strict=True):
            now = plain_logprobs(policy.module, turn)
            ratios += (ratio := (now.detach() - torch.tensor(turn.logprobs)).exp()).tolist()
            (-(ratio.clamp(max=1.5) * advantage * now).sum() / count).backward()
    assert min(ratios) < 0.8 and max(ratios) > 1.5 and relative_error(found, take_gradient(policy)) < 1e-4


def test_validation_meets_the_present_weights_while_training_episodes_go_on(make, tmp_path):
    loop = make({"validation.every": 1, "validation.tasks": 4})
    monitor = Monitor(loop, Words().tasks(Path()).split("validation"), tmp_path / "start", tmp_path)
    for _ in range(3):
        monitor.step(lambda: step(loop))
    (group,) = loop.runner.collect(loop.tasks[:1], step="x", size=1, temperature=0.0)
    assert len(monitor.course.validations) == 4 and group.episodes[0].turns[0].policy_version == 3


@pytest.mark.parametrize("name", [name for name in recipe_names() if read_recipe(name).staleness])
def test_each_asynchronous_recipe_runs_so(name, bench):
    changes = {"rl.staleness": None, "episode.max_reply_tokens": 4, "rl.tasks_per_step": 1, "rl.group_size": 2}
    with closing(bench.loop(bench.settings(name, **changes))) as loop:
        lags = [step(loop).metrics["staleness/max"] for _ in range(3)]
    assert loop.ahead.begun and max(lags) <= read_recipe(name).staleness


def test_what_cannot_run_beside_the_trainer_is_refused(make, bench):
    with pytest.raises(InputError, match=r"rl\.explorer runs the trainer's own model"):
        bench.settings("sight", **{"rl.staleness": 1})
    with pytest.raises(InputError, match=r"sampler\.sleep"):
        make({"sampler.name": "vllm", "sampler.sleep": True})
    with pytest.raises(InputError, match="policy's network"):
        step(make({"rl.explorer.use": f"{__name__}:Peeking"}))
    with pytest.raises(InputError, match=r"rl\.library learns only from episodes of its present state"):
        make({"rl.library.use": "evolved"})
    with pytest.raises(InputError, match=r"rl\.explorer learns only from episodes of its present state"):
        make({"rl.explorer.use": "continuing", "rl.explorer.after": "malformed"})


def test_tasks_that_an_outage_ended_ahead_of_the_trainer_are_played_again_after_a_resume(make, tmp_path, monkeypatch):
    async def down(self):
        raise ConnectionError("the server is down")

    def all_have_ended():
        return all(ticket.groups is not None for ticket in loop.ahead.begun)

    step(loop := make())
    wait_for(all_have_ended, 60)
    with monkeypatch.context() as patch:
        patch.setattr(Patient, "verdict", down)
        step(loop)
        wait_for(all_have_ended, 60)
    loop.save(tmp_path / "saved")
    failed = [ticket.task for ticket in loop.ahead.begun if ticket.groups[0].episodes[0].error]
    resumed = make(checkpoint=tmp_path / "saved")
    groups = [group for _ in range(3) for group in step(resumed).groups]
    assert failed and {task.id for task in failed} <= {group.task.id for group in groups}
    assert not any(episode.error for group in groups for episode in group.episodes)


def test_a_new_phase_takes_over_the_tasks_under_way_only_if_it_would_choose_alike(make, tmp_path):
    def trained_and_carried(phase):
        step(loop := make({"rl.phases": [{"steps": 1}, phase]}))
        waiting = {ticket.task.id for ticket in loop.ahead.tickets}
        loop.enter_due_phase()
        carried = waiting <= {ticket.task.id for ticket in loop.ahead.tickets}
        return {group.task.id for group in step(loop).groups}, carried

    write_groups(tmp_path / "stored", stored := make({"rl.staleness": 0}).collect())
    assert trained_and_carried({"reset": ["optimizer"]})[1]
    offline = {"explorer": {"use": "stored", "source": str(tmp_path / "stored")}}
    trained, carried = trained_and_carried(offline | {"loss": {"policy": {"use": "likelihood"}}})
    assert trained == {group.task.id for group in stored} and not carried


def test_a_saved_reply_that_is_no_longer_asked_for_does_not_count_as_stale(make):
    loop = make()
    unused = Sample((5,), (-1.0,), -9)
    loop.ahead.tickets += [Ticket(0, task, None, replies={"earlier": unused}) for task in loop.tasks[:6]]
    assert step(loop).metrics["staleness/max"] == 0


def test_an_environment_that_exits_in_a_task_of_its_own_fails_its_episodes_and_hangs_nothing(make, monkeypatch):
    async def leave():
        sys.exit(3)

    monkeypatch.setattr(Patient, "verdict", lambda self: asyncio.create_task(leave()))
    with pytest.raises(UpturnError, match="SystemExit: 3"):
        step(make())
