"""Scored groups from lists of numbers, for the parts that are pure arithmetic."""

from dataclasses import replace

import pytest

from tests.doubles import TASK, episode_of, turn_of
from upturn.credit import Advantages, per_token
from upturn.scores import ScoredGroup


def episode_with(name, turns=1, *, sizes=None, states=None, signals=None, success=True, **fields):
    made = [
        replace(
            turn_of(f"{name}/{t}", [1], [2] * (sizes[t] if sizes else 1)),
            state_key=states[t] if states else f"{name}/{t}",
            signals=signals[t] if signals else {},
        )
        for t in range(turns)
    ]
    return replace(episode_of(name, made, success), **fields)


def group_of(rewards, *, task=TASK, prefix="", columns=None, **each):
    """A reward is a number for an episode of one turn, or a list with one for each turn.

    The other arguments have an entry for each episode. A column is [episode][turn], with a number or a list of them.
    """
    rows = [list(row) if isinstance(row, list) else [row] for row in rewards]
    each = {"success": [sum(row) > 0 for row in rows]} | each
    episodes = [
        episode_with(f"{prefix}{n}", len(row), **{key: values[n] for key, values in each.items()})
        for n, row in enumerate(rows)
    ]
    parts = {episode.id: {"turns": tuple(row)} for episode, row in zip(episodes, rows, strict=True)}
    group = ScoredGroup(task, tuple(episodes), tuple(float(sum(row)) for row in rows), parts)
    for name, column in (columns or {}).items():
        pairs = (pair for e, row in zip(episodes, column, strict=True) for pair in zip(e.turns, row, strict=True))
        group = group.with_column(name, {t.id: tuple(v) if isinstance(v, list) else (v,) for t, v in pairs})
    return group


def credited_as(advantages, **options):
    """With rewards that equal the advantages."""
    group = group_of(advantages, **options)
    return Advantages.per_turn(group, group.turn_rewards())


def task_named(name, **fields):
    return replace(TASK, question=name, id=name, family=name, **fields)


def by_token(credited, track=None):
    """All episodes' tokens, one after the other."""
    rows = credited.by_episode if track is None else track
    return [v for e in credited.episodes for own in map(per_token, rows[e.id], e.turns) for v in own]


def near(*rows):
    return pytest.approx([value for row in rows for value in row], abs=1e-4)
