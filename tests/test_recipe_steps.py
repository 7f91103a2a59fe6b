"""Every built-in recipe, on the environment that it names and under the `smoke` preset."""

import json
import math
from contextlib import closing, suppress
from functools import partial
from itertools import combinations
from statistics import fmean

import pytest
import torch

from tests.bench import STEPS, Bench, files_of, with_episode
from tests.clumsy import clumsily, shifted, step
from tests.test_docs import example
from upturn.credit import credited_episodes
from upturn.errors import InputError, UpturnError
from upturn.models import ChatModel
from upturn.parts import Part
from upturn.recipes import SLOTS, environment_of, recipe_names, recipe_of
from upturn.recipes.files import FOLDER
from upturn.rewards import score
from upturn.rollout.demonstrations import Classroom
from upturn.store.credit import read_scores, write_scores
from upturn.store.steps import write_step
from upturn.store.tables import read_groups, write_groups
from upturn.store.yaml import read_yaml
from upturn.training.critics.preferences import Preferences

OWN = {
    # Their new replies come from the random model, and never stop.
    **{name: {"episode.max_reply_tokens": 40} for name in ("archer", "offline_values")},
    "ghd": {"rl.annotate.teacher.corrections_only": False, "env.pixels": 128},  # A random teacher is never right.
    "awares": {"env.plain_share": 0.01},  # So that the three tasks need a zoom.
    "checker_reward": {"rl.roles.checker.use": "frozen"},  # A random model never says RIGHT.
    "murphy": {"env.teacher_slips": 1.0},
    # Only for speed: the stand-in's longest reply fills the limit.
    **{
        name: {"episode.max_reply_tokens": 130, "env.size": 64}
        for name in ("draw_and_refine", "ir4rl", "medsam_agent", "part_sketch", "rlrf_rendering", "rrvf")
    },
    # Each episode costs a browser context.
    **{name: {"rl.group_size": 2, "rl.tasks_per_step": 2} for name in ("opagent", "webagent_r1")},
    "trloo": {"model.precision": "bf16"},  # In fp32 there is no gap.
    "supo": {"rl.agent.share": 0.001},
    "distill": {"rl.loss.policy.weight": 1.0},  # Its stand-in teacher is the policy as it starts.
    "chatshopbuddy": {"rl.group_size": 8},  # It keeps half, and the z-scores of two are the same for any rewards.
    "wirl": {"rl.credit.unclosed": "train"},  # The stand-in's programs are all as good, so its closed windows tie.
    "gril": {"episode.max_turns": 8, "env.wrappers": [{"use": "premise", "share": 1.0}]},
    **{name: {"episode.max_turns": 8} for name in ("dart", "swe_together", "sliding_window")},  # Room for detours.
    **{name: {"env.spare_moves": 4} for name in ("scaling_inter", "tti")},
    # Small screenshots save time.
    **{name: {"env.pixels": 128} for name in ("arpo", "craft_gui", "entropulse", "gtr_turbo", "mobilerl", "stepo")},
    **{name: {"env.pixels": 128} for name in ("btl_ui", "gui_r1", "mobile_r1", "se_gui", "ui_tars_2")},
    **{name: {"env.pixels": 128, "rl.group_size": 2} for name in ("cuactspot", "dynamic_ui")},
    "gui_g1": {"env.pixels": 128, "env.seed": 1},  # So that the three targets differ in size.
    "guided_gui": {"env.pixels": 128, "rl.group_size": 2, "rl.tasks_per_step": 1, "rl.agent.candidates": 2},
}


# These three reward likeness to the teacher, which tests/rollout/test_recorded.py checks.
@pytest.mark.parametrize("name", sorted(set(recipe_names()) - {"ui_s1", "ghd", "single_then_multi"}))
def test_its_teacher_fits_the_turns_and_earns_more_than_a_random_policy(name, bench):
    settings = bench.settings(name, **{"rl.tasks_per_step": 1, "rl.group_size": 2})
    loop = bench.loop(with_episode(settings, max_reply_tokens=4))
    renderer, roomy = loop.policy.renderer("tags"), with_episode(settings, max_reply_tokens=9999).episode
    environment, assets = environment_of(settings), loop.runner.assets
    taught, _ = Classroom(environment, assets, loop.tasks, renderer, loop.recipe.agent, roomy).demonstrate(2)
    with closing(loop.runner.environment):
        metrics = step(loop).metrics
        teachers = [score.reward for score in loop.score(taught).values()]
    assert metrics["tokens/unscored"] == 0 and all(map(math.isfinite, [*metrics.values(), *teachers]))
    is_judged = any(isinstance(m, ChatModel) for _, part in loop.recipe.parts() for m in part.members())
    assert is_judged or min(teachers) > metrics["reward"]  # This judge has random weights.


@pytest.mark.parametrize("name", sorted(set(recipe_names()) - {"grpo"}))
def test_it_trains_and_every_slot_that_it_fills_acts(name, bench, tmp_path):
    """Each slot in turn is given back to the recipe that this one extends, and the steps must then differ."""
    written, settings = read_yaml(FOLDER / f"{name}.yaml"), bench.settings(name, **(changes := OWN.get(name, {})))

    def without(*keys):
        (path := tmp_path / "other.yaml").write_text(json.dumps({k: v for k, v in written.items() if k not in keys}))
        return str(path)

    if not (slots := [slot for slot in ("phases", *SLOTS) if slot in written]):  # Its mechanism is its environment.
        plain = bench.settings(without("env", "env_options", "wrappers"))
        assert environment_of(plain).fingerprint(of_tasks=False) != environment_of(settings).fingerprint(of_tasks=False)
        assert next(bench.run(plain))[0] != next(bench.run(settings))[0]
        return
    run = partial(bench.run, thinks=name == "kevin")
    own = list(run(settings))
    for *_, metrics in own:
        fates = sum(metrics[f"tokens/{fate}"] for fate in ("trained", "no_advantage", "unscored", "not_selected"))
        assert fates == sum(metrics[f"tokens/{source}"] for source in ("sampled", "reused", "replayed"))
    assert any(metrics.get("grad_norm") for *_, metrics in own) == recipe_of(settings).update.trains

    def taken_back(slot):
        """With as few other slots as it takes for the rest to fit."""
        for more in (more for count in range(len(slots)) for more in combinations(slots, count)):
            with suppress(InputError):
                gone = tuple(f"rl.{key}." for key in (slot, *more))
                kept = {key: value for key, value in changes.items() if not f"{key}.".startswith(gone)}
                return bench.settings(without(slot, *more), **kept)
        raise AssertionError(slot)

    for slot in (slot for slot in slots if slot != "demonstrations"):  # That acts in the cold start.
        pairs = zip(own, run(taken_back(slot)), strict=True)
        if (name, slot) == ("rlhi", "rewards"):  # Nothing else can score its episodes.
            with pytest.raises(UpturnError, match="no score"):
                next(pairs)
        else:
            assert any(a[0] != b[0] or a[1] != pytest.approx(b[1], rel=1e-5, abs=1e-7) for a, b in pairs), slot


def test_the_manuals_estimator_trains_from_outside_the_package(bench, tmp_path, monkeypatch):
    for name in ("median.py", "median.yaml"):
        (tmp_path / name).write_text(example("recipes.md", f"# {name}"))
    monkeypatch.syspath_prepend(tmp_path)
    own, plain = (next(bench.run(bench.settings(name))) for name in (str(tmp_path / "median.yaml"), "grpo"))
    assert own[0] == plain[0] and own[1] != plain[1] and own[2]["grad_norm"] > 0


@pytest.mark.parametrize(
    ("page", "name", "changes"),
    [
        ("exploring.md", "last_turn.py", {"rl.explorer.use": "last_turn:LastTurn"}),
        ("agents.md", "drafting.py", {"rl.agent.use": "drafting:Drafting", "rl.roles.drafter.use": "own"}),
        ("agents.md", "team.yaml", {}),
        ("phases.md", "staged.yaml", {}),
    ],
)
def test_the_manuals_other_examples_train(bench, tmp_path, monkeypatch, page, name, changes):
    (path := tmp_path / name).write_text(example(page, f"# {name}"))
    monkeypatch.syspath_prepend(tmp_path)
    own, plain = (
        list(bench.run(settings))
        for settings in (bench.settings("grpo" if changes else str(path), **changes), bench.settings("grpo"))
    )
    assert [step[0] for step in own] != [step[0] for step in plain] and any(step[2].get("grad_norm") for step in own)


@pytest.mark.parametrize("name", ["ppo", "turn_ppo", "hiper", "odysseus", "sweet_rl", "archer"])
def test_a_critic_learns_while_the_policy_stays_as_it_is(name, bench):
    loop = clumsily(bench.loop(bench.settings(name, **{"rl.update.idle_steps": 99}, **OWN.get(name, {}))))
    groups, before = loop.collect(), loop.policy.copy_of_weights()
    first, *_, last = (step(loop, groups).metrics for _ in range(8))
    if "critic/explained_variance" in last:  # The loss of such a critic is that of noisy mini-batches.
        assert first["critic/explained_variance"] == pytest.approx(0) and last["critic/explained_variance"] > 0.2
    else:
        assert last["critic/loss"] < 0.9 * first["critic/loss"]
    assert all(torch.equal(weight, before[key]) for key, weight in loop.policy.weights().items())


def test_rounding_in_bf16_is_not_clipped(bench):
    changes = {"model.precision": "bf16", "rl.update.mini_batches": 1, "rl.rewards.even.use": "tests.own_parts:Even"}
    loop = bench.loop(bench.settings("gspo", **changes, **{"episode.max_reply_tokens": 12}))
    metrics = step(loop, shifted(loop.collect(), 0.05)).metrics  # Far more than GSPO's bounds allow.
    assert metrics["sampler_gap"] == pytest.approx(0.05, abs=0.01) and metrics["clip_share"] == 0


@pytest.mark.parametrize(("precision", "planted"), [("fp32", 0.0), ("bf16", 0.05)])
def test_the_gaps_that_turns_are_judged_by_are_those_that_the_trainer_meets(bench, precision, planted):
    changes = {"rl.annotate.g.use": "sampler_gaps", "rl.select": [{"use": "small_gap", "tolerance": 9.0}]}
    changes |= {"model.precision": precision, "rl.loss.kl.weight": 0.1, "episode.max_reply_tokens": 12}
    loop = bench.loop(bench.settings("grpo", **changes))
    taken = step(loop, shifted(loop.collect(), planted))
    gaps = [gap for own in taken.advantages for row in own.group.columns["sampler_gaps"].values() for gap in row]
    assert fmean(gaps) == pytest.approx(planted, rel=0.2)
    assert fmean(map(abs, gaps)) == pytest.approx(taken.metrics["sampler_gap"], rel=0.01, abs=1e-5)


def test_an_episode_is_replayed_as_it_was_trained_on(bench):
    loop = clumsily(bench.loop(bench.settings("stepo", **{"rl.replay.use": "best"})))
    first, second = ({e.episode.id: e.advantages for e in credited_episodes(step(loop).advantages)} for _ in range(2))
    assert (again := first.keys() & second.keys()) and all(first[name] == second[name] for name in again)


def test_a_replayed_success_gains_belief_only_once(bench):
    loop = clumsily(
        bench.loop(bench.settings("grpo", **{"rl.replay.use": "successes", "rl.annotate.b.use": "belief_gain"}))
    )
    taken = [step(loop) for _ in range(2)][-1]
    assert taken.metrics["tokens/replayed"]
    for group in (credited.group for credited in taken.advantages):
        assert group.rewards == pytest.approx([sum(row) for row in group.turn_rewards()])


def test_a_replayed_success_does_not_raise_a_running_baseline_again(bench, monkeypatch):
    changes = {"rl.replay.use": "successes", "rl.credit.use": "running_baseline"}
    loop, seen = clumsily(bench.loop(bench.settings("grpo", **changes))), []
    step(loop)
    monkeypatch.setattr(type(loop.recipe.credit), "observe", lambda _, groups: seen.extend(groups))
    taken = step(loop)
    assert taken.metrics["tokens/replayed"] and seen
    assert {episode.id for group in seen for episode in group.episodes} <= set(taken.scores)


def test_a_critic_that_sees_the_reference_still_sees_the_tools(model_folder, tmp_path):
    native = Bench(model_folder("llama", "qwen2_5", max_position_embeddings=60_000), tmp_path)
    loop = native.loop(native.settings("sweet_rl", **{"model.actions": "native", "episode.max_reply_tokens": 2}))
    (group, *_), decode = loop.collect(), loop.runner.renderer.decode
    seen = decode(Preferences(loop.context, None, 999)._informed(group.task, group.episodes[0])[0].prompt_ids)
    assert "# Tools" in seen and group.task.reference in seen and group.task.question in seen


STATEFUL = {
    "ppo": {},
    "hiper": {},
    "odysseus": {"env.pixels": 128},
    "archer": {"rl.update.idle_steps": 1, "rl.update.critic_steps": 2, "rl.update.batch": 3},
    "sweet_rl": {},
    "epo": {"rl.loss.band.high": 1.0},
    "arpo": {"rl.curriculum.tasks": 2, "env.pixels": 128},
    "dart": {"env.pixels": 128},
    "rapo": {},
    "mobilerl": {"rl.curriculum.patience": 1, "env.pixels": 128},
    "tti": {"rl.horizon.every": 1},
    "self": {},
    "grpo_shaped": {},
    "agentrl": {"rl.explorer.every": 1},
    "at2po": {},
    "slea_rl": {"rl.library.similarity": 0.3},
    "skill0": {"rl.library.every": 2, "rl.library.probes": 1},
    "skill_sd": {},
    "spike": {"rl.update.use": "policy_gradient"},
    "evoemo": {"rl.update.use": "policy_gradient"},
    "gtr_turbo": {"rl.annotate.teacher.weights.every": 1, "env.pixels": 128},
    "entropulse": {"rl.loss.kl.weight": 0.1, "env.pixels": 128},
    "bfs_prover": {},
    "dpo": {},
    "spiral": {},
    "wirl": {"rl.credit.unclosed": "train"},
    "mars_sql": {},
    "mucode": {},
    "diaggym": {},
    "rubric_judge": {"rl.tasks_per_step": 1, "rl.update.use": "policy_gradient"},
}


def test_the_recipes_above_hold_every_part_that_has_state(bench):
    def stateful(names):
        kinds = {
            type(m) for name in names for _, part in recipe_of(bench.settings(name)).parts() for m in part.members()
        }
        return {kind for kind in kinds if kind.state is not Part.state or kind.save is not Part.save}

    assert stateful(STATEFUL) == stateful(recipe_names())


@pytest.mark.parametrize("name", STATEFUL)
def test_stopping_after_every_step_gives_the_same_checkpoint(name, bench, tmp_path):
    """As in a round of one step, each of the three calls is made by another loop, and they meet through files."""
    settings, checkpoint = bench.settings(name, **STATEFUL[name], **{"episode.max_reply_tokens": 90}), None
    unbroken = clumsily(bench.loop(settings))
    for number in range(STEPS + 1):
        write_step(tmp_path / f"unbroken/{number}", step(unbroken))
        write_groups(tmp_path, clumsily(bench.loop(settings, checkpoint)).collect())
        write_scores(tmp_path, score(read_groups(tmp_path), unbroken.recipe.rewards))
        loop = clumsily(bench.loop(settings, checkpoint))
        write_step(tmp_path / f"broken/{number}", loop.update(read_groups(tmp_path), read_scores(tmp_path)))
        loop.save(checkpoint := tmp_path / f"after{number}")
    unbroken.save(tmp_path / "unbroken/end")
    bench.loop(settings, checkpoint).save(tmp_path / "broken/end")
    assert files_of(tmp_path / "broken") == files_of(tmp_path / "unbroken")
    start = bench.loop(settings).policy.weights()
    assert not all(torch.equal(weight, start[key]) for key, weight in unbroken.policy.weights().items())
