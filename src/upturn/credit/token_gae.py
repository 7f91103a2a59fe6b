from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit, track_of
from upturn.credit._tokens import cut_into_turns, token_rewards
from upturn.estimates import gae
from upturn.scores import ScoredGroup


class TokenGae(Credit):
    """GAE over an episode's sampled tokens, as if the observations were not there."""

    needs: ClassVar[frozenset[str]] = frozenset({"token_values"})
    takes: ClassVar[frozenset[str]] = frozenset({"token_rewards"})

    discount: float = Field(1.0, ge=0, le=1)
    trace: float = Field(1.0, ge=0, le=1)  # GAE's lambda.

    def __call__(self, group: ScoredGroup) -> Advantages:
        advantages, targets = [], []
        every = zip(group.episodes, token_rewards(group), group.by_token("token_values"), strict=True)
        for episode, rewards, turns in every:
            values = [value for turn in turns for value in turn]
            found = gae(rewards, values, self.discount, self.trace)
            advantages.append(cut_into_turns(found, episode))
            targets.append(cut_into_turns([a + v for a, v in zip(found, values, strict=True)], episode))
        return Advantages(group, track_of(group, advantages), targets={"token_values": track_of(group, targets)})
