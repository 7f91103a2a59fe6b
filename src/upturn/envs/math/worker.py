"""math-verify in a process of its own, since an answer such as 9^9^9^9 can take any time and memory.

It reads a line of JSON for each comparison, and writes one.
"""

import json
import logging
import re
import resource
import signal
import sys
from fractions import Fraction
from typing import Any

MEGABYTES = 2048
ARITHMETIC = re.compile(r"(?:[\d\s+\-*/()]|\.(?!\s*[^\d\s+\-*/()eE])|(?<=[\d.])[eE](?=[-+]?\d))*", re.ASCII)


def forbid_code() -> None:
    """math-verify hands pieces of an answer to SymPy's parser, which calls `eval`.

    Its patterns are meant to let only arithmetic through. Here that is enforced, at the one door to `eval`.
    """
    from sympy.parsing import sympy_parser

    to_code = sympy_parser.stringify_expr

    def guarded(text: str, *arguments: Any, **options: Any) -> str:
        if not ARITHMETIC.fullmatch(text):
            raise ValueError("only arithmetic may be evaluated")
        return to_code(text, *arguments, **options)

    sympy_parser.stringify_expr = guarded


def allow_percentages() -> None:
    """latex2sympy 1.11 fails on each one under ANTLR 4.9, which DVC needs: it asks its parser for a rule it lacks."""
    from latex2sympy2_extended.antlr_parser import PSParser  # type: ignore[import-untyped]

    if not hasattr(PSParser.AtomContext, "FUNC_GAMMA"):
        PSParser.AtomContext.FUNC_GAMMA = lambda _: None


def compare(reference: str, answer: str) -> tuple[bool, str | None]:
    """Whether they are equal, and the answer in a spelling that equal ones tend to share."""
    from math_verify import parse, verify

    wanted, given = (parse(text, parsing_timeout=None) for text in (reference, answer))
    try:
        spelt = str(Fraction(str(given[0])) if getattr(given[0], "is_Number", False) else given[0])
    except Exception:  # Nothing was found, or SymPy cannot print it.
        spelt = None
    return verify(wanted, given, timeout_seconds=None), spelt


def main() -> None:
    replies, sys.stdout = sys.stdout, sys.stderr
    logging.disable()
    forbid_code()
    allow_percentages()
    compare(r"\boxed{\frac{x}{2}}", "It is 1/2")  # Lazy imports are not to count against the first answer.
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[1] == resource.RLIM_INFINITY:
        resource.setrlimit(resource.RLIMIT_AS, (MEGABYTES * 2**20,) * 2)
    print(file=replies, flush=True)
    for line in sys.stdin:
        reference, answer, seconds = json.loads(line)
        # The signal ends the process, even in the middle of one long multiplication. It counts CPU time, so that
        # a busy machine changes no verdict.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        result = compare(reference, answer)
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(result), file=replies, flush=True)


if __name__ == "__main__":
    main()
