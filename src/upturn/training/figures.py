"""What is logged of a step's episodes."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev

from upturn.credit import Advantages, Credited
from upturn.records import Episode, Group, Stop
from upturn.scores import Score, ScoredGroup


def describe(
    groups: Sequence[Group], scores: Mapping[str, Score], scored: Sequence[ScoredGroup], credited: Sequence[Advantages]
) -> dict[str, float]:
    episodes = [episode for group in groups for episode in group.episodes if not episode.aside]
    unaided = [episode for episode in episodes if _is_unaided(episode)]
    columns: dict[str, list[float | None]] = {
        "success": [episode.verdict.success for episode in episodes if episode.verdict],
        "success_unaided": [e.verdict.success for e in unaided if e.verdict and len(unaided) < len(episodes)],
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
        **{f"stop/{stop}": stops[stop] / len(episodes) for stop in Stop if episodes},
    }


def _is_unaided(episode: Episode) -> bool:
    is_own = (not turn.signals.get("guide") and (turn.logprobs or turn.model) for turn in episode.turns)
    return not episode.hint and all(is_own)


def token_fates(groups: Sequence[Group], scores: Mapping[str, Score], trained: Sequence[Credited]) -> dict[str, float]:
    """`sampled`, `reused` and `replayed` add up to the other two here and the trainer's `trained` and `no_advantage`.

    Reused are the turns that were written and not sampled, and a shared turn in all of its episodes but one.
    """
    episodes = [episode for group in groups for episode in group.episodes]
    sampled = {turn.id: len(turn.sampled_ids) for e in episodes for turn in e.turns if turn.logprobs is not None}
    fresh = {episode.id: episode.sampled_tokens for episode in episodes if scores[episode.id].reward is not None}
    taken = {entry.episode.id: entry.episode.sampled_tokens for entry in trained}
    every = sum(episode.sampled_tokens for episode in episodes)
    return {
        "tokens/sampled": sum(sampled.values()),
        "tokens/reused": every - sum(sampled.values()),
        "tokens/replayed": sum(size for name, size in taken.items() if name not in fresh),
        "tokens/unscored": every - sum(fresh.values()),
        "tokens/not_selected": sum(size - taken.get(name, 0) for name, size in fresh.items()),
    }
