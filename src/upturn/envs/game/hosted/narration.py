"""What a player can see in a TextWorld game, told from its facts in as few words as will do."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

WAYS = ("north", "south", "east", "west")


def narrate(facts: Iterable[Any], infos: Mapping[str, Any]) -> str:
    true = {(fact.name, *(variable.name for variable in fact.arguments)) for fact in facts}
    held: dict[tuple[str, str], list[str]] = defaultdict(list)  # By relation and holder, such as ("in", "c_0").
    for relation, thing, holder in sorted(fact for fact in true if len(fact) == 3):
        held[relation, holder].append(thing)
    (room,) = (fact[2] for fact in true if fact[:2] == ("at", "P"))

    def told(thing: str) -> str:
        states = [state for state in ("open", "closed", "locked") if (state, thing) in true]
        inside = held["in", thing] if ("open", thing) in true else held["on", thing]
        notes = [*states, *([f"with {' and '.join(map(told, inside))}"] if inside else [])]
        notes += [f"for the {infos[fact[2]].name}" for fact in sorted(true) if fact[:2] == ("match", thing)]
        return infos[thing].name + (f" ({', '.join(notes)})" if notes else "")

    exits = []
    for way in WAYS:
        for other in held[f"{way}_of", room]:
            doors = [fact[2] for fact in true if fact[0] == "link" and (fact[1], fact[3]) == (room, other)]
            exits.append(f"{way} to the {infos[other].name}" + "".join(f" through the {told(d)}" for d in doors))
    lists = {
        "You see": [told(thing) for thing in held["at", room] if thing != "P"],
        "You carry": [told(thing) for thing in held["in", "I"]],
        "Exits": exits,
    }
    lines = (f"{title}: {', '.join(items)}." for title, items in lists.items() if items)
    return " ".join([f"You are in the {infos[room].name}.", *lines])
