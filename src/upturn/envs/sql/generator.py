"""The embedded source: small related databases whose names vary, so that a policy must read what it inspects."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from random import Random

from upturn.envs.sql.naming import plural
from upturn.envs.sql.syntax import quote

CATEGORIES = {
    "city": "Paris Lima Oslo Cairo Tokyo Rome Delhi Boston Sydney Madrid",
    "country": "France Peru Norway Egypt Japan Italy India Canada Kenya Spain",
    "region": "North South East West Central Coast",
    "color": "red green blue black white yellow silver",
    "status": "active closed pending paused retired",
    "grade": "basic standard premium gold trial",
    "language": "English French Spanish German Hindi Arabic",
    "genre": "drama comedy history fantasy crime travel",
    "material": "wood steel glass stone paper cotton",
    "season": "spring summer autumn winter",
}
NUMBERS = {
    "age": (18, 80),
    "budget": (100, 990),
    "capacity": (20, 900),
    "cost": (5, 500),
    "duration": (10, 240),
    "height": (50, 400),
    "length": (10, 600),
    "price": (5, 300),
    "rating": (1, 99),
    "revenue": (100, 990),
    "salary": (200, 990),
    "score": (1, 99),
    "size": (10, 500),
    "weight": (5, 250),
}
PEOPLE = "Ada Ben Cleo Dev Elena Femi Gus Hana Ivan Jade Kofi Lena Milo Nora Omar Pia Ravi Sara Tom Uma Vera Yuki"
FIRST_WORDS = "Amber Blue Bright Cedar Golden Grand Iron Little Maple Old Quiet Red Silver Stone Wild Winter"
SECOND_WORDS = "Bay Bridge Cloud Field Garden Harbor Hill Lake Moon Park River Road Star Tower Valley Wind"


@dataclass(frozen=True)
class Kind:
    naming: str  # The column that names a row. "person" is a name column that holds people's names.
    categories: str
    numbers: str


_PERSON = Kind("person", "city country language status", "age salary rating score height")
_PLACE = Kind("name", "city country region status", "budget capacity revenue size rating")
_WORK = Kind("title", "genre language status season", "price length rating duration score")
_THING = Kind("name", "color material grade status", "price weight cost size height")
_EVENT = Kind("title", "season status region grade", "cost duration budget capacity score")
KINDS = {
    noun: kind
    for kind, nouns in (
        (_PERSON, "author artist director doctor patient teacher student player employee pilot driver chef member"),
        (_PLACE, "store school hospital team company airline museum farm hotel studio club factory library port"),
        (_WORK, "book song film article course painting game show"),
        (_THING, "product car machine ship dish room plane tool"),
        (_EVENT, "project trip event tour contract workshop"),
    )
    for noun in nouns.split()
}
CHILDREN = {
    "author": "book article",
    "artist": "song painting tour",
    "director": "film show project",
    "doctor": "patient article",
    "teacher": "course student workshop",
    "driver": "car trip",
    "chef": "dish workshop",
    "store": "product employee tool",
    "school": "student teacher course",
    "hospital": "doctor patient room",
    "team": "player project event",
    "company": "employee product contract",
    "airline": "pilot plane trip",
    "museum": "painting tour event",
    "farm": "machine product tool",
    "hotel": "room employee event",
    "studio": "film game song",
    "club": "member event player",
    "factory": "machine car product",
    "library": "book member workshop",
    "port": "ship contract",
}
TABLE_STYLES = ("{one}", "{many}", "tbl_{one}", "t_{many}", "{one}_list", "{one}_data", "{one}_info", "dim_{one}")
COLUMN_STYLES = ("{column}", "{column}", "{one}_{column}", "{initial}_{column}")


def generate(path: Path, rng: Random) -> None:
    """Write a database with a parent table and one or two tables that refer to it."""
    parent = rng.choice(list(CHILDREN))
    children = rng.sample(CHILDREN[parent].split(), 2 if rng.random() < 0.2 else 1)
    table_style, column_style = rng.choice(TABLE_STYLES), rng.choice(COLUMN_STYLES)

    def table(noun: str) -> str:
        return quote(table_style.format(one=noun, many=plural(noun)))

    def column(noun: str, name: str) -> str:
        return quote(column_style.format(one=noun, initial=noun[0], column=name))

    parents = rng.randint(12, 20)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("PRAGMA synchronous = OFF")
        connection.execute("PRAGMA page_size = 1024")
        for noun in (parent, *children):
            rows = parents if noun == parent else rng.randint(40, 90)
            data: dict[str, list[object]] = {f"{column(noun, 'id')} INTEGER PRIMARY KEY": list(range(1, rows + 1))}
            data |= {f"{column(noun, name)} {kind}": values for name, kind, values in _columns(KINDS[noun], rows, rng)}
            if noun != parent:
                key = f"{parent}_id INTEGER REFERENCES {table(parent)}({column(parent, 'id')})"
                data[key] = [rng.randint(1, parents) for _ in range(rows)]
            connection.execute(f"CREATE TABLE {table(noun)} ({', '.join(data)})")
            insert = f"INSERT INTO {table(noun)} VALUES ({', '.join('?' * len(data))})"
            connection.executemany(insert, zip(*data.values(), strict=True))


def _columns(kind: Kind, rows: int, rng: Random) -> list[tuple[str, str, list[object]]]:
    def fill(value: Callable[[], object]) -> list[object]:
        return [value() for _ in range(rows)]

    firsts = (PEOPLE if kind.naming == "person" else FIRST_WORDS).split()
    names: list[object] = [*rng.sample([f"{a} {b}" for a in firsts for b in SECOND_WORDS.split()], rows)]
    category, number = rng.choice(kind.categories.split()), rng.choice(kind.numbers.split())
    levels = rng.sample(CATEGORIES[category].split(), 4)
    others = [
        (category, "TEXT", fill(lambda: rng.choice(levels))),
        (number, "INTEGER", fill(lambda: rng.randint(*NUMBERS[number]))),
    ]
    rng.shuffle(others)
    return [("name" if kind.naming == "person" else kind.naming, "TEXT", names), *others]
