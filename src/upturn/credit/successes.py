from upturn.credit import Advantages, Credit
from upturn.scores import ScoredGroup


class Successes(Credit):
    """1 for a successful episode. Failures are not trained on, so with the `likelihood` loss this is cloning."""

    def __call__(self, group: ScoredGroup) -> Advantages:
        won = {episode.id for episode in group.episodes if episode.outcome == "success"}
        return Advantages.per_episode(group, [1.0] * len(group.episodes)).only(won)
