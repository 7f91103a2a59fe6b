"""Recall: a long stream of messages on several matters at once, and then a question about one of them."""

from collections.abc import Mapping
from pathlib import Path
from random import Random
from typing import Any

from pydantic import Field

from upturn.envs.game.game import Deal, SeededGame
from upturn.envs.game.table import Table, View
from upturn.parts import Options
from upturn.tools import BadCall

NEXT = "next"
THINGS = ["key", "map", "lamp", "ring", "coin", "book", "drum", "rope", "vase", "bell", "comb", "kite"]
PLACES = ["attic", "barn", "cellar", "garage", "garden", "hall", "kitchen", "loft", "office", "porch", "shed", "van"]
CHATTER = ["It rained all day.", "The train was late.", "We had soup for lunch.", "The cat slept.", "A parcel came."]
LEVELS = {"easy": 2, "medium": 3, "hard": 5}  # Things that are moved about.


class RecallSettings(Options):
    messages: int = Field(4, ge=2, le=1000)
    chatter: int = Field(1, ge=0, le=200)  # Sentences in each message that matter to nothing.


class Stream(Table):
    def __init__(self, messages: list[str], answer: str) -> None:
        self.messages, self.answer, self.shown, self.limit = messages, answer, 0, len(messages) + 2

    def begin(self) -> View:
        return View(f"{len(self.messages) - 1} messages are waiting.")

    def play(self, move: str) -> View:
        if self.shown == len(self.messages):
            won = move.lower().strip(". ").removeprefix("the ") == self.answer
            return View("Right." if won else "Wrong.", float(won), over=True, won=won, progress=0.5)
        if move.lower() != NEXT:
            raise BadCall(f"say {NEXT}")
        self.shown += 1
        return View(self.messages[self.shown - 1], progress=0.5 * self.shown / len(self.messages))

    def advice(self, rng: Random) -> str:
        return self.answer if self.shown == len(self.messages) else NEXT


class Recall(SeededGame[RecallSettings]):
    Settings = RecallSettings
    rules = f"Say {NEXT} for each message. At the end, answer a question about them in one word."
    one_word_moves = True

    def deal(self, level: str, seed: int) -> Deal:
        rng, messages, where = Random(seed), [], {}
        things = rng.sample(THINGS, LEVELS[level])
        for _ in range(self.own.messages):
            where[thing := rng.choice(things)] = place = rng.choice(PLACES)
            messages.append(
                " ".join([f"The {thing} is now in the {place}.", *rng.choices(CHATTER, k=self.own.chatter)])
            )
        asked = rng.choice(sorted(where))
        setup = {"messages": [*messages, f"Where is the {asked}?"], "answer": where[asked]}
        moves = [NEXT] * (len(messages) + 1) + [where[asked]]
        return Deal(self.table(setup, seed, Path()).begin().text, setup, setup, moves, (level,))

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> Stream:
        return Stream(setup["messages"], setup["answer"])
