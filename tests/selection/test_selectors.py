from dataclasses import replace

from tests.groups import credited_as, group_of, task_named
from upturn.records import Stop
from upturn.selection.selectors.contrasting import Contrasting
from upturn.selection.selectors.few_negatives import FewNegatives
from upturn.selection.selectors.min_advantage import MinAdvantage
from upturn.selection.selectors.reward_spread import RewardSpread
from upturn.selection.selectors.small_gap import SmallGap
from upturn.selection.selectors.solve_rate import SolveRate
from upturn.selection.selectors.uncut import Uncut


def groups_of(**rewards):
    return [credited_as(values, task=task_named(name), prefix=name) for name, values in rewards.items()]


def tasks_kept(selector, groups):
    return "".join(credited.group.task.id for credited in selector(groups))


def episodes_kept(selector, groups):
    return [episode.id for credited in selector(groups) for episode in credited.episodes]


def test_the_widest_groups_stay_and_never_none():
    groups = groups_of(a=[1, 1], b=[0, 1], c=[0, 5], d=[0, 0], e=[9])
    assert [tasks_kept(RewardSpread(keep=keep), groups) for keep in (0.01, 0.5, 0.75)] == ["c", "cb", "cba"]
    assert tasks_kept(RewardSpread(keep=1.0, above=0.0), groups) == "cb"
    assert tasks_kept(RewardSpread(keep=0.75), groups[::-1]) == "cba" and RewardSpread()([]) == []


def test_a_band_of_solve_rates():
    assert tasks_kept(SolveRate(low=0.1), groups_of(a=[0, 0], b=[1, 0], c=[1, 1])) == "b"


def test_small_advantages_go():
    assert episodes_kept(MinAdvantage(), groups_of(a=[0.009, -0.01, [0, 1]], b=[0, 0])) == ["a1", "a2"]


def test_the_worst_negatives_stay():
    assert episodes_kept(FewNegatives(), groups_of(a=[1, -1, -3], b=[-2, -0.5])) == ["a0", "a2", "b0"]


def test_what_is_dropped_before_credit_leaves_the_baseline():
    assert Contrasting().before_credit(group_of([3, 0, 5, 1, 4, 2])).rewards == (3, 0, 5)
    assert Uncut().before_credit(group_of([1, 2, 3], stop=[Stop.DONE, Stop.TOKEN_LIMIT, Stop.TURN_LIMIT])).rewards == (
        1,
        3,
    )


def test_turns_on_which_sampler_and_trainer_disagree_are_left_out():
    (own,) = groups_of(a=[0, 1, 2, 3])
    gaps = [(0.0009, 0.0009), (-0.002, -0.002), (0.5, -0.5), (9.3, -9.3)]  # exp(-9.3) is under 1e-4.
    column = {turn.id: row for episode, row in zip(own.episodes, gaps, strict=True) for turn in episode.turns}
    own = replace(own, group=own.group.with_column("sampler_gaps", column), tracks={"other": own.by_episode})
    (kept,) = SmallGap(tolerance=0.001)([own])
    assert [None not in row for row in kept.by_episode.values()] == [True, False, True, False]
    assert kept.tracks["other"] == kept.by_episode and SmallGap(least_ratio=1e-5)([own]) == [own]
