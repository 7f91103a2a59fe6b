"""Which tables and columns a query or a proposal names, in lower case: `table` and `table.column`."""

from itertools import pairwise

from upturn.envs.sql.lookup import Lookup
from upturn.envs.sql.schema import Table
from upturn.envs.sql.syntax import unquote, words


def names_in_query(lookup: Lookup, sql: str) -> set[str]:
    """It is read as words. A bare column that several of the query's tables have counts for the first."""
    tables = lookup.read_by(sql)
    spelt = [unquote(word).lower() for word in words(sql) if not word.startswith("'")]
    owners = {table.name.lower(): table for table in tables}
    for name, alias in pairwise(word for word in spelt if word != "as"):
        if name in owners and owners[name].name.lower() == name and alias.isidentifier():
            owners.setdefault(alias, owners[name])
    found = {table.full_name.lower() for table in tables}
    for owner, dot, word, after in zip(["", "", *spelt], ["", *spelt], spelt, [*spelt[1:], ""], strict=False):
        if after not in (".", "(") and dot not in ("from", "join", "as"):
            among = [owners[owner]] if dot == "." and owner in owners else tables
            if first := next((table for table in among if word in map(str.lower, table.columns)), None):
                found.add(f"{first.full_name.lower()}.{word}")
    return found


def names_in_proposal(lookup: Lookup, text: str) -> set[str]:
    """Of `table(column, column) table(column)`."""
    found, table, name, inside = set(), "", "", False
    for word in [*words(text), ","]:
        if word == "." or name.endswith(".") or (not name and word not in "(),;"):
            name += unquote(word)
            continue
        if name and inside:
            found.add(f"{table}.{name.lower()}")
        elif name:
            known = next(iter(lookup.named(name).values()), None)
            found.add(table := (known.full_name if known else name).lower())
        name, inside = "" if word in "(),;" else unquote(word), word == "(" or (inside and word != ")")
    return found


def proposal_for(lookup: Lookup, sql: str) -> str:
    names = names_in_query(lookup, sql)

    def written(table: Table) -> str:
        used = [table.quote(c) for c in table.columns if f"{table.full_name}.{c}".lower() in names]
        return f"{table.sql}({', '.join(used)})"

    return " ".join(map(written, lookup.read_by(sql)))
