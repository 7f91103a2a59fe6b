"""Made-up inputs of any size. Each function writes into a folder, and gives the options that read what it wrote."""

import csv
import json
import sqlite3
from contextlib import closing
from itertools import accumulate, product
from random import Random

from tests.envs.sql.company import departments_script

SYLLABLES = ["".join(pair) for pair in product("bdfgklmnprstvz", "aiou")]
VOCABULARY, PASSAGE_WORDS = 50_000, 50
SHOP = """
CREATE TABLE maker (id INTEGER PRIMARY KEY, name TEXT, city TEXT);
CREATE TABLE item (id INTEGER PRIMARY KEY, title TEXT, size INTEGER, price INT, maker_id INT REFERENCES maker);
WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {makers} * 10)
INSERT INTO item SELECT i, 'Item' || i, i % 7, i * 37 % 991, i % {makers} + 1 FROM n;
INSERT INTO maker SELECT id, 'Maker' || id, 'City' || id % 23 FROM item WHERE id <= {makers};
"""


def word(number):
    return "".join(SYLLABLES[number // len(SYLLABLES) ** place % len(SYLLABLES)] for place in (2, 1, 0))


def title(number):
    return f"{word(-1 - number % 1000)} {word(-1001 - number // 1000)}".title()


def jsonl(path, rows):
    path.write_text("\n".join(map(json.dumps, rows)))
    return str(path)


def sqlite(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(f"BEGIN; {script} COMMIT;")
    return str(path)


def passages(folder, count):
    """Words that follow Zipf's law, with two links and a year on each page."""
    rng, words = Random(0), [word(number) for number in range(VOCABULARY)]
    zipf = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def page(number):
        prose = " ".join(rng.choices(words, cum_weights=zipf, k=PASSAGE_WORDS))
        near, rival = (title(rng.randrange(count)) for _ in range(2))
        text = f"It lies near {near}. Its rival is {rival}. It opened in {rng.randrange(1700, 2000)}. A {prose}."
        return {"title": title(number), "text": text}

    return {"name": "search", "source": jsonl(folder / "corpus.jsonl", map(page, range(count))), "walks": 150}


def questions(folder, count):
    rows = ({"question": f"Question {n}: what lies near {title(n % 1000)}?", "answer": n} for n in range(count))
    return passages(folder, 1000) | {"questions": jsonl(folder / "questions.jsonl", rows)}


def sums(folder, count):
    rows = (
        {"question": f"Ann has {n} pens and buys 7. How many?", "answer": f"{n}+7 = <<{n}+7={n + 7}>>\n#### {n + 7}"}
        for n in range(count)
    )
    return {"name": "math", "source": jsonl(folder / "problems.jsonl", rows)}


def programs(folder, count):
    def problem(n):
        tests = [f"assert f({x}) == {x + n}" for x in range(3)]
        return {"prompt": f"Add {n}.", "code": f"def f(x): return x + {n}", "test_list": tests}

    return {"name": "code", "source": jsonl(folder / "problems.jsonl", map(problem, range(count)))}


def repository(folder, files):
    for n in range(files):
        (folder / f"module{n}.py").write_text(f"def f(x):\n    return x + {n}\n" * 20)
    return folder


def shop(folder, count):
    """The database grows too: it has 55 rows for each task."""
    return {"name": "service", "count": count, "source": sqlite(folder / "shop.sqlite", SHOP.format(makers=5 * count))}


def tickets(folder, count):
    def task(n):
        state = [{"tool": "dump", "lacks": f"[{n} Ann open]"}]
        return {
            "question": f"Close {n}.",
            "state": state,
            "calls": [{"tool": "close", "arguments": {"number": str(n)}}],
        }

    servers = {"desk": {"factory": "upturn.envs.mcp.desk_server:make_server"}}
    (config := folder / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    return {"name": "mcp", "servers": str(config), "source": jsonl(folder / "tasks.jsonl", map(task, range(count)))}


def company(source, tables):
    return {
        "name": "sql",
        "source": source,
        "queries": 5 * tables,
        "exclude_columns": ["channel"],
        "teacher_tries": 0.0,
    }


def company_in_sqlite(folder, tables):
    return company(sqlite(folder / "company.sqlite", departments_script(tables)), tables)


def company_on_server(server, tables):
    url = server.create(f"company{tables}", "SELECT 1")
    with server.connect(f"company{tables}") as connection:
        for statement in departments_script(tables).splitlines():  # One transaction cannot lock so many tables.
            connection.execute(statement)
    return company(url, tables)


def orders(folder, rows):
    rng = Random(0)
    cells = ([n, word(rng.randrange(50)), word(rng.randrange(50)), rng.randrange(10**6) / 100] for n in range(rows))
    with (path := folder / "orders.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["id", "vendor", "product", "amount"], *cells])
    return {"name": "sql", "source": str(path), "queries": 50}


def as_log(row):
    return {"messages": [{"role": "user", "content": row.question}, {"role": "assistant", "content": row.answer}]}


WRITERS = {
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.json": lambda frame, path: frame.to_json(path, orient="records"),
    "rows.csv": lambda frame, path: frame.to_csv(path, index=False),
    "rows.parquet": lambda frame, path: frame.to_parquet(path),
    "rows.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "logs.jsonl": lambda frame, path: frame.apply(as_log, axis=1).to_json(path, orient="records", lines=True),
}


def table(name, folder, count):
    import pandas as pd

    rng, words = Random(0), [f"word{number}" for number in range(1000)]
    rows = [{"question": " ".join(rng.choices(words, k=25)), "answer": str(number)} for number in range(count)]
    WRITERS[name](pd.DataFrame(rows), folder / name)
    return str(folder / name)
