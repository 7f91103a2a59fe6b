"""A verifier's score of each sample, by which the best of a task's is picked. It never sees the reference."""

from collections.abc import Sequence
from dataclasses import replace

from upturn.engines.policy import Policy
from upturn.evaluation.samples import VERIFIER_SIGNAL
from upturn.models import named_model
from upturn.records import Episode, Group
from upturn.rewards import total
from upturn.rewards.judge import Judge
from upturn.settings import Settings
from upturn.training.verifier import IMAGES, VERIFIER, margins


def verified(groups: Sequence[Group], settings: Settings, policy: Policy | None) -> list[Group]:
    """By `evaluation.verifier`, or else by the one that was trained with the policy, if there is either."""
    played = [(group.task, episode) for group in groups for episode in group.episodes if episode.verdict]
    scores: Sequence[float | None]
    if name := settings.evaluation.verifier:
        judge = Judge(model=named_model(name, settings.models), top=1, show_reference=False, images=IMAGES)
        scores = [*map(total, judge.of_all(played))]
    elif policy and VERIFIER in policy.roles and settings.evaluation.samples > 1:
        scores = margins(policy, [episode for _, episode in played])
    else:
        return list(groups)
    known = {episode.id: score for (_, episode), score in zip(played, scores, strict=True) if score is not None}

    def scored(episode: Episode) -> Episode:
        if not episode.verdict or episode.id not in known:
            return episode
        signals = {**episode.verdict.signals, VERIFIER_SIGNAL: known[episode.id]}
        return replace(episode, verdict=replace(episode.verdict, signals=signals))

    return [replace(group, episodes=tuple(map(scored, group.episodes))) for group in groups]
