"""A job for a worker that shares no disk: what goes there, how the worker sets it up, and what comes back."""

import json
import os
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from upturn.evaluation.sets import set_environments
from upturn.project import layout
from upturn.project.commands import git
from upturn.project.exits import exit_with
from upturn.project.locks import locked
from upturn.project.orchestration.pools import run_on_pool
from upturn.project.stage import FINISHED, Work, stage_files
from upturn.project.transit import Remote, Transit, files_in_folders, public, remote_named
from upturn.recipes import environment_of, source_paths
from upturn.settings import Settings
from upturn.store.files import REPORT, flush, link_file, remove

NOTES = Path(layout.PRIVATE, "notes")
CONTESTS, WORK = Path(layout.PRIVATE, "contests"), Path(layout.PRIVATE, "work")


def fill_on_pool(work: Work, pool: str) -> None:
    rounds = len(work.settings.rounds)
    stored = files_in_folders([layout.PLAN, *stage_files(work.name, work.number, rounds)[0]])
    if work.name in ("rollout", "update"):
        stored |= {file: file for file in layout.SFT.glob("*.json")}
    if work.name == "evaluate":
        stored |= {step / REPORT: step / REPORT for step in layout.step_folders(rounds)}
    run_job(work.settings, pool, work.label, work.key, [work.name, str(work.number)], stored)


def run_job(
    settings: Settings, pool: str, label: str, key: str, arguments: Sequence[str], stored: dict[Path, Path]
) -> None:
    """It leaves here what it would have left on a shared disk. `stored` are its inputs beside the project's files."""
    workers = settings.workers
    if not workers.remote:
        run_on_pool(pool, label, key, arguments, workers)
        return
    transit = Transit(remote := remote_named(workers.remote), layout.private_folder() / "tmp-transit")
    errand = {"remote": public(remote), "parcel": transit.send(stored, _project_files(settings))}
    with transit.received(run_on_pool(pool, label, key, arguments, workers, errand)) as parcel:
        # The mark of finished work comes last.
        for place, file in sorted(parcel.items(), key=lambda own: own[0].name == FINISHED):
            if place.parent == NOTES:
                place.parent.mkdir(exist_ok=True)
                place.write_bytes(file.read_bytes())
            elif place.is_relative_to(WORK) or place.is_relative_to(CONTESTS):
                link_file(file, place)
                flush(place)


def _project_files(settings: Settings) -> list[Path]:
    """Those that git does not ignore, and any sources in the project that it does."""
    listed = map(Path, git("ls-files", "-z", "--cached", "--others", "--exclude-standard").split("\0"))
    environments = (environment_of(settings), *set_environments(settings).values())
    sources = [file for own in environments for file in own.source_files()] + source_paths(settings)
    sources += [Path(name) for name in (*settings.sft.logs, settings.model.start, settings.model.name) if name]
    inside = [path for path in sources if not path.is_absolute() and ".." not in path.parts]
    files = {*listed, *inside, *files_in_folders(inside), layout.PARAMS} - {layout.LOCK, layout.METRICS}
    return sorted(file for file in files if file.is_file() and file.parts[0] != ".dvc" and not _is_output(file))


def _is_output(file: Path) -> bool:
    return any(file.is_relative_to(output) for output in layout.OUTPUTS)


def do_errand(arguments: Sequence[str], remote: Remote, parcel: str) -> None:
    """On the worker, in its folder for this project. Its last word is the hash of the parcel that goes back."""
    home = Path.cwd()
    transit, project = Transit(remote, home / "tmp", home / "cache"), home / "project"
    with locked(home / "lock", None):
        remove(transit.folder)
        with transit.received(parcel) as fetched:
            _replace_all_but_work(project, fetched)
        transit.tidy(parcel)
        os.chdir(project)
        environment = {**os.environ, layout.HOME_VARIABLE: str(project)}
        if status := subprocess.call([sys.executable, "-m", "flows.job", *arguments], env=environment):
            if status < 0:
                os.kill(os.getpid(), -status)
            sys.exit(status)
        print(f"Sent back as {transit.send(files_in_folders(_results(arguments)), NOTES.glob('*'))}", flush=True)


def _replace_all_but_work(project: Path, fetched: dict[Path, Path]) -> None:
    """Work in progress stays, so a stage that comes back to this worker resumes."""
    project.mkdir(exist_ok=True)
    for old in project.iterdir():
        if old.name != layout.PRIVATE:
            remove(old)
    for place, file in fetched.items():
        link_file(file, project / place)


def _results(arguments: Sequence[str]) -> Iterable[Path]:
    if arguments[0] == "contest":
        return [Path(arguments[1])]
    return [mark.parent for mark in WORK.glob(f"{layout.label_of(arguments[0], int(arguments[1]))}-*/{FINISHED}")]


if __name__ == "__main__":
    exit_with(lambda: do_errand(sys.argv[2:], **json.loads(sys.argv[1])))
