"""A dialogue game: find out by yes-or-no questions which of the listed things the partner has in mind."""

import re
from collections.abc import Mapping, Sequence
from itertools import product
from math import log
from pathlib import Path
from random import Random
from typing import Any

from upturn.envs.game.game import Deal, SeededGame
from upturn.envs.game.table import Table, View
from upturn.parts import Options
from upturn.tools import BadCall

TRAITS = (
    ("small", "large"),
    ("red", "blue", "green", "black"),
    ("wooden", "metal", "glass"),
    ("cup", "box", "lamp", "bowl", "ring"),
)
THINGS = [" ".join(words) for words in product(*TRAITS)]
LEVELS = {"easy": 4, "medium": 8, "hard": 14}  # How many things are listed.
PARTNER = "You are thinking of a {thing}. Answer only yes or no: {question}"


class Riddle(Table):
    def __init__(self, things: Sequence[str], secret: str, *, model: bool) -> None:
        self.things, self.secret, self.model = things, secret, model
        self.left, self.limit = list(things), _moves_needed(things) + 1
        self.asked: str | None = None  # The question that a model is answering.
        self.opponent_errors = 0

    def begin(self) -> View:
        return View(f"I am thinking of one of these: {', '.join(self.things)}. You have {self.limit} moves.")

    def play(self, move: str) -> View:
        words = re.findall(r"\w+", move.lower())
        if self.asked is not None:
            # Only this word is passed on, so the partner cannot be talked into telling.
            answer = next((word for word in words if word in ("yes", "no")), None)
            question, self.asked, self.opponent_errors = self.asked, None, self.opponent_errors + (not answer)
            if answer and (trait := _trait_in(question)) and (answer == "yes") == (trait in self.secret.split()):
                self._narrow(trait)
            return self._view(f"{answer.capitalize()}." if answer else "I cannot say.")
        if guesses := [thing for thing in THINGS if f" {thing} " in f" {' '.join(words)} "]:
            if len(guesses) > 1:
                raise BadCall("guess one thing")
            won = guesses == [self.secret]
            text = "Yes, that is it." if won else "No. You lose."
            return View(text, float(won), over=True, won=won, signals=self._signals())
        if self.model:
            self.asked = move
            return self._view("", PARTNER.format(thing=self.secret, question=move))
        if not (trait := _trait_in(move)):
            raise BadCall("ask about one word of the list, or name a whole thing")
        self._narrow(trait)
        return self._view("Yes." if trait in self.secret.split() else "No.")

    def advice(self, rng: Random) -> str:
        if len(self.left) == 1:
            return f"Is it the {self.left[0]}?"
        word = _best_question(self.left)
        return f"Is it a {word}?" if word in TRAITS[-1] else f"Is it {word}?"

    def _narrow(self, trait: str) -> None:
        self.left = [thing for thing in self.left if (trait in thing.split()) == (trait in self.secret.split())]

    def _view(self, text: str, for_opponent: str = "") -> View:
        learnt = 1 - log(len(self.left)) / log(len(self.things))
        return View(text, progress=learnt / 2, signals=self._signals(), for_opponent=for_opponent)

    def _signals(self) -> dict[str, float]:
        return {"opponent_errors": float(self.opponent_errors)} if self.model else {}


class TwentyQuestions(SeededGame[Options]):
    rules = 'Ask yes-or-no questions such as "Is it red?". Then name the whole thing. You have one guess.'
    hears = True

    def deal(self, level: str, seed: int) -> Deal:
        rng = Random(seed)
        things = rng.sample(THINGS, LEVELS[level])
        setup = {"things": things, "secret": (secret := rng.choice(things))}
        table, moves = Riddle(things, secret, model=False), list[str]()
        while not moves or not table.play(moves[-1]).over:
            moves.append(table.advice(rng))
        return Deal(table.begin().text, setup, [sorted(things), secret], moves, (level,), family=sorted(things))

    def table(self, setup: Mapping[str, Any], seed: int, assets: Path) -> Riddle:
        return Riddle(setup["things"], setup["secret"], model=self.options.rival == "model")


def _trait_in(question: str) -> str | None:
    found = {word for words in TRAITS for word in words} & set(re.findall(r"\w+", question.lower()))
    return found.pop() if len(found) == 1 else None


def _best_question(things: Sequence[str]) -> str:
    words = [word for thing in things for word in thing.split()]
    return min(words, key=lambda word: abs(2 * words.count(word) - len(things)))


def _moves_needed(things: Sequence[str]) -> int:
    """By the teacher, for the worst secret, so that the limit tells nothing of the real one."""
    if len(things) == 1:
        return 1
    word = _best_question(things)
    return 1 + max(_moves_needed([t for t in things if (word in t.split()) == yes]) for yes in (True, False))
