"""What holds for every built-in estimator, also after every built-in adjustment."""

from dataclasses import replace
from math import inf, isfinite, nan

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.doubles import TASK
from tests.groups import episode_with, group_of
from upturn.adjustments import Adjustment
from upturn.credit import Advantages, Credit, credited_episodes, per_token
from upturn.errors import UpturnError
from upturn.parts import build_part, builtin_names
from upturn.records import Group
from upturn.rewards import Reward, score
from upturn.scores import ScoredGroup

OPTIONS = {"dual_track": {"reward": "outcome", "ends_at": ["mark"]}, "windows": {"closed_by": "mark"}}
OPTIONS |= {"backed_up": {"closed_by": "mark", "keep": 0.5}, "stepwise": {"cut_by": "mark"}}
OPTIONS |= {"each_role": {"estimator": "turn_gae"}}
OPTIONS |= {"by_task_signal": {"signal": "mark"}}
SPECS = [
    *({"use": name, **OPTIONS.get(name, {})} for name in builtin_names(Credit)),
    {"use": "same_state", "pool": "episodes", "normalise": "mean"},
    {"use": "accumulated", "pool": "joint"},
    {"use": "redistributed", "turns": "discounted", "episode": "discounted"},
    {"use": "redistributed", "turns": "exponential"},
]
numbers = st.one_of(st.sampled_from([0.0, 1.0, 1e-9, -1e6]), st.floats(-9, 9))
turns = st.fixed_dictionaries(
    {
        "size": st.integers(1, 3),
        "state": st.sampled_from("abc"),
        "signals": st.dictionaries(st.sampled_from(["mark", "switch", "tool_error"]), st.just(1.0)),
        "reward": numbers,
        "value": numbers,
    }
)
scored = st.tuples(st.lists(turns, max_size=4), numbers)
unscored = st.tuples(st.lists(turns, min_size=1, max_size=2), st.sampled_from([None, nan, inf, -inf]))


class Given(Reward):
    values: dict

    def __call__(self, task, episode):
        return self.values[episode.id]


def advantages(credit, episodes, adjust=()):
    """`episodes` maps ids to the turns and the outcome. The result has each token's, on every track."""
    made = []
    for name, (own, outcome) in episodes.items():
        each = {key: [turn[key.removesuffix("s")] for turn in own] for key in ("sizes", "states")}
        episode = episode_with(name, len(own), signals=[t["signals"] for t in own], success=outcome == 1, **each)
        made.append(episode if own else replace(episode, turns=()))
    rewards = {
        "outcome": Given(values={name: outcome for name, (_, outcome) in episodes.items()}),
        "turns": Given(values={name: [turn["reward"] for turn in own] for name, (own, _) in episodes.items()}),
    }
    played = Group(TASK, tuple(made))
    group = ScoredGroup.of(played, score([played], rewards), {"outcome": 1.0, "turns": 0.5})
    every = {f"{name}/{t}": turn for name, (own, _) in episodes.items() for t, turn in enumerate(own)}
    for column in (
        "token_values",
        "token_entropies",
        "token_rewards",
        "turn_values",
        "segment_values",
        "decision_values",
        "turn_scores",
        "teacher_logprobs",
    ):
        values = {
            name: (t["value"],) * (t["size"] if column.startswith(("token", "teacher")) else 1)
            for name, t in every.items()
        }
        group = group.with_column(column, values)
    groups = [credit.assign(group)]
    for adjustment in adjust:
        groups = adjustment(groups)
    return {
        entry.episode.id: [
            value
            for row in (entry.advantages, *entry.tracks.values())
            for credit, turn in zip(row, entry.episode.turns, strict=True)
            for value in per_token(credit, turn)
        ]
        for entry in credited_episodes(groups)
    }


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: "-".join(map(str, spec.values())))
@given(
    st.lists(scored, max_size=5), st.lists(unscored, max_size=2), st.sampled_from(builtin_names(Adjustment)), st.data()
)
def test_results_are_finite_and_ignore_order_and_unscored_episodes(spec, known, unknown, adjustment, data):
    credit, episodes = build_part(Credit, spec, ""), {f"e{n}": episode for n, episode in enumerate(known)}
    mixed = dict(data.draw(st.permutations([*episodes.items(), *((f"u{n}", e) for n, e in enumerate(unknown))])))
    for adjust in ([], [build_part(Adjustment, {"use": adjustment, **OPTIONS.get(adjustment, {})}, "")]):
        found = advantages(credit, episodes, adjust)
        assert all(isfinite(value) for values in found.values() for value in values)
        assert advantages(credit, mixed, adjust) == found


@pytest.mark.parametrize(
    ("result", "message"),
    [(lambda group: [1.0], "returned a list"), (lambda group: Advantages.per_turn(group, [[1.0]]), "1 advantages for")],
)
def test_a_mistake_in_ones_own_estimator_is_named(result, message):
    class Own(Credit):
        def __call__(self, group):
            return result(group)

    with pytest.raises(UpturnError, match=message):
        Own().assign(group_of([[0, 1]]))
