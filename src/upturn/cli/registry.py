"""Commands for the model registry: promote, rollback and versions."""

from dataclasses import asdict
from typing import Annotated

import typer

from upturn.cli.options import Json
from upturn.cli.output import plain, print_json
from upturn.project import layout
from upturn.project.exits import interrupt_on_signals
from upturn.project.params import load_settings


def promote(as_json: Json = False) -> None:
    """Make the trained policy the champion, if it beats the present one on the reserved tasks."""
    from upturn.project.commands import require_current
    from upturn.project.launcher import sole_use
    from upturn.project.tracking import promotion

    layout.enter_project()
    interrupt_on_signals()
    with sole_use():
        require_current(settings := load_settings())
        decision = promotion.promote(settings, even_if_rolled_back=True)
    if as_json:
        print_json(asdict(decision))
    else:
        print(plain(decision.describe()))


def rollback(
    to: Annotated[int | None, typer.Option(help="An earlier champion's version. Default: the last one.")] = None,
    as_json: Json = False,
) -> None:
    """Give the champion alias back to the version that had it before."""
    from upturn.project.tracking.promotion import roll_back

    layout.enter_project()
    name, before, now = roll_back(load_settings(), to)
    if as_json:
        print_json({"model": name, "champion": now, "rolled_back": before})
    else:
        print(f"The champion of {name} is version {now} again, in place of {before}.")


def versions(as_json: Json = False) -> None:
    """List the registered policies, and what came of their contests."""
    from upturn.project.tracking import blaming_mlflow
    from upturn.project.tracking.promotion import REASON, STATUS
    from upturn.project.tracking.registry import Registry

    layout.enter_project()
    with blaming_mlflow():
        registry = Registry(load_settings())
        found, champion = registry.versions(), registry.champion()
    listed = [
        {
            "version": int(entry.version),
            "uri": f"models:/{registry.name}/{entry.version}",
            "champion": bool(champion) and str(entry.version) == str(champion.version),
            "run": entry.run_id,
            "tags": entry.tags,
        }
        for entry in found
    ]
    if as_json:
        print_json(listed)
        return
    for entry in listed:
        status = "champion" if entry["champion"] else entry["tags"].get(STATUS, "not tried")
        print(plain(f"{entry['uri']}  {status:<11}  run {entry['run']:.8}  {entry['tags'].get(REASON, '')}").rstrip())
    if not listed:
        print(f"{registry.name} has no version yet.")
