from dataclasses import replace
from random import Random

from upturn.hashing import seed_of
from upturn.scores import ScoredGroup
from upturn.selection.selectors import Selector


class ShuffledRewards(Selector):
    """A control: deal a group's rewards out to its episodes at random, so that nothing can be learnt from them."""

    def before_credit(self, group: ScoredGroup) -> ScoredGroup:
        played = [[episode.id, [turn.sampled_ids for turn in episode.turns]] for episode in group.episodes]
        rewards = Random(seed_of("shuffled rewards", played)).sample(group.rewards, len(group.rewards))
        return replace(group, rewards=tuple(rewards), parts={})
