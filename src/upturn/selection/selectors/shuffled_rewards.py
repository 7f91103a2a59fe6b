from dataclasses import replace
from random import Random

from upturn.hashing import seed_of
from upturn.scores import ScoredGroup, whole_of
from upturn.selection.selectors import Selector


class ShuffledRewards(Selector):
    """A control: deal a group's rewards out to its episodes at random, so that nothing can be learnt from them."""

    def before_credit(self, group: ScoredGroup) -> ScoredGroup:
        played = [[episode.id, [turn.sampled_ids for turn in episode.turns]] for episode in group.episodes]
        scores = list(zip(group.rewards, group.all_parts(), strict=True))
        dealt = Random(seed_of("shuffled rewards", played)).sample(scores, len(scores))
        parts = {  # Each as a whole, since the episode that gets it may have another number of turns.
            episode.id: {name: whole_of(part) for name, part in own.items()}
            for episode, (_, own) in zip(group.episodes, dealt, strict=True)
        }
        return replace(group, rewards=tuple(reward for reward, _ in dealt), parts=parts)
