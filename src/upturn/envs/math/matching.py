"""Whether an answer is the reference. Plain numbers are compared here, and all else by math-verify."""

import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from fractions import Fraction
from importlib.util import find_spec

from upturn.envs.math import worker
from upturn.envs.math.answers import as_latex, final, is_prose, number, plain, result_in
from upturn.envs.pool import Pool, Process, end_all
from upturn.errors import InputError

MAX_VOTE_CHARS = 200


@dataclass(frozen=True)
class Match:
    right: bool
    vote: str | None  # Equal for answers that mean the same, as far as that can be told without the reference.


def require(module: str) -> None:
    if not find_spec(module):
        raise InputError(f"env.name is math, which needs {module.replace('_', '-')}; install upturn's extra [math]")


def match_exactly(reference: str, text: str) -> Match:
    """The answer must be worked out: the sum that the question asks for is equal to its result, but is no answer."""
    if (value := result_in(final(text))) is None:
        return Match(False, None)
    return Match((wanted := number(reference)) is not None and _same(wanted, value), str(value))


def _same(wanted: Fraction, value: Fraction) -> bool:
    """Apart from the noise of floating point, as in 17.999999999999996."""
    return abs(wanted - value) <= min(abs(wanted), Fraction(10**6)) / 10**12


class Matcher:
    """Safe to call from many threads, each of which gets a worker."""

    def __init__(self, seconds: float) -> None:
        self.seconds, self._pool = seconds, Pool(_start_worker)

    def __call__(self, reference: str, text: str) -> Match:
        if not (given := final(text)):
            return Match(False, None)
        wanted, value = number(reference), number(given)
        if wanted is not None and value is not None:
            if (same := _same(wanted, value)) or abs(wanted - value) > 1e-5:
                return Match(same, str(value))
            if abs(wanted) < 1e-3:  # math-verify rounds to six places, which makes all small numbers equal.
                return Match(abs(wanted - value) <= max(abs(wanted) / 1000, 0 if wanted else 1e-12), str(value))
        if re.fullmatch(r"[^\W\d_]{3}(?:[^\W\d_]| )*", plain(reference)):  # As a product, a word equals its anagrams.
            word = plain(given).casefold()
            return Match(word == plain(reference).casefold(), word[:MAX_VOTE_CHARS])
        right, spelt = self._ask(_for_parser(reference), _for_parser(given))
        vote = spelt if value is None else str(value)
        # math-verify lets a percent sign be left out only after a whole number.
        bare = {re.sub(r"(?<=\d) ?\\?%\Z", "", plain(each)) for each in (reference, given)}
        return Match(right or len(bare) == 1, vote and vote[:MAX_VOTE_CHARS])

    def close(self) -> None:
        self._pool.close()

    def _ask(self, reference: str, answer: str) -> tuple[bool, str | None]:
        try:
            with self._pool.borrowed() as process:
                assert process.stdin and process.stdout
                print(json.dumps([reference, answer, self.seconds]), file=process.stdin, flush=True)
                right, spelt = json.loads(process.stdout.readline())
        except json.JSONDecodeError:  # The answer took more time, memory or stack than there is.
            return False, None
        return right, spelt


def _start_worker() -> Process:
    require("math_verify")
    settled = os.environ | {"PYTHONHASHSEED": "0", "OPENBLAS_NUM_THREADS": "1"}
    pipe, command = subprocess.PIPE, [sys.executable, "-P", worker.__file__]
    process = subprocess.Popen(command, stdin=pipe, stdout=pipe, text=True, env=settled, start_new_session=True)
    if not (process.stdout and process.stdout.readline()):
        end_all([process])
        raise RuntimeError("math-verify's worker did not start")
    return process


def _for_parser(text: str) -> str:
    """In prose, math-verify looks for the answer. A formula it reads whole only in a box."""
    if (value := number(text)) is not None and "e" in text.lower():  # It takes 1e-5 for e - 5.
        text = f"{float(value):.20f}" if abs(value) < 1 else str(value)
    return text if is_prose(text) else f"\\boxed{{{as_latex(text)}}}"
