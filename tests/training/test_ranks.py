"""Real processes under torchrun, over gloo. Starting them takes seconds, so each test asks several things of them."""

from contextlib import closing
from dataclasses import replace
from functools import partial

import psutil
import pytest
import torch

from tests.clumsy import clumsily, step
from tests.doubles import relative_error, runner_for, sample_groups, with_advantages
from tests.tiny_vision import SLIDES_TASK, Slides, chatty
from upturn.engines.local import LocalSampler
from upturn.errors import Gone, InputError
from upturn.settings import RlSettings, SftSettings, TrainerSettings
from upturn.training import sft
from upturn.training.checkpoints import load_optimizer, save_optimizer
from upturn.training.logprobs import logprobs_by_turn, passes_of
from upturn.training.losses.clipped import Clipped
from upturn.training.losses.entropy import Entropy
from upturn.training.losses.kl import Kl
from upturn.training.ranks import Ranks
from upturn.training.ranks.torchrun import TorchrunCrew
from upturn.training.trainer import Trainer

FULL = {"model.tuning": "full", "sft.optimizer": "adamw", "rl.optimizer": "adamw", "rl.learning_rate": 2e-5}


def on_ranks(policy, strategy, count=2):
    policy.ranks = Ranks(policy, TrainerSettings(ranks=count, strategy=strategy), TorchrunCrew)
    return policy.ranks


def trainer_for(policy):
    terms = {"policy": Clipped(reduce="token"), "kl": Kl(weight=0.1), "entropy": Entropy(weight=0.01)}
    reference = {name: weight * 0.9 for name, weight in policy.copy_of_weights().items()}
    return Trainer(policy, terms, RlSettings(optimizer="adamw", learning_rate=1e-3, max_grad_norm=0.1), reference)


def gradient(policy, episodes):
    trainer = trainer_for(policy)
    trainer.accumulate(episodes)
    found = {name: weight.grad for name, weight in policy.weights().items()}
    if policy.ranks and policy.ranks.keep_gradient:
        found = dict(policy.ranks.gather("take_gradient", policy.weights()))
    policy.module.zero_grad()
    return flat(found)


def flat(tensors):
    return torch.cat([tensor.detach().flatten().cpu() for tensor in tensors.values()])


def uneven_episodes(policy):
    groups = [*sample_groups(policy, tasks=1, size=6, turns=4), *sample_groups(policy, tasks=3, size=2, turns=1)[1:]]
    return with_advantages(groups)


def test_ranks_that_have_other_images_give_the_gradient_of_one(seeing_policy, tmp_path, monkeypatch):
    """Under FSDP, where an encoder that only some ranks call would leave the others waiting."""
    monkeypatch.setenv("UPTURN_FEATURE_CACHE", str(tmp_path))  # As in a stage.
    alone, shared = (seeing_policy("qwen3_vl", pass_tokens=48) for _ in range(2))
    runner = runner_for(chatty(alone), LocalSampler(alone), environment=Slides(), max_turns=3)
    episodes = with_advantages(runner.collect([SLIDES_TASK], step=1, size=3, temperature=1.0))
    with on_ranks(shared, "fsdp"):
        assert relative_error(gradient(shared, episodes), gradient(alone, episodes)) < 1e-4


@pytest.mark.parametrize(
    ("strategy", "tuning", "architecture", "config"),
    [
        ("ddp", "lora", "llama", {}),
        ("ddp", "full", "gemma2", {}),  # Padded rows, and an output head that is tied to the embedding.
        ("fsdp", "lora", "qwen3", {"tie_word_embeddings": True}),
        ("fsdp", "full", "llama", {}),
    ],
)
def test_two_ranks_give_the_gradient_of_one(make_policy, record_property, strategy, tuning, architecture, config):
    alone, shared = (make_policy(architecture, config, tuning=tuning, lora_rank=1, pass_tokens=48) for _ in range(2))
    shared.network.checkpoint_activations()
    episodes = uneven_episodes(alone)
    with on_ranks(shared, strategy):
        sizes = [batch.ids.size for batch in passes_of(shared, [entry.episode.turns for entry in episodes])]
        assert len(sizes) > 2 and len(set(sizes)) > 1
        for some in (episodes, episodes[:1], episodes[:3], episodes):  # With one episode, a rank has nothing.
            error = relative_error(gradient(shared, some), gradient(alone, some))
            record_property("error", error)
            assert error < 1e-4
        turns = [entry.episode.turns for entry in episodes]
        found, expected = (logprobs_by_turn(policy, turns) for policy in (shared, alone))
        assert all(found[name] == pytest.approx(values, abs=1e-4) for name, values in expected.items())
        assert trainer_for(shared).step([])["tokens/trained"] == 0


@pytest.mark.parametrize(("strategy", "count"), [("fsdp", 2), ("ddp", 3)])
@pytest.mark.long
def test_a_sharded_optimizer_resumes_at_another_world_size(make_policy, tmp_path, strategy, count):
    alone, shared, resumed = (make_policy(tuning="full") for _ in range(3))
    episodes, start = uneven_episodes(alone), flat(alone.weights())
    one, again = trainer_for(alone), trainer_for(resumed)

    def take(trainer, some):
        trainer.policy.version = 0
        return trainer.step(some)["grad_norm"]

    def agree(policy):
        return relative_error(flat(policy.weights()) - start, flat(alone.weights()) - start) < 1e-3

    with on_ranks(shared, strategy, count):
        several = trainer_for(shared)
        for some in (episodes, episodes[2:]):
            assert take(several, some) == pytest.approx(take(one, some), rel=1e-4)
        assert agree(shared)
        save_optimizer(tmp_path / "many.safetensors", shared.weights(), several.optimizers[""])
        assert len(list(tmp_path.glob("many.*.safetensors"))) == count

        resumed.module.load_state_dict(shared.module.state_dict())
        load_optimizer(tmp_path / "many.safetensors", resumed.weights(), again.optimizers[""])
        take(again, episodes[:5]), take(one, episodes[:5])
        assert agree(resumed)

        shared.module.load_state_dict(alone.module.state_dict())  # And back, from one to several.
        shared.edits += 1
        save_optimizer(tmp_path / "one.safetensors", alone.weights(), one.optimizers[""])
        load_optimizer(tmp_path / "one.safetensors", shared.weights(), several.optimizers[""])
        take(several, episodes), take(one, episodes)
        assert agree(shared)
    (tmp_path / "many.1.safetensors").unlink()
    with pytest.raises(InputError, match=r"many\.1\.safetensors"):
        load_optimizer(tmp_path / "many.safetensors", resumed.weights(), again.optimizers[""])


@pytest.mark.parametrize(
    ("recipe", "changes"),
    [("ppo", FULL | {"trainer.strategy": "fsdp"}), ("turn_ppo", FULL), ("sdpo", {"trainer.strategy": "fsdp"})],
)
@pytest.mark.long
def test_a_loop_with_critics_or_teachers_saved_by_two_goes_on_with_one(model_folder, tmp_path, recipe, changes):
    from tests.bench import Bench

    bench = Bench(model_folder("llama", max_position_embeddings=60_000), tmp_path)
    changes = changes | {"episode.max_reply_tokens": 90, "rl.update.idle_steps": 0}
    single = bench.settings(recipe, **changes)
    one, two = (
        clumsily(bench.loop(own)) for own in (single, bench.settings(recipe, **changes, **{"trainer.ranks": 2}))
    )

    def same_step(other):
        groups = one.collect()
        expected, found = (step(loop, groups).metrics for loop in (one, other))
        keys = [key for key in expected if "loss" in key or key == "grad_norm"]
        assert expected["grad_norm"] and [found[k] for k in keys] == pytest.approx(
            [expected[k] for k in keys], rel=5e-3, abs=1e-5
        )

    with closing(one), closing(two):
        same_step(two), same_step(two)
        two.save(tmp_path / "saved")
        resumed = bench.loop(single, tmp_path / "saved")
        same_step(resumed), same_step(resumed)


@pytest.mark.parametrize("tuning", ["lora", "full"])
@pytest.mark.long
def test_the_cold_start_on_two_ranks_is_that_of_one_even_after_a_stop(make_policy, tmp_path, monkeypatch, tuning):
    alone, shared = (make_policy(tuning=tuning) for _ in range(2))
    groups, start = sample_groups(alone, tasks=3), flat(alone.weights())
    settings = SftSettings(batch=3, optimizer="adamw", learning_rate=1e-3, checkpoint_every=2)
    tune = partial(sft.fine_tune, demonstrations=groups, settings=settings, seed=0)
    expected = tune(alone, work=tmp_path / "one")
    with on_ranks(shared, "fsdp"):
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(sft._Watcher, "on_log", partial(_stop_at, 3))
            tune(shared, work=tmp_path / "two")
        shared.edits += 1
        found = tune(shared, work=tmp_path / "two")
    assert [entry["grad_norm"] for entry in found] == pytest.approx(
        [entry["grad_norm"] for entry in expected], rel=1e-3
    )
    assert relative_error(flat(shared.weights()) - start, flat(alone.weights()) - start) < 1e-2


def _stop_at(step, args, state, *_, **__):
    if state.global_step == step:
        raise ZeroDivisionError


@pytest.mark.long
def test_ranks_listen_on_loopback_alone_and_a_lost_one_costs_an_adapter_nothing(make_policy):
    policy, before = make_policy(), set(psutil.Process().children(recursive=True))
    episodes = uneven_episodes(policy)
    with on_ranks(policy, "ddp") as ranks:
        expected = gradient(policy, episodes)
        family = set(psutil.Process().children(recursive=True)) - before
        addresses = {own.laddr.ip for process in family for own in process.net_connections()}
        assert addresses and addresses <= {"127.0.0.1", "::1"}
        next(process for process in family if "-u" in process.cmdline()).kill()
        assert relative_error(gradient(policy, episodes), expected) < 1e-6
        ranks.keep_gradient = True
        next(own for own in set(psutil.Process().children(recursive=True)) - before if "-u" in own.cmdline()).kill()
        with pytest.raises(Gone, match="rank of the trainer"):
            gradient(policy, episodes)
    assert set(psutil.Process().children(recursive=True)) <= before


def test_checkpointed_activations_keep_less_and_change_no_gradient(make_policy):
    plain, frugal = (make_policy(config={"num_hidden_layers": 6}) for _ in range(2))
    frugal.network.checkpoint_activations()
    episodes = uneven_episodes(plain)

    def measured(policy):
        kept = []
        with torch.autograd.graph.saved_tensors_hooks(lambda own: kept.append(own.nbytes) or own, lambda own: own):
            return gradient(policy, episodes), sum(kept)

    (expected, much), (found, little) = measured(plain), measured(frugal)
    assert relative_error(found, expected) < 1e-6 and little < much / 2


def test_passes_are_balanced_by_tokens(make_policy):
    from upturn.training.packing import pack

    groups = sample_groups(make_policy(), tasks=12, size=4)
    episodes = [
        [replace(t, prompt_ids=(n, *t.prompt_ids)) for t in e.turns] for n, g in enumerate(groups) for e in g.episodes
    ]
    (whole,) = pack(episodes, 9999, tree=True)
    for ranks in (2, 3, 4):
        passes = pack(episodes, 9999, tree=True, ranks=ranks)
        assert sorted(n for batch in passes for n in batch.episodes) == list(range(48)) and len(passes) == ranks
        assert passes[0].ids.size < 1.2 * whole.ids.size / ranks
