"""The scripted teacher: look until what the reference reads has been seen, sometimes try it, then submit it."""

import re
from collections.abc import Iterator

from upturn.envs import Teacher
from upturn.envs.sql.lookup import Lookup, search_words
from upturn.envs.sql.naming import name_words
from upturn.envs.sql.schema import Table
from upturn.envs.sql.syntax import unquote, words
from upturn.tools import ToolCall


def look(lookup: Lookup, question: str, sql: str) -> Teacher:
    needed = lookup.read_by(sql)
    if not lookup.is_large:
        seen = yield ToolCall("schema", {})
        if any(table.describe() not in seen.text for table in needed):
            yield ToolCall("schema", {"tables": ", ".join(table.sql for table in needed)})
        return
    text = (yield ToolCall("search", {"words": search_words(question) or question})).text
    lacking = [table for table in needed if any(_unseen(table, sql, text))]
    # A table can be asked for once its name has been seen, if only as the target of a key.
    if lacking and all(re.search(rf"(^|-> ){re.escape(table.sql)}[(.]", text, re.MULTILINE) for table in lacking):
        text += "\n" + (yield ToolCall("schema", {"tables": ", ".join(table.sql for table in lacking)})).text
    # The question does not use the schema's words, so the teacher must know better.
    if names := [name for table in lacking for name in _unseen(table, sql, text)]:
        yield ToolCall("search", {"words": " ".join(dict.fromkeys(w for name in names for w in name_words(name)))})


def _unseen(table: Table, sql: str, text: str) -> Iterator[str]:
    """The names that the query takes from this table, and that the text does not show."""
    shown = {word for line in text.split("\n") if line.startswith(f"{table.sql}(") for word in words(line)}
    used = {unquote(word).lower() for word in words(sql)}
    if not shown:
        yield table.full_name
    yield from (column for column in table.columns if column.lower() in used and table.quote(column) not in shown)
