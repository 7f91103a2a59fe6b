"""What is logged of a step's episodes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev

from upturn.credit import Advantages, Credited
from upturn.records import Group, Stop
from upturn.scores import Score, ScoredGroup


def describe(
    groups: Sequence[Group], scores: Mapping[str, Score], scored: Sequence[ScoredGroup], credited: Sequence[Advantages]
) -> dict[str, float]:
    episodes = [episode for group in groups for episode in group.episodes]
    columns: dict[str, list[float | None]] = {
        "success": [episode.verdict.success for episode in episodes if episode.verdict],
        "reward": [scores[episode.id].reward for episode in episodes],
        "reward_std": [pstdev(group.rewards) for group in scored if len(group.rewards) > 1],
        "turns": [len(episode.turns) for episode in episodes],
        "informative_share": [group.informative for group in credited],
        # The mean surprise of the sampled tokens, which estimates the entropy.
        "entropy": [-value for episode in episodes for turn in episode.turns for value in turn.logprobs or ()],
    }
    for episode in episodes:
        for name, value in scores[episode.id].parts.items():
            columns.setdefault(f"reward/{name}", []).append(value)
    known = {name: [value for value in values if value is not None] for name, values in columns.items()}
    stops = Counter(episode.stop for episode in episodes)
    return {
        **{name: fmean(values) for name, values in known.items() if values},
        **{f"stop/{stop}": stops[stop] / len(episodes) for stop in Stop},
    }


def token_fates(
    groups: Sequence[Group], scored: Sequence[ScoredGroup], trained: Sequence[Credited]
) -> dict[str, float]:
    """With the trainer's two, `sampled` and `replayed` add up to `trained`, `no_advantage` and the other two here."""
    sampled = sum(episode.sampled_tokens for group in groups for episode in group.episodes)
    fresh = {episode.id: episode.sampled_tokens for group in scored for episode in group.episodes}
    given = {entry.episode.id: entry.episode.sampled_tokens for entry in trained}
    return {
        "tokens/sampled": sampled,
        "tokens/replayed": sum(size for name, size in given.items() if name not in fresh),
        "tokens/unscored": sampled - sum(fresh.values()),
        "tokens/not_selected": sum(size for name, size in fresh.items() if name not in given),
    }
