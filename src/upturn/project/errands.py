"""A job for a worker that shares no disk: what goes there, how the worker sets it up, and what comes back."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from upturn.belongings import Belongings, fixed_paths, is_outside, mirrored
from upturn.project import layout
from upturn.project.code import own_files
from upturn.project.commands import git
from upturn.project.exits import exit_with
from upturn.project.locks import locked
from upturn.project.orchestration.pools import run_on_pool
from upturn.project.params import changed_text
from upturn.project.stage import FINISHED, Work, discard_work, is_finished, stage_files
from upturn.project.transit import Remote, Transit, files_in_folders, public, remote_named
from upturn.settings import Settings
from upturn.store.files import REPORT, link_file, remove, replacing, write_text
from upturn.store.folders import files_in
from upturn.store.readers import read_text

NOTES = Path(layout.PRIVATE, "notes")
OUTSIDE = Path("outside")  # In the worker's copy of the project: what the params name beyond the original.
CONTESTS, WORK = Path(layout.PRIVATE, "contests"), Path(layout.PRIVATE, "work")


def fill_on_pool(work: Work, pool: str) -> None:
    stored = {}
    if work.settings.workers.remote:
        discard_work(is_finished)
        stored = _inputs(work)
    run_job(work.settings, pool, work.label, work.key, [work.name, str(work.number)], stored)


def _inputs(work: Work) -> dict[Path, Path]:
    rounds = len(work.settings.rounds)
    stored = files_in_folders([layout.PLAN, *stage_files(work.name, work.number, rounds)[0]])
    if work.name in ("rollout", "update"):
        stored |= {file: file for file in layout.SFT.glob("*.json")}
    if work.name == "evaluate":
        stored |= {step / REPORT: step / REPORT for step in layout.step_folders(rounds)}
    return stored


def run_job(
    settings: Settings, pool: str, label: str, key: str, arguments: Sequence[str], stored: dict[Path, Path]
) -> None:
    """It leaves here what it would have left on a shared disk. `stored` are its inputs beside the project's files."""
    workers = settings.workers
    if not workers.remote:
        run_on_pool(pool, label, key, arguments, workers)
        return
    transit = Transit(remote := remote_named(workers.remote), layout.private_folder() / "tmp-transit")
    belongings = Belongings.of(settings, arguments[0])
    copied = {mirrored(file, OUTSIDE): file for file in [*_project_files(settings, belongings), *belongings.files]}
    errand = {"remote": public(remote), "parcel": transit.send(stored, copied), "changes": belongings.changes(OUTSIDE)}
    with transit.received(run_on_pool(pool, label, key, arguments, workers, errand)) as parcel:
        for place in (place for place in parcel if place.parent == NOTES):
            (notes := layout.home_folder() / NOTES.name).mkdir(exist_ok=True)
            (notes / place.name).write_bytes(parcel[place].read_bytes())
        for result in {Path(*place.parts[:3]) for place in parcel if Path(*place.parts[:2]) in (WORK, CONTESTS)}:
            with replacing(result) as draft:
                for place in (place for place in parcel if place.is_relative_to(result)):
                    link_file(parcel[place], draft / place.relative_to(result))


def _project_files(settings: Settings, belongings: Belongings) -> list[Path]:
    """Those that git tracks or the params name. Any other may hold keys, as may a hidden one in a named folder."""
    tracked = map(Path, git("ls-files", "-z").split("\0"))
    scripts = [*Path("stages").glob("*.py"), *Path("flows").glob("*.py"), *own_files(belongings.modules)]
    named = [path for path in fixed_paths(settings) if path.exists() and not is_outside(path)]
    files = {*tracked, *scripts, *(file for path in named for file in files_in(path)), layout.PARAMS} - {layout.LOCK}
    inputs = (file for file in files if not any(map(file.is_relative_to, (*layout.OUTPUTS, Path(".dvc")))))
    return [file for file in inputs if file.is_file()]


def do_errand(arguments: Sequence[str], remote: Remote, parcel: str, changes: dict[str, Any]) -> None:
    """On the worker, in its folder for this project. Its last word is the hash of the parcel that goes back."""
    home = Path.cwd()
    transit, project = Transit(remote, home / "tmp", home / "cache"), home / "project"
    with locked(home / "lock", None):
        remove(transit.folder)
        with transit.received(parcel) as fetched:
            _replace_all_but_work(project, fetched)
        transit.tidy(parcel)
        os.chdir(project)
        if changes:
            write_text(layout.PARAMS, changed_text(read_text(layout.PARAMS), changes))
        environment = {**os.environ, layout.HOME_VARIABLE: str(project)}
        if status := subprocess.call([sys.executable, "-m", "flows.job", *arguments], env=environment):
            if status < 0:
                os.kill(os.getpid(), -status)
            sys.exit(status)
        answer = transit.send(files_in_folders(_results(arguments)), files_in_folders([NOTES]))
        print(f"Sent back as {answer}", flush=True)


def _replace_all_but_work(project: Path, fetched: dict[Path, Path]) -> None:
    """Work in progress stays, so a stage that comes back to this worker resumes."""
    project.mkdir(exist_ok=True)
    for old in project.iterdir():
        if old.name != layout.PRIVATE:
            remove(old)
    remove(project / CONTESTS)
    for place, file in fetched.items():
        link_file(file, project / place)


def _results(arguments: Sequence[str]) -> Iterable[Path]:
    if arguments[0] == "contest":
        return [Path(arguments[1])]
    return [mark.parent for mark in WORK.glob(f"{layout.label_of(arguments[0], int(arguments[1]))}-*/{FINISHED}")]


if __name__ == "__main__":
    exit_with(lambda: do_errand(sys.argv[2:], **json.loads(sys.argv[1])))
