"""A PostgreSQL server of our own on loopback, and a company's database of 200 tables to put on it."""

import os
import secrets
import shutil
import signal
import socket
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import psycopg
import pyarrow.parquet as pq

SECRET = "SECRET"  # Every hidden value has it.
HIDDEN_NAMES = ("private_email", "payroll")
LISTS = {"exclude_tables": ["payroll"], "exclude_columns": ["customer.private_email"]}
AREAS = "sales support legal finance shipping factory research marketing travel security training".split()  # noqa: SIM905
THINGS = """
    team project contract ticket vendor budget report meeting asset request audit order review policy incident plan
    invoice account
    """.split()  # noqa: SIM905
NUMBERS = "amount cost hours score weight rating quantity duration".split()  # noqa: SIM905
CATEGORIES = {
    "status": ["open", "closed", "late"],
    "region": ["north", "south", "east", "west"],
    "priority": ["low", "normal", "urgent"],
    "channel": ["web", "phone", "mail"],
}
WORDS = "Alder Birch Cedar Delta Ember Flint Grove Harbor Iris Juniper Kestrel Lark Maple Nova Onyx Pine".split()  # noqa: SIM905
PEOPLE = f"""
    CREATE TABLE customer (id int PRIMARY KEY, name text, city varchar(20), joined date, private_email text);
    INSERT INTO customer SELECT n, 'Customer ' || n, (ARRAY['Oslo', 'Lima', 'Rome'])[n % 3 + 1],
        date '2020-01-01' + 40 * n, '{SECRET}' || n || '@example.com' FROM generate_series(1, 20) n;
    CREATE TABLE payroll (id int PRIMARY KEY, person text, salary numeric);
    INSERT INTO payroll SELECT n, '{SECRET} ' || n, 1000 * n FROM generate_series(1, 20) n;
"""


@dataclass(frozen=True)
class Server:
    """The roles `owner`, a superuser, and `reader` have the same password."""

    port: int
    password: str

    def url(self, database="company", user="reader"):
        return f"postgresql://{user}@127.0.0.1:{self.port}/{database}"

    def connect(self, database="company"):
        return psycopg.connect(self.url(database, "owner"), password=self.password, autocommit=True)

    def create(self, database, script):
        with self.connect("postgres") as connection:
            connection.execute(f"CREATE DATABASE {database}")
        with self.connect(database) as connection:
            connection.execute(script)
        return self.url(database)


def programs():
    """Debian keeps them off the PATH."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), *filter(None, [shutil.which("initdb")])]
    return Path(found[0]).parent if found else None


def forget_other_servers(environment):
    return {name: value for name, value in environment.items() if not name.startswith("PG")}


@contextmanager
def serving():
    user = "nobody" if os.getuid() == 0 else None  # PostgreSQL refuses to run as root.
    with TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as free:
        folder, server = Path(name), Server(free.getsockname()[1], secrets.token_hex(12))
        (folder / "password").write_text(server.password)
        for path in (folder, folder / "password") if user else ():
            shutil.chown(path, user)
        with (folder / "log").open("w") as log:
            how = {"user": user, "cwd": folder, "env": forget_other_servers(os.environ), "stdout": log, "stderr": log}
            login = ["-U", "owner", "-A", "scram-sha-256", "--pwfile", "password"]
            subprocess.run(
                [programs() / "initdb", "-N", "-E", "UTF8", "--no-locale", *login, "data"], check=True, **how
            )
            free.close()
            place = ["-h", "127.0.0.1", "-p", str(server.port), "-k", name]
            process = subprocess.Popen([programs() / "postgres", "-D", "data", "-F", *place], **how)
        try:
            while "ready to accept connections" not in (text := (folder / "log").read_text()):
                assert process.poll() is None, text
                time.sleep(0.05)
            with server.connect("postgres") as connection:
                connection.execute(f"CREATE ROLE reader LOGIN PASSWORD '{server.password}' IN ROLE pg_read_all_data")
            yield server
        finally:
            process.send_signal(signal.SIGINT)
            process.wait(60)


def company_script(tables=200, rows=20):
    return PEOPLE + departments_script(tables - 2, rows)


def departments_script(tables, rows=20):
    rng, statements = Random(0), []
    offices = ["", *(f"{first}{second}_".lower() for first, second in product(WORDS, WORDS))]
    for office, area, thing in list(product(offices, AREAS, THINGS))[:tables]:
        number, category = rng.choice(NUMBERS), rng.choice(list(CATEGORIES))
        columns = f"id int PRIMARY KEY, title text, {category} text, {number} int"
        link = "" if thing == "team" else f", team_id int REFERENCES {office}{area}_team"
        values = (
            f"({n}, '{' '.join(rng.sample(WORDS, 2))}', '{rng.choice(CATEGORIES[category])}', {rng.randrange(1000)}"
            + (f", {rng.randint(1, min(rows, 8))})" if link else ")")
            for n in range(1, rows + 1)
        )
        table = f"{office}{area}_{thing}"
        statements.append(f"CREATE TABLE {table} ({columns}{link}); INSERT INTO {table} VALUES {', '.join(values)};")
    return "\n".join(statements)


def files_with(folder, *texts):
    """Parquet is compressed, so it is read as a table."""
    found = []
    for file in (file for file in folder.rglob("*") if file.is_file()):
        raw = file.read_bytes()
        content = raw + repr(pq.read_table(file).to_pydict()).encode() if raw.startswith(b"PAR1") else raw
        found += [file.relative_to(folder).as_posix()] * any(text.encode() in content for text in texts)
    return found
