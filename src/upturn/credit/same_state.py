from upturn.credit import Advantages
from upturn.credit._states import StateCredit
from upturn.estimates import added, pooled, returns
from upturn.scores import ScoredGroup


class SameState(StateCredit):
    """The episode's advantage, plus the turn's return against all turns that saw the same observation (GiGPO)."""

    def __call__(self, group: ScoredGroup) -> Advantages:
        states = self._states(group)
        ahead = self._penalised(group, [returns(rewards, self.discount) for rewards in group.turn_rewards()])
        steps = pooled(ahead, self._normaliser, lambda episode, turn: states[episode][turn])
        return Advantages.per_turn(group, added(self._episode_term(group), steps, self.step_weight))
