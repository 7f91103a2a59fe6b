"""The embedded word problems. The skill is to pick out the numbers that matter and join them with the right signs."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from random import Random

from upturn.envs.math.arithmetic import calculate
from upturn.envs.math.lessons import Lesson, Taught
from upturn.envs.problems import Problem
from upturn.hashing import seed_of

NAMES = "Ana Ben Cara Dan Eva Finn Gus Hana Ivan Jo Kim Leo Mia Ned Omar Pia Raj Sam Tom Uma Vera Will Zoe"
THINGS = "apples beads books cards coins cups eggs hats keys nails nuts pears pens plums shells stamps toys"
BOXES = "bags baskets bins boxes cases crates jars packs sacks trays tubs"
# A and B are people, t is the thing that is counted, u another thing, and b what they come in.
STARTS = ("{A} has {n} {t}.", "{A} starts with {n} {t}.", "{A} owns {n} {t}.", "There are {n} {t} in {A}'s shop.")
GAINS = (
    "{A} buys {x}.",
    "{A} finds {x}.",
    "{A} wins {x}.",
    "{B} gives {A} {x}.",
    "{A} gets {x} from {B}.",
    "{B} sells {A} {x}.",
    "{A} takes {x} from {B}.",
)
LOSSES = (
    "{A} sells {x}.",
    "{A} loses {x}.",
    "{A} drops {x}.",
    "{A} gives {B} {x}.",
    "{B} gets {x} from {A}.",
    "{A} throws away {x}.",
    "{B} takes {x} from {A}.",
)
ASIDES = ("{B} has {n} {u}.", "{A} buys {n} {u}.", "{A} sells {n} {u}.", "{A} is {n} years old.", "{B} finds {n} {u}.")
LEFT = ("How many {t} does {A} have now?", "How many {t} has {A} in the end?", "Count {A}'s {t}.")
SHARES = (
    "{A} puts the {t} evenly in {n} {b}. How many go in each?",
    "{n} friends share the {t}. How many does each get?",
)
COMPARISONS = (
    ("{Y} has {n} more {t} than {X}.", "{e}+{n}"),
    ("{Y} has {n} fewer {t} than {X}.", "{e}-{n}"),
    ("{X} has {n} more {t} than {Y}.", "{e}-{n}"),
    ("{X} has {n} fewer {t} than {Y}.", "{e}+{n}"),
)


@dataclass
class Story:
    rng: Random
    words: dict[str, str]
    lines: list[str]

    def say(self, forms: tuple[str, ...], **values: object) -> None:
        self.lines.append(self.rng.choice(forms).format(**self.words | values))

    def start(self) -> str:
        self.say(STARTS, n=(n := self.rng.randint(40, 99)))
        return str(n)

    def event(self, *, packed: bool = False, undone: bool = False) -> str:
        """A gain or a loss, as its signed term."""
        gain, n, many = self.rng.random() < 0.5, self.rng.randint(2, 39), self.rng.randint(2, 9)
        amount = f"{many} {self.words['b']} of {n}" if packed else n
        self.say(GAINS if gain else LOSSES, x=f"{amount} {self.words['t']}")
        return ("+" if gain != undone else "-") + (f"{many}*{n}" if packed else str(n))

    def aside(self, chance: float = 0.5) -> None:
        """A sentence that does not matter, anywhere after the first."""
        if self.rng.random() < chance:
            self.say(ASIDES, n=self.rng.randint(11, 60))
            line = self.lines.pop()
            self.lines.insert(self.rng.randint(1, len(self.lines)), line)


def step(story: Story) -> str:
    expression = story.start() + story.event()
    story.aside()
    story.say(LEFT)
    return expression


def change(story: Story) -> str:
    expression = story.start() + story.event() + story.event()
    story.aside()
    story.say(LEFT)
    return expression


def packs(story: Story) -> str:
    first = story.rng.random() < 0.5
    expression = story.start() + story.event(packed=first) + story.event(packed=not first)
    story.aside()
    story.say(LEFT)
    return expression


def share(story: Story) -> str:
    expression = story.start() + story.event()
    story.aside()
    story.say(SHARES, n=(n := story.rng.randint(2, 9)))
    return f"({expression})/{n}"


def compare(story: Story) -> str:
    expression, people = story.start(), [story.words[key] for key in "ABC"]
    for known, other in pairwise(people):
        form, term = story.rng.choice(COMPARISONS)
        story.say((form,), X=known, Y=other, n=(n := story.rng.randint(2, 39)))
        expression = term.format(e=expression, n=n)
    story.say(("How many {t} does {C} have?", "Count {C}'s {t}."))
    return expression


def price(story: Story) -> str:
    rng, things = story.rng, [story.words[key] for key in "tu"]
    costs, counts = {thing: rng.randint(11, 40) for thing in things}, rng.sample(range(2, 10), 2)
    for thing, cost in costs.items():
        story.say(("{x} cost ${n} each.", "{x} are ${n} each.", "{x} sell at ${n} apiece."), x=thing.title(), n=cost)
    rng.shuffle(things)
    bought = " and ".join(f"{many} {thing}" for many, thing in zip(counts, things, strict=True))
    story.say(("{A} buys {x}. What is the cost?", "{A} orders {x}. How much is the bill?"), x=bought)
    return "+".join(f"{many}*{costs[thing]}" for many, thing in zip(counts, things, strict=True))


def backwards(story: Story) -> str:
    story.say(("{A} has some {t}.", "{A} has a pile of {t}."))
    undoing = story.event(undone=True)
    story.aside()
    story.say(("Now {A} has {n} {t}.", "{A} ends with {n} {t}."), n=(n := story.rng.randint(40, 99)))
    story.say(("How many were there at first?", "How many did {A} start with?"))
    return f"{n}{undoing}"


STORIES = {kind.__name__: kind for kind in (step, change, packs, share, compare, price, backwards)}


def word_problems(kinds: Sequence[str], seed: int) -> Iterator[Taught]:
    for index in count():
        rng, kind = Random(seed_of(seed, "words", index)), STORIES[kinds[index % len(kinds)]]
        while True:
            words = [*rng.sample(NAMES.split(), 3), *rng.sample(THINGS.split(), 2), rng.choice(BOXES.split())]
            expression = kind(story := Story(rng, dict(zip("ABCtub", words, strict=True)), []))
            so_far = [expression[: sign.start()] for sign in re.finditer(r"[-+)]", expression)]
            values = [calculate(part.lstrip("(")) for part in so_far] + [calculate(expression)]
            if min(values) > 1 and values[-1].denominator == 1:
                break
        problem = Problem(" ".join(story.lines), str(values[-1]), {"match": "exact"}, (kind.__name__,), expression)
        yield problem, Lesson(expression)
