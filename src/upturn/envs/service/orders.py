"""The embedded default: a small shop. Each task has orders of its own, so that no answer can be learned by heart."""

import json
from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from upturn.envs.problems import Problem
from upturn.envs.service.desk import Desk, Refused
from upturn.envs.service.goals import Fact, Goal
from upturn.envs.service.overlay import Overlay, Row
from upturn.tools import tool

INSTRUCTION = "Serve the customer. Ask for what you lack. At the end, answer or say Done."
NAMES, ITEMS, CITIES = map(
    str.split,
    (
        "Ann Bob Carl Dan Eve Fred Grace Hugh Ian Jane Kim Lee Mary Nick Oscar Paul Rose Sam Tom Victor Alice Ben Emma "
        "George Helen Jack Laura Mike Peter Ruth Sarah Tim Anna David Maria",
        "lamp desk chair fan clock radio phone kettle camera heater bike tent sofa mirror drill guitar coat watch",
        "Paris Rome London Berlin Madrid Tokyo Boston Sydney Cairo Delhi Dublin Vienna Athens Toronto Chicago Denver "
        "Miami Seattle Moscow Houston",
    ),
)
REMEDIES = {"pending": "cancel", "delivered": "refund"}
PHRASINGS = {
    "drop": ["I no longer want the {item}.", "I want my money back for the {item}.", "The {item} was a mistake."],
    "send": ["Send my {item} to {place}.", "My {item} should go to {place}.", "Please ship the {item} to {place}."],
    "where": ["Where is my {item} going?", "Which city is the {item} for?"],
    "follow": ["Send my {item} to the same city as my {other}.", "My {item} should go where the {other} goes."],
    "twin": ["I no longer want the {item} for {city}.", "The {city} {item} was a mistake."],
    "both": ["I no longer want the {item} and the {other}.", "The {item} and the {other} were mistakes."],
}
GREETINGS = ["I am {name}. ", "This is {name}. ", "{name} here. "]


class OrderDesk(Desk):
    """With `show_state`, the agent sees all orders as JSON at the start and after each change, as in ASIL."""

    def __init__(self, given: Mapping[str, Any], *, show_state: bool = False) -> None:
        fields = ("name", "item", "status", "city")
        rows = {number: dict(zip(fields, row, strict=True)) for number, row in sorted(given["orders"].items())}
        super().__init__(INSTRUCTION, Overlay(lambda _, key: rows.get(key)))
        self.numbers, self.show_state = list(rows), show_state

    @tool
    def find(self, name: str) -> str:
        """List a customer's orders."""
        own = [(n, row) for n, row in self._orders().items() if row["name"].casefold() == name.strip().casefold()]
        if not own:
            raise Refused("no such customer")
        return "\n".join(f"{number} {row['item']} {row['status']} {row['city']}" for number, row in own)

    @tool
    def cancel(self, number: str) -> str:
        """For a pending order."""
        return self._change(number, "pending", status="cancelled")

    @tool
    def refund(self, number: str) -> str:
        """For a delivered order."""
        return self._change(number, "delivered", status="refunded")

    @tool
    def send(self, number_and_city: str) -> str:
        """Change an order's city."""
        number, *words = number_and_city.replace(",", " ").split() or [""]
        if (city := " ".join(words).title()) not in CITIES:
            raise Refused("give a number and a city")
        return self._change(number, "pending", city=city)

    def preface(self) -> str:
        return json.dumps(self._orders()) if self.show_state else ""

    def _orders(self) -> dict[str, Row]:
        return {number: self.state.get("orders", number) or {} for number in self.numbers}

    def _change(self, number: str, required: str, **fields: str) -> str:
        if (row := self.state.get("orders", number := number.strip())) is None:
            raise Refused("no such order")
        if row["status"] != required:
            raise Refused(f"it is {row['status']}")
        self.state.put("orders", number, row | fields)
        return self.preface() or "OK"


def problems(count: int, seed: int, *, size: int, withheld: float, show_state: bool) -> Iterator[Problem]:
    """`size` is how many orders the customer has. With the state in view, nothing needs looking up."""
    for number in range(count):
        kind = list(PHRASINGS)[number % len(PHRASINGS)]
        yield _problem(kind, Random(f"orders/{seed}/{number}"), size, withheld, looks=not show_state)


def _problem(kind: str, rng: Random, size: int, withheld: float, *, looks: bool) -> Problem:
    name, stranger = rng.sample(NAMES, 2)
    items = rng.sample(ITEMS, size)
    new, *cities = rng.sample(CITIES, size + 2)
    numbers = [str(number) for number in rng.sample(range(10, 100), size + 1)]
    statuses = [rng.choice(list(REMEDIES)) for _ in numbers]
    if kind in ("send", "follow", "where"):
        statuses[0] = "pending"
    if kind == "twin":
        items[1] = items[0]
    rows = zip([name] * size + [stranger], [*items, items[0]], statuses, cities, strict=True)
    given = {"orders": dict(sorted(zip(numbers, map(list, rows), strict=True)))}

    drops = [(REMEDIES[status], {"number": number}) for number, status in zip(numbers, statuses, strict=True)]
    writes = {
        "drop": drops[:1],
        "twin": drops[:1],
        "both": drops[:2],
        "send": [("send", {"number_and_city": f"{numbers[0]} {new}"})],
        "follow": [("send", {"number_and_city": f"{numbers[0]} {cities[1]}"})],
        "where": [],
    }[kind]
    # At most one fact is withheld, and none where there are two writes, so that four turns are enough.
    hidden = rng.choice(["name", "city"] if kind == "send" else ["name"])
    hidden = hidden if rng.random() < withheld and kind != "both" else ""
    who = Fact(topic="name", question="What is your name?", cues=("name", "who"), answer=f"I am {name}.", value=name)
    facts = [who.model_copy(update={"needed": hidden == "name"})]
    if kind == "send":
        cues, needed = ("city", "where", "address"), hidden == "city"
        facts += [Fact(topic="city", question="Which city?", cues=cues, answer=f"To {new}.", value=new, needed=needed)]

    place = "another city" if hidden == "city" else new
    request = rng.choice(PHRASINGS[kind]).format(item=items[0], other=items[1], city=cities[0], place=place)
    question = request if hidden == "name" else rng.choice(GREETINGS).format(name=name) + request
    goal = Goal(
        actions=[("find", {"name": name})] * looks + writes,
        facts=facts,
        statements=cities[:1] if kind == "where" else [],
        rivals=cities[1:] if kind == "where" else [],
        key_words=[word for word in dict.fromkeys([name, *items[:2], new, cities[0]]) if word in question],
    )
    tags = (kind, "asks") if hidden else (kind,)
    return Problem(question, OrderDesk(given).reached(goal).reference(), given, tags)
