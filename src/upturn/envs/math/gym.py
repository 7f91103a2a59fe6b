"""Problems from reasoning-gym.

Its scorers are never called: several run the answer as Python, and many give credit for nonsense. The tasks listed
here are those whose answer is one exact number, which can be compared without them.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from upturn.envs.math.answers import final, number
from upturn.envs.math.lessons import Lesson, Taught
from upturn.envs.math.matching import require
from upturn.envs.problems import Problem
from upturn.hashing import seed_of

LEVELS = range(4)
Facts = Mapping[str, Any]  # An item's metadata. The programs use only what its question states.


def _expression(facts: Facts) -> str:
    return str(facts["expression"])


def _of_numbers(function: str) -> Callable[[Facts], str]:
    return lambda facts: f"import math\nmath.{function}({', '.join(map(str, facts['numbers']))})"


def _decimals(facts: Facts) -> str:
    return "from decimal import Decimal as D\n" + re.sub(r"[\d.]+", r"D('\g<0>')", facts["expression"])


def _equation(facts: Facts) -> str:
    left, right = facts["equation"].split(" = ")
    return f"f = lambda {facts['variable']}: {left}\n({right} - f(0)) // (f(1) - f(0))"


def _primes(facts: Facts) -> str:
    is_prime = "n > 1 and all(n % d for d in range(2, int(n**0.5) + 1))"
    return f"sum({is_prime} for n in range({facts['start']}, {facts['end']} + 1))"


def _legs(facts: Facts) -> str:
    from reasoning_gym.arithmetic.leg_counting import ANIMALS

    return " + ".join(f"{many}*{ANIMALS[animal]}" for animal, many in facts["animals"].items())


def _dice(facts: Facts) -> str:
    sides = [int(size) for size in re.findall(r"d(\d+)", facts["puzzle"]["dice_str"])]
    return (
        f"from fractions import Fraction\nways = [1]\nfor n in {sides}:\n"
        "    ways = [sum(ways[max(t - n, 0):t]) for t in range(len(ways) + n)]\n"
        f"Fraction(sum(ways[{facts['puzzle']['target']}:]), sum(ways))"
    )


PROGRAMS: dict[str, Callable[[Facts], str]] = {
    "basic_arithmetic": _expression,
    "chain_sum": _expression,
    "count_bits": lambda facts: f"bin({facts['number']}).count('1')",
    "count_primes": _primes,
    "decimal_chain_sum": _decimals,
    "dice": _dice,
    "fraction_simplification": lambda facts: (
        f"from fractions import Fraction\nFraction({facts['numerator']}, {facts['denominator']})"
    ),
    "gcd": _of_numbers("gcd"),
    "lcm": _of_numbers("lcm"),
    "leg_counting": _legs,
    "products": _expression,
    "simple_equations": _equation,
}


def gym_problems(names: Sequence[str], levels: Sequence[int], seed: int) -> Iterator[Taught]:
    """Without end, the tasks and levels taking turns."""
    require("reasoning_gym")
    from reasoning_gym.factory import create_curriculum, create_dataset

    sets = {}
    for name in names:
        for level in levels:
            curriculum = create_curriculum(name)
            curriculum.set_global_level(level)
            # An item's seed is the set's plus its index, so sets with nearby seeds hold the same items.
            config = curriculum.generate_configuration({"seed": seed_of(seed, name, level), "size": 2**62})
            sets[name, level] = create_dataset(name, **vars(config))
    for index in count():
        for (name, level), items in sets.items():
            item = items[index]
            answer, program = final(item["answer"]), PROGRAMS[name](item["metadata"])
            reference = str(number(answer)) if "frac" in answer else answer
            # The same numbers in another order or wording are the same problem.
            family = f"{name} {sorted(re.findall(r'[0-9.]+|[-+*/]', program))}"
            tags = (name, f"level {level}")
            yield Problem(item["question"].strip(), reference, {"match": "exact"}, tags, family), Lesson(program)
