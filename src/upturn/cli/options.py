"""Options that several commands have."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Changes = Annotated[
    list[str] | None, typer.Option("-S", "--set", metavar="KEY=VALUE", help="Set a param. May be repeated.")
]
Env = Annotated[str, typer.Option(help="An environment's name, or module:Class.")]
Source = Annotated[
    Path | None, typer.Option(help="A SQLite file, a SQL dump, or a Spider or BIRD folder. Default: embedded data.")
]
Questions = Annotated[Path | None, typer.Option(help="Your own questions and gold queries, as CSV, JSON or JSONL.")]
