"""Problems whose answer is a proof of sorts: an expression that makes a target from given numbers.

A checker needs only the statement to accept one, or to say what is wrong with it.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from random import Random

from upturn.envs.math.answers import final, plain
from upturn.envs.math.arithmetic import LITERAL, NotArithmetic, calculate
from upturn.envs.math.lessons import Lesson, Taught
from upturn.envs.problems import Problem
from upturn.hashing import seed_of

WORDINGS = (
    "Make {target} from {numbers}.",
    "Use each of {numbers} once to get {target}.",
    "Combine {numbers} into {target}.",
    "Write {target} with the numbers {numbers}.",
)


def expression_in(text: str) -> str:
    """With Python's signs for those of LaTeX and of print."""
    return re.sub(r"\\div|÷", "/", re.sub(r"\\times|\\cdot|×", "*", plain(final(text))))


def fault_in(expression: str, numbers: Sequence[int], target: int) -> str | None:
    """None if it uses each number once and is worth the target."""
    expression, _, claim = expression.partition("=")
    try:
        value = calculate(expression)
    except NotArithmetic as error:
        return str(error)
    used, given = Counter(LITERAL.findall(expression)), Counter(map(str, numbers))
    if extra := next(iter(used - given), None):
        return f"{extra} is used too often" if extra in given else f"{extra:.20} is not one of the numbers"
    if missing := next(iter(given - used), None):
        return f"{missing} is not used"
    if value != target:
        return f"it is {value}, which is {abs(value - target)} too {'much' if value > target else 'little'}"
    return None if claim.strip() in ("", str(target)) else f"it is {value}, which is not what follows ="


def closeness(expression: str, numbers: Sequence[int], target: int) -> float:
    """Up to a half, for an expression of the right numbers."""
    with suppress(NotArithmetic):
        value = calculate(expression := expression.partition("=")[0])
        if Counter(LITERAL.findall(expression)) == Counter(map(str, numbers)):
            return float(1 / (2 + 2 * abs(value - target) / (abs(target) + 1)))
    return 0.0


def slip(expression: str, rng: Random) -> str:
    """The same with one operator changed."""
    place = rng.choice([place for place, sign in enumerate(expression) if sign in "+-*"])
    return f"{expression[:place]}{'-' if expression[place] == '+' else '+'}{expression[place + 1 :]}"


def target_problems(levels: Sequence[int], seed: int) -> Iterator[Taught]:
    """Level 0 has three numbers to add or subtract. Each level adds a number, and from level 1 there are products."""
    for index in count():
        rng, level = Random(seed_of(seed, "targets", index)), levels[index % len(levels)]
        numbers = rng.sample(range(2, 30), 3 + level)
        expression = str(numbers[0]) + "".join(rng.choice("+-+-*" if level else "+-") + str(n) for n in numbers[1:])
        if (target := int(calculate(expression))) < 1:
            continue
        if level:
            rng.shuffle(numbers)
        listed = f"{', '.join(map(str, numbers[:-1]))} and {numbers[-1]}"
        question = rng.choice(WORDINGS).format(target=target, numbers=listed)
        given = {"match": "target", "numbers": numbers, "target": target}
        yield Problem(question, expression, given, ("target", f"level {level}"), str(sorted(numbers))), Lesson()
