"""Tasks for the embedded server. Each has a desk of its own, so no answer can be learned by heart."""

import json
from collections.abc import Iterator
from random import Random

from upturn.envs.mcp.config import Server
from upturn.envs.mcp.reference import Call, Check, Reference
from upturn.envs.problems import Problem

SERVERS = {"desk": Server(factory=f"{__package__}.desk_server:make_server")}
OFFERED = ["find", "who", "close", "give"]
ITEMS, PLACES, TEAMS, NAMES = map(
    str.split,
    (
        "printer laptop phone monitor router camera lamp heater door clock fan kettle screen radio desk chair",
        "kitchen lobby office garage library attic hall cellar studio lab gym garden shop yard",
        "sales legal design support research finance media safety travel health sports music energy art",
        "Ann Bob Carl Dan Eve Fred Grace Hugh Ian Jane Kim Lee Mary Nick Oscar Paul Rose Sam Tom Victor Will Alice Ben "
        "Emma George Helen Jack Laura Mike Peter Ruth Sarah Tim Anna David Maria",
    ),
)
PHRASINGS = {
    "owner": ["Who has the {item} ticket in the {place}?", "Name the owner of the {place} {item} ticket."],
    "team": ["Which team has the {item} ticket in the {place}?", "Name the team behind the {place} {item} ticket."],
    "close": ["Close the {item} ticket in the {place}.", "The {place} {item} works again, so close its ticket."],
    "give": ["Give the {item} ticket in the {place} to {other}.", "{other} takes over the {place} {item} ticket."],
    "boss": ["Pass the {item} ticket in the {place} to its owner's boss.", "Escalate the {place} {item} ticket."],
}


def problems(count: int, seed: int) -> Iterator[Problem]:
    for number in range(count):
        yield _problem(list(PHRASINGS)[number % len(PHRASINGS)], Random(f"{seed}/{number}"))


def _problem(kind: str, rng: Random) -> Problem:
    names, (item, other_item), places = rng.sample(NAMES, 7), rng.sample(ITEMS, 2), rng.sample(PLACES, 3)
    staff = {name: [rng.choice(TEAMS), rng.choice([other for other in names if other != name])] for name in names}
    spots = [(thing, place) for thing in (item, other_item) for place in places]
    numbers = [str(number) for number in rng.sample(range(10, 100), len(spots))]
    tickets = {n: [*spot, owner, "open"] for n, spot, owner in zip(numbers, spots, names, strict=False)}
    number, (_, place, owner, _) = numbers[0], tickets[numbers[0]]
    tickets = dict(sorted(tickets.items()))
    other, (team, boss) = rng.choice(names[1:]), staff[owner]

    find, who = Call(tool="find", arguments={"word": item}), Call(tool="who", arguments={"name": owner})
    answer, calls, change = {
        "owner": ([owner], [find], None),
        "team": ([team], [find, who], None),
        "close": ([], [find, Call(tool="close", arguments={"number": number})], (owner, "closed")),
        "give": ([], [find, _give(number, other)], (other, "open")),
        "boss": ([], [find, who, _give(number, boss)], (boss, "open")),
    }[kind]
    after = {n: (t[2], t[3]) for n, t in tickets.items()} | ({number: change} if change else {})
    state = [Check(tool="dump", contains=f"[{n} {name} {status}]") for n, (name, status) in after.items()]
    setup = [{"tool": "load", "arguments": {"data": json.dumps([tickets, dict(sorted(staff.items()))])}}]
    question = rng.choice(PHRASINGS[kind]).format(item=item, place=place, other=other)
    return Problem(question, Reference(answer=answer, state=state, calls=calls).stored(), {"setup": setup}, (kind,))


def _give(number: str, name: str) -> Call:
    return Call(tool="give", arguments={"number_and_name": f"{number} {name}"})
