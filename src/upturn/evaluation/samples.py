"""What several samples of each task, or a smaller budget of turns, would give."""

from collections import defaultdict
from collections.abc import Sequence
from math import inf
from statistics import fmean

from upturn.evaluation.briefs import Brief, Briefs
from upturn.evaluation.statistics import pass_all_k, pass_at_k, success_rate
from upturn.records import Stop, Verdict

VERIFIER_SIGNAL = "verifier"


def sample_figures(groups: Sequence[Briefs]) -> dict[str, float]:
    """For k = 1, 2, 4, ... up to the number of samples, each over the tasks with at least k scored episodes."""
    scored = _scored(groups)
    if (most := max(map(len, scored), default=0)) < 2:
        return {}
    figures = {}
    for k in sorted({most, *(2**power for power in range(most.bit_length()))}):
        counts = [(len(episodes), sum(map(_won, episodes))) for episodes in scored if len(episodes) >= k]
        figures[f"pass_at_{k}"] = fmean(pass_at_k(samples, wins, k) for samples, wins in counts)
        figures[f"pass_all_{k}"] = fmean(pass_all_k(samples, wins, k) for samples, wins in counts)
    verdicts = [[e.verdict for e in episodes if e.verdict] for episodes in scored]
    if any(verdict.answer is not None for own in verdicts for verdict in own):
        figures["majority"] = fmean(map(majority, verdicts))
    return figures | {"fewest_turns": fmean(map(fewest_turns, scored))} | _best_of(groups)


def _best_of(groups: Sequence[Briefs]) -> dict[str, float]:
    """The success of the sample that a verifier likes best, with its interval. Ties are drawn by lot."""
    rates, families, is_verified = [], [], False
    for group in groups:
        if verdicts := [episode.verdict for episode in group.episodes if episode.verdict]:
            best = max(scores := [verdict.signals.get(VERIFIER_SIGNAL, -inf) for verdict in verdicts])
            rates.append(fmean(own.success for own, score in zip(verdicts, scores, strict=True) if score == best))
            families.append(group.task.family)
            is_verified |= best > -inf
    names = ("verified", "verified_low", "verified_high")
    return dict(zip(names, success_rate(rates, families), strict=True)) if is_verified else {}


def majority(verdicts: Sequence[Verdict]) -> float:
    """The chance that the commonest answer is right, if ties are drawn by lot. An episode with none has no vote."""
    votes = defaultdict(list)
    for verdict in verdicts:
        if verdict.answer is not None:
            votes[verdict.answer].append(verdict.success)
    most = max(map(len, votes.values()), default=0)
    return fmean(fmean(own) for own in votes.values() if len(own) == most) if votes else 0.0


def fewest_turns(episodes: Sequence[Brief]) -> float:
    """The chance that the shortest finished episode is right, which is how DeepDive chooses among samples."""
    finished = [episode for episode in episodes if episode.stop is Stop.DONE] or episodes
    least = min(episode.turns for episode in finished)
    return fmean(_won(episode) for episode in finished if episode.turns == least)


def success_by_turns(groups: Sequence[Briefs]) -> dict[str, float]:
    """For each number of turns, the share that had ended in success by then. The policy is not told of the budget."""
    scored = _scored(groups)
    longest = max((episode.turns for episodes in scored for episode in episodes), default=0)
    return {
        str(turns): fmean(fmean(_won(e) and e.turns <= turns for e in episodes) for episodes in scored)
        for turns in range(1, longest + 1)
    }


def _scored(groups: Sequence[Briefs]) -> list[list[Brief]]:
    """The episodes that have a verdict, of each task that has any."""
    return [episodes for group in groups if (episodes := [e for e in group.episodes if e.verdict])]


def _won(episode: Brief) -> bool:
    return bool(episode.verdict and episode.verdict.success)
