"""For estimators that work token by token. Observations are not among the tokens, so they cause no discounting."""

from collections.abc import Sequence
from itertools import islice

from upturn.records import Episode
from upturn.scores import ScoredGroup


def token_rewards(group: ScoredGroup) -> list[list[float]]:
    """[episode][token] A turn's reward is on its last token. The column `token_rewards`, if there is one, is added."""
    extra, rows = group.columns.get("token_rewards"), []
    for episode, rewards in zip(group.episodes, group.turn_rewards(), strict=True):
        row: list[float] = []
        for turn, reward in zip(episode.turns, rewards, strict=True):
            row += extra[turn.id] if extra else [0.0] * len(turn.sampled_ids)
            row[-1] += reward
        rows.append(row)
    return rows


def cut_into_turns(values: Sequence[float], episode: Episode) -> list[tuple[float, ...]]:
    left = iter(values)
    return [tuple(islice(left, len(turn.sampled_ids))) for turn in episode.turns]
