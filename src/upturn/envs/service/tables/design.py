"""A database that a model writes for a scenario, as in Agent World Model. A script that fails is sent back to it."""

import re
import sqlite3
from contextlib import closing
from pathlib import Path

from upturn.hashing import seed_of
from upturn.models import ChatModel, Withheld
from upturn.records import Message

INSTRUCTION = (
    "Design the SQLite database behind the service that you are given. Write 3 to 6 tables, each with an INTEGER "
    "PRIMARY KEY, a column of distinct names or titles, and fitting REFERENCES and CHECK constraints. Then insert 15 "
    "to 30 realistic rows into each. Reply with only the CREATE TABLE and INSERT statements."
)
RETRIES = 4
MAX_STEPS, MAX_PAGES, MAX_VALUE_BYTES = 10**7, 2**13, 2**16


def design(model: ChatModel, scenario: str, target: Path, seed: int) -> bool:
    """Whether `target` could be written."""
    messages: list[Message] = [{"role": "system", "content": INSTRUCTION}, {"role": "user", "content": scenario}]
    for _ in range(RETRIES + 1):
        try:
            text = model.chat(messages, seed=seed_of(seed, scenario))["content"]
        except Withheld:
            return False
        if not (fault := _build("\n".join(re.findall(r"```\w*\n(.*?)```", text, re.DOTALL)) or text, target)):
            return True
        messages += [
            {"role": "assistant", "content": text or "(nothing)"},
            {"role": "user", "content": f"That fails: {fault:.300}. Send the whole script again."},
        ]
    return False


def _build(script: str, target: Path) -> str | None:
    """In memory, with no way to a file. Returns the fault, if there is one."""
    verdicts = {sqlite3.SQLITE_ATTACH: sqlite3.SQLITE_DENY, sqlite3.SQLITE_PRAGMA: sqlite3.SQLITE_IGNORE}
    with closing(sqlite3.connect(":memory:", isolation_level=None)) as connection:
        connection.execute(f"PRAGMA max_page_count = {MAX_PAGES}")
        connection.execute(f"PRAGMA temp.max_page_count = {MAX_PAGES}")
        connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, MAX_VALUE_BYTES)
        connection.set_progress_handler(lambda: 1, MAX_STEPS)
        connection.set_authorizer(lambda action, *_: verdicts.get(action, sqlite3.SQLITE_OK))
        try:
            connection.executescript(script)
            connection.commit()
            connection.set_authorizer(None)
            if orphan := connection.execute("PRAGMA foreign_key_check").fetchone():
                return f"a row of {orphan[0]} refers to none of {orphan[2]}"
        except (sqlite3.Error, ValueError) as error:
            return str(error)
        if not connection.total_changes:
            return "no row is inserted"
        with closing(sqlite3.connect(target)) as file:
            connection.backup(file)
    return None
