"""Options that several commands have."""

from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Changes = Annotated[
    list[str] | None, typer.Option("-S", "--set", metavar="KEY=VALUE", help="Set a param. May be repeated.")
]
Env = Annotated[str, typer.Option(help="An environment's name, or module:Class.")]
Source = Annotated[
    str | None, typer.Option(help="Your own data: a file, a folder or an address. Default: embedded data.")
]
Questions = Annotated[str | None, typer.Option(help="A table of your own questions about the source.")]
