from collections.abc import Sequence
from typing import ClassVar

from pydantic import Field

from upturn.credit import Advantages, Credit, track_of
from upturn.estimates import gae, returns
from upturn.records import Turn
from upturn.scores import ScoredGroup

LEVELS = {"action": "turn_values", "subgoal": "segment_values", "decision": "decision_values"}  # Span and column.
Levels = dict[str, list[float | None]]  # By span, with an advantage for each turn.


class HierarchicalGae(Credit):
    """GAE inside a subgoal's turns for the actions, and across subgoals for the words that set them (HiPER).

    The decision to keep or switch gets the return to the end of its segment, less a value of its own.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"subgoal_spans", *LEVELS.values()})

    discount: float = Field(1.0, ge=0, le=1)
    trace: float = Field(1.0, ge=0, le=1)  # GAE's lambda inside a segment,
    segment_trace: float = Field(0.95, ge=0, le=1)  # and across segments.

    def __call__(self, group: ScoredGroup) -> Advantages:
        values = {span: group.by_turn(column) for span, column in LEVELS.items()}
        advantages, targets = [], {span: list[list[float | None]]() for span in LEVELS}
        for place, (episode, rewards) in enumerate(zip(group.episodes, group.turn_rewards(), strict=True)):
            own = {span: rows[place] for span, rows in values.items()}
            levels = self._levels(episode.turns, rewards, own)
            advantages.append([_by_span(turn, levels, t) for t, turn in enumerate(episode.turns)])
            for span, row in levels.items():
                targets[span].append([None if a is None else a + v for a, v in zip(row, own[span], strict=True)])
        by_column = {LEVELS[span]: track_of(group, rows) for span, rows in targets.items()}
        return Advantages(group, track_of(group, advantages), targets=by_column)

    def _levels(self, turns: Sequence[Turn], rewards: list[float], values: dict[str, list[float]]) -> Levels:
        levels: Levels = {span: [None] * len(turns) for span in LEVELS}
        end, next_value, next_advantage = len(turns), 0.0, 0.0
        for start in reversed([t for t, turn in enumerate(turns) if t == 0 or turn.signals.get("switch")]):
            own, value = rewards[start:end], values["subgoal"][start]
            levels["action"][start:end] = gae(own, values["action"][start:end], self.discount, self.trace, next_value)
            ahead = returns([*own, next_value], self.discount)[:-1]
            levels["decision"][start:end] = [a - v for a, v in zip(ahead, values["decision"][start:end], strict=True)]
            next_advantage = ahead[0] - value + self.discount ** len(own) * self.segment_trace * next_advantage
            levels["subgoal"][start], end, next_value = next_advantage, start, value
        return levels


def _by_span(turn: Turn, levels: Levels, place: int) -> tuple[float, ...]:
    return tuple(levels.get(span, levels["action"])[place] or 0.0 for span in turn.span_of_each_token())
