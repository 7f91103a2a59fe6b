"""For estimators that compare the turns which start from the same state."""

from difflib import SequenceMatcher
from typing import ClassVar, Literal

from pydantic import Field, NonNegativeFloat

from upturn.credit import Credit
from upturn.estimates import Normaliser, Rows, added, centred, pooled, z_scores
from upturn.records import text_of
from upturn.scores import ScoredGroup


class StateCredit(Credit):
    needs: ClassVar[frozenset[str]] = frozenset({"siblings"})

    discount: float = Field(0.95, ge=0, le=1)
    step_weight: NonNegativeFloat = 1.0
    normalise: Literal["z_score", "mean"] = "z_score"
    pool: Literal["turns", "episodes"] = "turns"  # Among turns, an episode weighs as much as it is long.
    invalid_penalty: NonNegativeFloat = 0.01  # The papers take 0.1 from a reward of 10.
    similarity: float = Field(1.0, gt=0, le=1)  # Below 1, observations that are so alike are one state.

    @property
    def _normaliser(self) -> Normaliser:
        return z_scores if self.normalise == "z_score" else centred

    def _penalised(self, group: ScoredGroup, rows: Rows) -> Rows:
        return added(rows, [[float(turn.failed) for turn in e.turns] for e in group.episodes], -self.invalid_penalty)

    def _episode_term(self, group: ScoredGroup) -> Rows:
        values = group.rewards if self.pool == "turns" else self._normaliser(group.rewards)
        rows = [[value] * len(episode.turns) for episode, value in zip(group.episodes, values, strict=True)]
        return pooled(self._penalised(group, rows), self._normaliser) if self.pool == "turns" else rows

    def _states(self, group: ScoredGroup) -> list[list[str]]:
        """[episode][turn]"""
        if self.similarity == 1:
            return [[turn.state_key for turn in episode.turns] for episode in group.episodes]
        seen = [[e.opening, *(turn.observation for turn in e.turns)][:-1] for e in group.episodes]
        texts = [["\n".join(map(text_of, messages)) for messages in row] for row in seen]
        first_of: dict[str, str] = {}
        for text in sorted({text for row in texts for text in row}):  # Sorted, or the siblings' order would matter.
            first_of[text] = next((f for f in dict.fromkeys(first_of.values()) if self._alike(f, text)), text)
        return [[first_of[text] for text in row] for row in texts]

    def _alike(self, first: str, second: str) -> bool:
        matcher = SequenceMatcher(None, first, second)
        return matcher.quick_ratio() >= self.similarity and matcher.ratio() >= self.similarity
