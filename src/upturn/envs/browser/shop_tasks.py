"""Tasks for the embedded shop. Each has orders and staff of its own, so no answer can be learned by heart."""

from collections.abc import Iterator
from random import Random

from upturn.envs.browser.reference import Action, Check, Reference, ToolName
from upturn.envs.browser.shop import DEEDS, Shop, place_of
from upturn.envs.browser.shop_server import CHANGES
from upturn.envs.problems import Problem

ITEMS, COLORS, CITIES, TEAMS, NAMES = map(
    str.split,
    (
        "lamp desk chair clock phone bike coat hat bag cup rug bed tent boat drum kite pen mirror",
        "red blue green black white pink gray brown yellow purple",
        "Paris Rome London Berlin Madrid Tokyo Boston Dublin Vienna Cairo Delhi Sydney Moscow Athens Chicago Toronto "
        "Denver Miami Seattle Oxford Venice Geneva Dallas Houston",
        "north south east west day night air sea rail road lake river",
        "Ann Bob Carl Dan Eve Fred Grace Hugh Ian Jane Kim Lee Mary Nick Oscar Paul Rose Sam Tom Victor Will Alice Ben "
        "Emma George Helen Jack Laura Mike Peter Ruth Sarah Tim Anna David Maria",
    ),
)
PHRASINGS = {
    "route": ["Where does {order} {way}?", "Which city does {order} {way}?", "Name the {end} of {order}."],
    "who": ["Who is the {job} of {order}?", "Who {does} {order}?", "Name the {job} for {order}."],
    "staff": [
        "What is the {fact} of the {job} of {order}?",
        "Name the {job}'s {fact} for {order}.",
        "Someone {does} {order}. In which {fact}?",
    ],
    "close": ["{deed} {order}.", "Please {verb} {order} now.", "Open {order} and {verb} it."],
    "settle": [
        "Ship {order} if it is paid, else cancel it.",
        "Cancel {order} if it is unpaid, else ship it.",
        "Ship or cancel {order}, by whether it is paid.",
    ],
    "send": [
        "Send {order} to {city}.",
        "Change the city of {order} to {city}.",
        "{city} is the new address for {order}.",
    ],
    "return": ["Send {order} back where it came from.", "Return {order} to its origin.", "Turn {order} back."],
}
WAYS = {"from": {"way": "come from", "end": "origin"}, "to": {"way": "go to", "end": "destination"}}
JOBS = {"packer": "packs", "driver": "drives"}


def problems(count: int, orders: int, lookups: float, seed: int) -> Iterator[Problem]:
    """A share of them, `lookups`, name the order by its goods and not by its customer."""
    for number in range(count):
        rng = Random(f"{seed}/{number}")
        yield _problem(list(PHRASINGS)[number % len(PHRASINGS)], _shop(orders, rng), rng.random() < lookups, rng)


def _problem(kind: str, shop: Shop, is_lookup: bool, rng: Random) -> Problem:
    customer, order = rng.choice(list(shop.orders.items()))
    way, job, fact = rng.choice(list(WAYS)), rng.choice(list(JOBS)), rng.choice(["city", "team"])
    city = order["from"] if kind == "return" else rng.choice([c for c in CITIES if c not in order.values()])
    deed = rng.choice(list(DEEDS)) if kind == "close" else "Ship" if order["paid"] else "Cancel"

    def step(tool: ToolName, name: str, text: str = "", path: str = f"/order/{customer}") -> Action:
        return Action(tool=tool, text=f"{name}: {text}" if text else name, at=place_of(name, shop.page(path) or []))

    closing = ("", [step("click", deed)], DEEDS[deed])
    sending = ("", [step("type", "City", city), step("click", "Save")], f"sent to {city}")
    answer, steps, change = {
        "route": (order[way], [], ""),
        "who": (order[job], [], ""),
        "staff": (shop.staff[order[job]][fact], [step("click", order[job])], ""),
        "close": closing,
        "settle": closing,
        "send": sending,
        "return": sending,
    }[kind]
    check = Check(route=CHANGES, equals={customer: [change]} if change else {})
    actions = [step("click", customer, path="/"), *steps]
    reference = Reference(answer=[answer] if answer else [], checks=[check], actions=actions)
    named = f"the {order['goods']}" if is_lookup else f"{customer}'s order"
    words = {"job": job, "does": JOBS[job], "fact": fact, "city": city, "deed": deed, "verb": deed.lower()}
    question = rng.choice(PHRASINGS[kind]).format(order=named, **words, **WAYS[way])
    given = {"setup": {"orders": shop.orders, "staff": shop.staff}}
    return Problem(question, reference.stored(), given, (kind, "lookup") if is_lookup else (kind,))


def _shop(size: int, rng: Random) -> Shop:
    """Orders share their items and their colours, so it takes both words to find one."""
    names, items, colors = rng.sample(NAMES, size + 4), rng.sample(ITEMS, 2), rng.sample(COLORS, (size + 1) // 2)
    facts = zip(names[size:], rng.sample(CITIES, 4), rng.sample(TEAMS, 4), strict=True)
    staff = {name: {"city": city, "team": team} for name, city, team in facts}
    orders = {}
    for name, goods in zip(names[:size], (f"{color} {item}" for color in colors for item in items), strict=False):
        values = (goods, *rng.sample(CITIES, 2), *rng.sample(list(staff), 2), rng.random() < 0.5)
        orders[name] = dict(zip(("goods", "from", "to", "packer", "driver", "paid"), values, strict=True))
    return Shop(orders, staff)
