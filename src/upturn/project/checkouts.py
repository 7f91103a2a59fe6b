"""A schedule's own copy of the project. DVC records inputs after a stage, so an edit in mid-run would be mistaken."""

import os
import re
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from upturn.errors import InputError, UpturnError
from upturn.evaluation.sets import set_paths
from upturn.hashing import digest
from upturn.project import layout
from upturn.project.cleaning import drop_unused
from upturn.project.commands import git
from upturn.project.launcher import sole_use
from upturn.project.params import changed_text, parse_settings
from upturn.project.plan import make_plans
from upturn.project.tracking import blaming_mlflow
from upturn.project.tracking.promotion import last_decision
from upturn.project.tracking.registry import Registry
from upturn.recipes import environment_of, recipe_of
from upturn.rollout.explorers.served import Served
from upturn.settings import NAME_PATTERN, Settings
from upturn.store.checkpoints import Checkpoint
from upturn.store.files import link_tree, read_report, replacing, write_report, write_text
from upturn.store.readers import read_text
from upturn.store.sources import is_local


def folder_of(schedule: str) -> Path:
    if not re.fullmatch(NAME_PATTERN, schedule) or len(schedule) > 64:
        raise InputError(
            f"a schedule's name is made of up to 64 letters, digits, - and _, but this is {schedule!r:.80}"
        )
    return layout.home_folder() / layout.CHECKOUTS / schedule


def committed_params() -> str:
    try:
        return git("show", f"HEAD:{layout.PARAMS}") + "\n"
    except UpturnError:
        raise InputError(f"this starts from the last commit, but none has {layout.PARAMS} at its root") from None


def uncommitted_files() -> list[str]:
    """Those that could change a run."""
    kinds = ["*.py", "*.yaml", "*.yml"]
    changed = git("diff", "--name-only", "--no-renames", "-z", "HEAD", "--", *kinds)
    new = git("ls-files", "--others", "--exclude-standard", "-z", *kinds)
    return [name for name in (changed + new).split("\0") if name]


class NotYet(Exception):
    """There is no reason to train. The message says why."""


def prepare(checkout: Path, changes: Mapping[str, Any], *, from_champion: bool) -> str:
    """Bring the checkout to the project's last commit, and change into it. Returns a hash of all that a run reads."""
    home = layout.home_folder().parent
    checkout.mkdir(parents=True, exist_ok=True)
    os.chdir(checkout)
    sys.path.insert(0, str(checkout))
    with sole_use():
        fetch(home)
        return _set_params(home, changes, from_champion)


def _set_params(home: Path, changes: Mapping[str, Any], from_champion: bool) -> str:
    text = changed_text(read_text(layout.PARAMS), changes)
    text = changed_text(text, anchored(parse_settings(text), home))
    text = changed_text(text, _frozen_episodes(parse_settings(text), home))
    if reason := recipe_of(parse_settings(text)).explorer.reason_to_wait():
        raise NotYet(reason)
    if from_champion:
        with blaming_mlflow():
            text = changed_text(text, _from_champion(parse_settings(text)))
    settings = parse_settings(text)
    write_text(layout.PARAMS, text)
    return digest(make_plans(settings), settings.promotion.model_dump())


def is_done(inputs: str) -> bool:
    """After a run that failed, not even the inputs from before it are done."""
    if _marker().exists() and read_report(_marker())["inputs"] == inputs:
        return True
    _marker().unlink(missing_ok=True)
    return False


def mark_done(inputs: str) -> str:
    """Tidies up, and returns what came of the run."""
    write_report(_marker(), {"inputs": inputs})
    with suppress(UpturnError), sole_use():  # Or every night's outputs would stay in the checkout's cache.
        drop_unused(history=True)
    return last_decision()


def _marker() -> Path:
    return layout.private_folder() / "done.json"


def fetch(home: Path) -> None:
    """The checkout's own `dvc.lock` says what it has trained, so the project's never takes its place."""
    for stale in Path(".git").glob("*.lock"):  # Of a run that was killed. No other is here now.
        stale.unlink()
    git("init", "--quiet")
    git("fetch", "--quiet", "--no-tags", "--update-shallow", str(home), "HEAD")
    git("update-ref", "--no-deref", "HEAD", "FETCH_HEAD")
    git("restore", "--source=HEAD", "--staged", "--worktree", "--", ".", f":!{layout.LOCK}", f":!{layout.METRICS}")
    if (keys := home / ".dvc/config.local").exists():  # A remote for workers may be named there.
        shutil.copy(keys, ".dvc")


def anchored(settings: Settings, home: Path) -> dict[str, Any]:
    """Sources are the live ones, committed or not. A model's folder is the project's unless git has it."""
    paths = {f"env.{key}": str(home / value) for key, value in environment_of(settings).paths().items()}
    paths |= {key: str(home / value) for key, value in set_paths(settings).items()}
    others = {"model.name": settings.model.name, "model.start": settings.model.start}
    for key, value in (others | {"sampler.program": settings.sampler.program}).items():
        if value and not Path(value).exists() and (home / value).exists():
            paths[key] = str(home / value)
    logs = [str(home / source) if is_local(source) else source for source in settings.sft.logs]
    return paths | ({"sft.logs": logs} if logs else {})


def _frozen_episodes(settings: Settings, home: Path) -> dict[str, Any]:
    """A server adds to its folder all the time, and every stage of a run must read the same."""
    if not (isinstance(explorer := recipe_of(settings).explorer, Served) and explorer.source):
        return {}
    if not (live := home / explorer.source).is_dir():
        raise InputError(f"rl.explorer.source: there is no folder {live}")
    with replacing(frozen := layout.private_folder() / "served") as draft:
        link_tree(live, draft, hidden=False)
    return {"rl.explorer.source": str(frozen)}


def _from_champion(settings: Settings) -> dict[str, Any]:
    """With no champion yet, the run is an ordinary one. Each champion gets its own seed, and so its own tasks."""
    registry = Registry(settings)
    if not (champion := registry.champion()):
        return {}
    folder = registry.download(champion)
    model = {f"model.{key}": value for key, value in Checkpoint.open(folder).model.items()}
    no_cold_start = {"sft.demonstrations": 0, "sft.logs": []}
    return model | no_cold_start | {"model.start": str(folder), "seed": settings.seed + int(champion.version)}
