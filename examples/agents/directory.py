"""A made-up firm's staff directory: the agents' tools. `python directory.py > tasks.jsonl` writes questions on it."""

import json
from random import Random

PROMPT = "Look it up, then say only the answer."
NAMES = """
Ada Alan Alice Amy Anna Ben Beth Bob Carl Clara Dan Dave Diana Ed Ella Emma Eric Eva Frank Fred Gary Grace Hans Helen
Henry Ian Iris Ivan Jack Jane Jim Joan Joe John Julia Karl Kate Kim Laura Leo Lily Lisa Lucy Luke Mark Mary Max Mia
Mike Nina Noah Nora Omar Oscar Paul Peter Rita Rose Ruth Sam Sara Simon Tim Tom Vera Will
""".split()  # noqa: SIM905
_rng = Random(0)
STAFF = {
    name: {
        **dict(zip(("boss", "mentor"), _rng.sample([other for other in NAMES if other != name], 2), strict=True)),
        "room": str(_rng.randint(10, 99)),
        "phone": str(_rng.randint(100, 999)),
    }
    for name in NAMES
}


def _field(name: str, field: str) -> str:
    return STAFF[name][field] if name in STAFF else "Nobody has that name."


def boss(name: str) -> str:
    """Their manager."""
    return _field(name, "boss")


def mentor(name: str) -> str:
    """Their coach."""
    return _field(name, "mentor")


def room(name: str) -> str:
    """Their office."""
    return _field(name, "room")


def phone(name: str) -> str:
    """Their number."""
    return _field(name, "phone")


TOOLS = [boss, mentor, room, phone]
PEOPLE = {
    "boss": ["{}'s boss", "the manager of {}", "the person whom {} reports to", "{}'s supervisor"],
    "mentor": ["{}'s mentor", "the coach of {}", "the person who trains {}", "{}'s tutor"],
}
QUESTIONS = {
    "room": ["Which room is {} in?", "Where does {} sit?", "I want to visit {}.", "Find the office of {}."],
    "phone": ["What is the phone of {}?", "How do I call {}?", "I want to ring {}.", "Find the extension of {}."],
    "boss": ["Who manages {}?", "Who is above {}?"],
    "mentor": ["Who coaches {}?", "Who mentors {}?"],
}


def tasks():
    """Each chain of lookups is asked for once, so no held-out question is a training one in other words."""
    rng = Random(1)
    chains = [(), *((first,) for first in PEOPLE), *((first, second) for first in PEOPLE for second in PEOPLE)]
    for name, chain, last in ((name, chain, last) for name in NAMES for chain in chains for last in QUESTIONS):
        words, found, replies = name, name, []
        for field in chain:
            forms = PEOPLE[field] if words == name else [form for form in PEOPLE[field] if form.endswith("{}")]
            words = rng.choice(forms).format(words)
        for field in (*chain, last):
            replies.append({"name": field, "arguments": {"name": found}})
            found = STAFF[found][field]
        yield {"question": rng.choice(QUESTIONS[last]).format(words), "answer": found, "replies": [*replies, found]}


if __name__ == "__main__":
    print(*map(json.dumps, tasks()), sep="\n")
