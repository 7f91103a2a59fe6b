"""The errors that a user is meant to read."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class UpturnError(Exception):
    """The work cannot go on. Commands print the message and exit with `exit_code`."""

    exit_code = 1


class InputError(UpturnError):
    """Something the user gave is wrong. The message names the file, the place and the cause."""

    exit_code = 2


class Diverged(UpturnError):
    """The policy's numbers are no longer finite."""


class Outage(UpturnError):
    """A server gave no usable answer, even when asked again. That says nothing about the policy."""


class Gone(Outage):
    """The process that held some work has died. Another can do it again."""


def without_passwords(text: object) -> str:
    """Libraries quote whole addresses in their errors."""
    return re.sub(r"//[^/\s]*@", "//", str(text))


def suggestion(word: str, choices: Iterable[str], *, otherwise: str = "") -> str:
    """The end of a message about an unknown name: the nearest known one, or else all of them."""
    known = sorted(choices)
    if near := get_close_matches(word, known, n=20) or get_close_matches(word.lower(), known, n=20):
        swapped = [choice for choice in near if sorted(choice) == sorted(word)]  # The likeliest slip.
        return f"did you mean {(swapped or near)[0]}?"
    return otherwise or (f"choose from {', '.join(known)}" if known else "there is none to choose from")


def require_version(what: object, found: object, newest: int) -> None:
    """Refuse stored data that has no format version, or one from a later release."""
    if not isinstance(found, int) or isinstance(found, bool) or found < 1:
        raise InputError(f"{what}: no upturn format version was found in it")
    if found > newest:
        raise InputError(f"{what}: has format {found}, but this release reads up to {newest}; upgrade upturn")
