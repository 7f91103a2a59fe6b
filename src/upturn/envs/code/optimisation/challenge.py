"""What the optimisation mode needs of a kind of problem."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random

# Calls one of the program's functions with each row, and gives a finite number for each. That is all that a program
# can say: solutions are built, and scores worked out, outside its sandbox.
Ask = Callable[[str, Sequence[Sequence[float]]], list[float]]


@dataclass(frozen=True)
class Score:
    value: float
    detail: str  # Where it did worst.


@dataclass(frozen=True)
class Challenge:
    question: str
    unit: str  # What the score is called.
    sign: int  # 1 if more is better, else -1.
    measure: Callable[[Ask, Random], Score]  # The generator draws the instances.
    baseline: str  # A program of quality 0.
    solution: str  # And one of quality 1.
    is_shown: bool = False  # The baseline is a script in the question, which the agent edits.
    prelude: str = ""
