import pytest
import torch

from tests.clumsy import clumsily, step
from upturn.recipes.phases import Phase, Progress, reachable


def run(bench, phases, steps, recipe="grpo", **changes):
    loop = clumsily(bench.loop(bench.settings(recipe, **{"rl.phases": phases}, **changes)))
    return loop, [step(loop).metrics for _ in range(steps)]


def same(first, second):
    return all(torch.equal(first[name], second[name]) for name in first)


def test_phases_that_change_nothing_change_nothing(bench):
    cut, metrics = run(bench, [{"steps": 1}, {"steps": 1}], 3, "ppo", **{"rl.curriculum.use": "weak_tags"})
    whole, _ = run(bench, [], 3, "ppo", **{"rl.curriculum.use": "weak_tags"})
    assert [own["phase"] for own in metrics] == [1, 2, 1] and same(cut.policy.weights(), whole.policy.weights())


def test_what_a_phase_can_reset(bench):
    def after(*reset):
        return run(bench, [{"steps": 1}, {"reset": list(reset)}], 2, **{"rl.loss.kl.weight": 0.1})

    (plain, metrics), fresh = after(), after("optimizer")[0]
    assert metrics[1]["kl"] > 1e-5 > after("reference")[1][1]["kl"] and after("weights")[1][1]["kl"] < 1e-9
    assert not same(plain.policy.weights(), fresh.policy.weights())


def test_entropulse_clones_the_successes_of_the_phase_before_and_plays_nothing(bench):
    loop = clumsily(bench.loop(bench.settings("entropulse")))
    playing, cloning, again = (step(loop) for _ in range(3))
    won = {episode.id for group in playing.groups for episode in group.episodes if episode.outcome == "success"}
    assert cloning.groups == [] and {e.id for own in cloning.advantages for e in own.episodes} <= won
    assert cloning.metrics["tokens/trained"] == cloning.metrics["tokens/replayed"] > 0 and again.groups


@pytest.mark.parametrize(
    ("rewards", "entropies", "ends"),
    [([0, 1, 1, 1, 1, 1], [9, 9, 1, 1, 1, 1], 5), ([0, 1, 2, 3, 4], [9, 9, 1, 1, 1], None), ([1] * 5, [9] * 5, None)],
)
def test_a_phase_ends_when_the_reward_stalls_and_entropy_has_fallen(rewards, entropies, ends):
    phases, progress, over = [Phase.read({"until": {"window": 2}})], Progress(), []
    for reward, entropy in zip(rewards, entropies, strict=True):
        progress.observe({"reward": reward, "entropy": entropy})
        over.append(progress.is_over(phases))
    assert (over.index(True) + 1 if any(over) else None) == ends


def test_which_phases_a_run_may_reach():
    phases = [Phase(steps=3), Phase.read({"steps": 9, "until": {"window": 1}}), Phase(steps=1)]
    assert [reachable(phases, steps) for steps in (3, 4, 5, 6, 7)] == [(1, 0), (2, 1), (2, 1), (3, 2), (3, 3)]
    assert reachable([Phase()], 99) == (1, 0)
