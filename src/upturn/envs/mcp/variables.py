"""`${NAME}` in a server's settings, so that secrets stay in the environment and out of whatever is stored."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from urllib.parse import parse_qsl, quote, urlsplit

from upturn.errors import InputError

VARIABLE = re.compile(r"\$\{(?:env:)?(\w+)(?::-([^}]*))?\}")
SECRET_NAME = re.compile(
    r"(token|key|secret|passw(or)?d|pass|pwd|authorization|auth|cookie|credentials|\bpat|_pat)$", re.I
)
# Under any name: a long run of letters and digits, as tokens have, or a token's scheme.
SECRET_VALUE = re.compile(r"\b(?:Bearer|Basic) +[^\s$]|(?<![A-Za-z\d])(?=[A-Za-z]*\d)(?=\d*[A-Za-z])[A-Za-z\d]{20}")
HARMLESS = re.compile(r"|true|false|none|[01]", re.I)
MIN_HIDDEN_CHARS = 6  # To hide a value such as "1" would garble every observation.


def expand(text: str, own: Mapping[str, str]) -> str:
    """`own` holds the variables that upturn sets, such as the port."""

    def value(found: re.Match[str]) -> str:
        name, default = found.groups()
        given = own.get(name, os.environ.get(name))
        if given is None and default is None:
            raise InputError(f"the environment variable {name} is not set")
        return given or default or ""

    return VARIABLE.sub(value, text)


def secrets_in(texts: Iterable[str], own: Iterable[str]) -> dict[str, str]:
    """The values of the variables that the texts name, each with the text to show in its place."""
    names = sorted({found[1] for text in texts for found in VARIABLE.finditer(text)} - set(own))
    values = {name: value for name in names if len(value := os.environ.get(name, "")) >= MIN_HIDDEN_CHARS}
    return {
        form: f"${{{name}}}"
        for name, value in values.items()
        for form in (value, json.dumps(value)[1:-1], quote(value, safe="", errors="replace"))
    }


def hide(text: str, secrets: Mapping[str, str]) -> str:
    for value in sorted(secrets, key=len, reverse=True):
        text = text.replace(value, secrets[value])
    return text


def refuse_secrets(named: Mapping[str, str], words: Iterable[str]) -> None:
    """Of variables or headers, and of a command line or addresses. The message never repeats the value."""
    pairs, words = list(named.items()), list(words)
    pairs += [(flag, value) for flag, value in pairwise(words) if flag.startswith("--") and not value.startswith("--")]
    pairs += [(found[1], found[2]) for word in words if (found := re.fullmatch(r"([\w-]+)(?:=|: ?)(.*)", word))]
    for address in (text for text in (*named.values(), *words) if "://" in text):
        if password := re.search(r"://[^/\s:@]*:([^/\s]*)@", VARIABLE.sub("", address)):
            pairs.append(("an address's password", password[1]))
        pairs += parse_qsl(urlsplit("?" + address.partition("?")[2]).query)
    pairs += [(found[1], found[2] or "") for text in (*named.values(), *words) for found in VARIABLE.finditer(text)]
    pairs += [(name, VARIABLE.sub(r"\2", value)) for name, value in pairs if VARIABLE.fullmatch(value)]
    pairs += [("an argument or the address", word) for word in words]
    for name, value in pairs:
        by_name = SECRET_NAME.search(name) and not VARIABLE.search(value) and not HARMLESS.fullmatch(value)
        if by_name or (SECRET_VALUE.search(VARIABLE.sub("$", value)) and not _is_file(value)):
            raise ValueError(
                f"{name if not SECRET_VALUE.search(name) else 'a setting'} looks like a secret, and these settings are "
                "stored; put it in an environment variable, and write ${ITS_NAME} here"
            )


def _is_file(word: str) -> bool:
    """Folders of caches and stores are named by hashes."""
    return word.startswith("/") and os.path.exists(word)  # noqa: PTH110  Path raises on a word that is too long.
