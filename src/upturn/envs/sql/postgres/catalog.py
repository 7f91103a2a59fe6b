"""What a server holds, cut down to what the lists allow."""

import re
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from upturn.envs.sql.access import Access, Name, Relation
from upturn.envs.sql.postgres.lexer import quoted
from upturn.envs.sql.postgres.vocabulary import FUNCTIONS
from upturn.envs.sql.schema import ForeignKey, Table

Ask = Callable[[str], list[tuple[Any, ...]]]
Kind = Literal["number", "text", "object", "other"]  # A value of kind "object" names something in the catalogs.
RELATIONS = """
    SELECT c.oid, nspname, relname, relkind IN ('v', 'm'), NOT relispartition AND relispopulated
        AND has_schema_privilege(n.oid, 'USAGE')
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname !~ '^pg_' AND nspname != 'information_schema'
        AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
    ORDER BY nspname, relname"""
COLUMNS = """
    SELECT attrelid, attnum, attname, has_column_privilege(attrelid, attnum, 'SELECT'), t.typcategory,
        format_type(coalesce(nullif(t.typbasetype, 0), t.oid), NULL)
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid WHERE attnum > 0 AND NOT attisdropped AND attrelid >= 16384
    ORDER BY attrelid, attnum"""
KEYS = """
    SELECT conrelid, array_to_string(conkey, ' '), confrelid, array_to_string(confkey, ' ')
    FROM pg_constraint WHERE contype IN ('p', 'f') ORDER BY conrelid, conkey, conname"""
# pg_depend leaves out built-in functions and tables, and whole rows. A view's stored tree has them all.
VIEWS = "SELECT ev_class, ev_action::text FROM pg_rewrite WHERE ev_type = '1' AND ev_class >= 16384"
VIEW_COLUMNS = """
    SELECT ev_class, refobjid, refobjsubid FROM pg_rewrite r JOIN pg_depend ON objid = r.oid
    WHERE classid = 'pg_rewrite'::regclass AND refclassid = 'pg_class'::regclass AND refobjsubid > 0"""
GENERATED = """
    SELECT adrelid, adnum, adbin::text FROM pg_attrdef JOIN pg_attribute ON (attrelid, attnum) = (adrelid, adnum)
    WHERE attgenerated != ''"""
# Functions whose result depends on their arguments and on no table.
PURE = f"""
    SELECT p.oid FROM pg_proc p JOIN pg_language l ON l.oid = prolang
    WHERE CASE WHEN p.oid < 16384
        THEN provolatile = 'i' OR proname = ANY ('{{{",".join(sorted(FUNCTIONS))}}}')
            OR p.oid IN (SELECT oprcode FROM pg_operator UNION SELECT castfunc FROM pg_cast)
        ELSE provolatile = 'i' AND lanname = 'c' END"""
NUMBERS = ("smallint", "integer", "bigint", "numeric", "real", "double precision")
SHORT_TYPES = {" without time zone": "", " with time zone": "tz", "character varying": "varchar"}


@dataclass(frozen=True)
class Exposed:
    schema: str
    table: Table
    kinds: dict[str, Kind]
    fenced: bool


@dataclass(frozen=True)
class Catalog:
    name: str
    exposed: list[Exposed]
    reserved: frozenset[str]  # Keywords that cannot be a table's name.

    @cached_property
    def by_name(self) -> dict[str, Exposed]:
        """Those that the login's search path finds."""
        return {entry.table.name: entry for entry in self.exposed if not entry.table.schema}

    @cached_property
    def by_schema(self) -> dict[tuple[str, str], Exposed]:
        return {(entry.schema, entry.table.name): entry for entry in self.exposed}


def read_catalog(ask: Ask, search_path: list[str], access: Access) -> Catalog:
    keywords: dict[str, str] = dict(ask("SELECT word, catcode FROM pg_get_keywords() WHERE catcode != 'U'"))

    def quote(name: str) -> str:
        return name if re.fullmatch(r"[a-z_][a-z0-9_]*", name) and name not in keywords else quoted(name)

    listed = ask(RELATIONS)
    names: dict[int, Name] = {oid: (schema, name) for oid, schema, name, *_ in listed}
    columns: dict[int, dict[int, str]] = {oid: {} for oid in names}
    types: dict[Name, dict[str, tuple[Kind, str]]] = defaultdict(dict)
    for oid, number, column, granted, category, spelling in ask(COLUMNS):
        if oid in names:
            columns[oid][number] = column
            types[names[oid]] |= {column: _kind(category, spelling)} if granted == "true" else {}
    keys = [
        (names[oid], _named(columns[oid], own), names.get(parent), _named(columns.get(parent, {}), theirs))
        for oid, own, parent, theirs in ask(KEYS)
        if oid in names and (not parent or parent in names)
    ]
    relations = _relations(ask, names, columns)
    for name, own, parent, theirs in keys:
        if parent:
            relations[name].copies += [(a, parent, b) for a, b in zip(own, theirs, strict=True)]
    allowed = access.visible(relations)
    access.require_all_used()
    readable = {names[oid]: view == "true" for oid, _, _, view, usable in listed if usable == "true"}
    visible = {name: kept for name in readable if (kept := [c for c in allowed.get(name, ()) if c in types[name]])}
    found = {name: schema for on_path in reversed(search_path) for schema, name in relations if schema == on_path}

    def qualifier(name: Name) -> str:
        return "" if found.get(name[1]) == name[0] else name[0]

    primary, foreign = {}, defaultdict(list)
    for name, own, parent, theirs in keys:
        if not set(own) <= set(visible.get(name, ())):
            continue
        if parent is None:
            primary[name] = own
        elif set(theirs) <= set(visible.get(parent, ())):
            foreign[name].append(ForeignKey(own, parent[1], theirs, qualifier(parent)))
    exposed = []
    for name, kept in visible.items():
        shown, links = tuple(types[name][column][1] for column in kept), tuple(dict.fromkeys(foreign[name]))
        table = Table(name[1], tuple(kept), primary.get(name, ()), links, qualifier(name), shown, quote)
        exposed.append(Exposed(name[0], table, {c: types[name][c][0] for c in kept}, readable[name] and bool(access)))
    reserved = frozenset(word for word, category in keywords.items() if category != "C")
    return Catalog(ask("SELECT current_database()")[0][0], exposed, reserved)


def _named(columns: dict[int, str], numbers: str | None) -> tuple[str, ...]:
    return tuple(columns[int(number)] for number in (numbers or "").split())


def _kind(category: str, spelling: str) -> tuple[Kind, str]:
    """And what the agent is told of the type, which is nothing for the usual ones."""
    if spelling in NUMBERS or category == "S":
        return "text" if category == "S" else "number", ""
    if re.fullmatch(r"(reg[a-z]+|aclitem)(\[\])?", spelling):
        return "object", ""
    for long, short in SHORT_TYPES.items():
        spelling = spelling.replace(long, short)
    spelling = {"E": "enum", "C": "record"}.get(category, spelling.rpartition(".")[2])
    return "text" if category in "BDEI" or spelling == "uuid" else "other", spelling


def _relations(ask: Ask, names: dict[int, Name], columns: dict[int, dict[int, str]]) -> dict[Name, Relation]:
    """With all the ways in which the data of one shows in another."""
    relations = {name: Relation(tuple(columns[oid].values())) for oid, name in names.items()}
    pure = {oid for (oid,) in ask(PURE)}

    def is_opaque(tree: str) -> bool:
        return not _numbers("funcid|opfuncid|aggfnoid|winfnoid", tree) <= pure

    for oid, tree in ask(VIEWS):
        if oid in names:
            view, read = relations[names[oid]], _numbers("relid", tree) - {oid, 0}
            view.opaque = is_opaque(tree) or not read <= names.keys()
            whole_rows = 0 in _numbers("varattno", tree)
            view.reads = {names[o]: set(columns[o].values() if whole_rows else ()) for o in read & names.keys()}
    for oid, other, number in ask(VIEW_COLUMNS):
        if oid in names and other in names and names[other] in relations[names[oid]].reads:
            relations[names[oid]].reads[names[other]].add(columns[other][number])
    for oid, number, tree in ask(GENERATED):
        if oid in names:
            inputs = {columns[oid].get(n, "") for n in _numbers("varattno", tree)}
            relations[names[oid]].computed[columns[oid][number]] = inputs
    for child, parent in ask("SELECT inhrelid, inhparent FROM pg_inherits"):
        if child in names and parent in names:
            relations[names[child]].parents.append(names[parent])
    return relations


def _numbers(fields: str, tree: str) -> set[int]:
    return set(map(int, re.findall(rf":(?:{fields}) (\d+)", tree)))
