"""Small functions, each drawn as one expression with its meaning in English and a way to draw arguments."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random
from typing import Any

WORDS = ["apple", "river", "stone", "melon", "tiger", "cloud", "sea", "lantern", "oak", "mirror", "salad", "planet"]
WORDS += ["note", "ant", "orange", "island", "lemon", "robot", "tea", "silver", "castle", "onion", "rain", "marble"]
NAMES = ["f", "calc", "solve", "pick", "work", "get", "run", "go", "make", "find", "use", "take", "do", "act", "step"]
LETTERS = "aelnorst"
ANSWERS = [("yes", "no"), ("big", "small"), ("hot", "cold"), ("on", "off"), ("win", "lose"), ("up", "down")]
Draw = Callable[[Random], list[Any]]


@dataclass(frozen=True)
class Function:
    """In `expression` and `meaning`, {0} and {1} stand for the parameters."""

    kind: str
    expression: str
    meaning: str
    draw: Draw
    parameters: tuple[str, ...]


def _one(rng: Random, *choices: tuple[str, ...]) -> tuple[str, str]:
    """A piece of code, and one of its wordings."""
    code, *wordings = rng.choice(choices)
    return code, rng.choice(wordings)


def _condition(rng: Random, of: str, k: int) -> tuple[str, str]:
    d = rng.randint(3, 7)
    return _one(
        rng,
        (f"{of} > {k}", f"greater than {k}", f"above {k}", f"over {k}"),
        (f"{of} < {k}", f"less than {k}", f"below {k}", f"under {k}"),
        (f"{of} >= {k}", f"at least {k}", f"{k} or more"),
        (f"{of} <= {k}", f"at most {k}", f"{k} or less"),
        (f"{of} != {k}", f"not {k}", f"other than {k}"),
        (f"{of} % {d} == 0", f"divisible by {d}", f"a multiple of {d}"),
        rng.choice([(f"{of} % 2 == 0", "even"), (f"{of} % 2 == 1", "odd")]),
    )


def _near(rng: Random, k: int) -> int:
    """Often at the boundary, where `>` and `>=` differ."""
    return k + rng.choice([0, 0, 1, -1]) if rng.random() < 0.5 else rng.randint(1, k + 12)


def numbers(rng: Random) -> Function:
    k = rng.randint(2, 40)
    test, said = _condition(rng, "x", k)
    code, meaning = _one(
        rng,
        ("%s", "the %s", "a list of the %s"),
        ("sum(%s)", "the sum of the %s", "the total of the %s"),
        ("len(%s)", "the count of the %s", "the number of %s"),
        ("max(%s)", "the largest of the %s", "the maximum of the %s"),
        ("min(%s)", "the smallest of the %s", "the minimum of the %s"),
        ("sorted(%s)", "a sorted list of the %s", "the %s, sorted"),
    )
    items = f"{rng.choice(['items', 'values'])} in {{0}} that are {said.replace('a multiple', 'multiples')}"

    def draw(rng: Random) -> list[Any]:
        return [[_near(rng, k) for _ in range(rng.randint(3, 4))]]

    parameter = rng.choice(["xs", "nums", "data", "a", "seq"])
    return Function("numbers", code % f"[x for x in {{0}} if {test}]", meaning % items, draw, (parameter,))


def arithmetic(rng: Random) -> Function:
    k = rng.randint(2, 40)
    inner, said = _one(
        rng,
        ("({0} + {1})", "the sum of {0} and {1}", "the total of {0} and {1}"),
        ("{0} * {1}", "the product of {0} and {1}"),
        ("max({0}, {1})", "the larger of {0} and {1}", "the maximum of {0} and {1}"),
        ("min({0}, {1})", "the smaller of {0} and {1}", "the minimum of {0} and {1}"),
        ("abs({0} - {1})", "the absolute difference of {0} and {1}", "the distance between {0} and {1}"),
    )
    outer, then = _one(
        rng,
        (f"+ {k}", f"plus {k}", f"increased by {k}"),
        (f"- {k}", f"minus {k}", f"decreased by {k}"),
        (f"* {k}", f"times {k}", f"multiplied by {k}"),
        (f"% {k}", f"modulo {k}"),
    )

    def draw(rng: Random) -> list[Any]:
        return [rng.randint(1, 12 + k), rng.randint(1, 12)]

    parameters = rng.choice([("a", "b"), ("x", "y"), ("m", "n"), ("p", "q")])
    return Function("arithmetic", f"{inner} {outer}", f"{said}, {then}", draw, parameters)


def choice(rng: Random) -> Function:
    k, (yes, no) = rng.randint(2, 60), rng.sample(rng.choice(ANSWERS), 2)
    test, said = _condition(rng, "{0}", k)
    meaning = rng.choice([f"'{yes}' if {{0}} is {said}, else '{no}'", f"'{no}', or '{yes}' when {{0}} is {said}"])
    parameter = rng.choice(["n", "x", "age", "size", "score"])
    return Function("choice", f"'{yes}' if {test} else '{no}'", meaning, lambda rng: [_near(rng, k)], (parameter,))


def text(rng: Random) -> Function:
    k, (old, new), word = rng.randint(2, 5), rng.sample(LETTERS, 2), rng.choice(WORDS)
    first, said = _one(
        rng,
        (f"[:{k}]", f"the first {k} letters of {{0}}"),
        (f"[-{k}:]", f"the last {k} letters of {{0}}"),
        (f"[{k}:]", f"{{0}} without its first {k} letters"),
        ("[::-1]", "{0} reversed", "{0} backwards"),
        (f".replace('{old}', '{new}')", f"{{0}} with '{old}' replaced by '{new}'", f"{{0}} with '{new}' for '{old}'"),
        (f".replace('{old}', '')", f"{{0}} with '{old}' removed", f"{{0}} without any '{old}'"),
    )
    second, then = _one(
        rng,
        (".upper()", "in upper case", "in capitals"),
        (f" + '{word}'", f"followed by '{word}'", f"with '{word}' appended"),
        (f" * {k + 1}", f"repeated {k + 1} times"),
    )

    def draw(rng: Random) -> list[Any]:
        return [rng.choice([word for word in WORDS if old in word]) + rng.choice(WORDS)]

    parameter = rng.choice(["s", "text", "word", "name"])
    return Function("text", f"{{0}}{first}{second}", f"{said}, {then}", draw, (parameter,))


def words(rng: Random) -> Function:
    k, letter, glue = rng.randint(3, 6), rng.choice(LETTERS), rng.choice("-+/_")
    test, said = _one(
        rng,
        (f"len(w) > {k}", f"are longer than {k}", f"have more than {k} letters"),
        (f"len(w) < {k + 1}", f"are shorter than {k + 1}", f"have fewer than {k + 1} letters"),
        (f"w.startswith('{letter}')", f"start with '{letter}'", f"begin with '{letter}'"),
        (f"w.endswith('{letter}')", f"end with '{letter}'", f"end in '{letter}'"),
        (f"'{letter}' in w", f"contain '{letter}'", f"have the letter '{letter}'"),
        (f"'{letter}' not in w", f"do not contain '{letter}'", f"have no '{letter}'"),
    )
    code, meaning = _one(
        rng,
        ("%s", "the %s", "a list of the %s"),
        ("len(%s)", "the count of the %s", "the number of %s"),
        ("sorted(%s)", "a sorted list of the %s", "the %s, sorted"),
        (f"'{glue}'.join(%s)", f"the %s, joined by '{glue}'"),
    )

    def draw(rng: Random) -> list[Any]:
        return [rng.sample(WORDS, 3)]

    expression, parameter = code % f"[w for w in {{0}} if {test}]", rng.choice(["ws", "names", "items", "tags"])
    return Function("words", expression, meaning % f"words in {{0}} that {said}", draw, (parameter,))


def draw_function(rng: Random) -> Function:
    return rng.choice([numbers, arithmetic, choice, text, words])(rng)
