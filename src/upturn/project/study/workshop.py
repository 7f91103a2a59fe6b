"""Where a study's runs are made: a checkout beside the project, which shares its cache and leaves its outputs alone."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from upturn.engines.vllm.owning import keeping_servers
from upturn.errors import InputError, UpturnError
from upturn.evaluation.results import Outcomes
from upturn.hashing import digest
from upturn.processes import child, with_own_python
from upturn.project import layout
from upturn.project.checkouts import anchored, committed_params, fetch, uncommitted_files
from upturn.project.commands import dvc, git
from upturn.project.exits import STATUS_FILE
from upturn.project.forking import warm_start
from upturn.project.launcher import sole_use, status_file
from upturn.project.notes import seconds_of
from upturn.project.params import changed_text, parse_settings
from upturn.project.plan import make_plans
from upturn.project.scaffold import STAND_IN
from upturn.project.stage import discard_work, is_finished
from upturn.project.study.design import Changes
from upturn.project.tracking.publishing import evaluated_outcomes
from upturn.project.tracking.studies import publish_run
from upturn.recipes import source_paths
from upturn.settings import Settings
from upturn.store.files import REPORT, link_file, read_report, write_report, write_text
from upturn.store.sources import files_in
from upturn.store.tables import each_group


@dataclass(frozen=True)
class Result:
    outcomes: dict[str, Outcomes]  # Of sft and rl.
    steps: int
    tokens: int
    seconds: dict[str, float]  # Of sft and rl, without loading and saving. 0 if it was not timed here.
    training_tasks: int
    stopped: str | None
    experiment: str


class Workshop:
    """It works in the checkout. Finished runs are kept in the study's folder, by a hash of all that they depend on."""

    def __init__(self, folder: Path, home: Path, params: str, variables: dict[str, str]) -> None:
        self.folder, self.home, self.params, self.variables = folder, home, params, variables
        self.log = layout.private_folder() / "dvc.log"

    def settings(self, changes: Changes) -> Settings:
        return parse_settings(self._text(changes))

    def key(self, changes: Changes) -> str:
        return digest(make_plans(self.settings(changes)))

    def result(self, label: str, changes: Changes) -> Result:
        key = self.key(changes)
        if not (file := self.folder / "runs" / f"{key}.json").exists():
            name = re.sub(r"[^\w-]+", "-", f"{self.folder.name}-{label}", flags=re.ASCII)[:100] + f"-{key[:6]}"
            with suppress(UpturnError):  # Of an attempt that was killed just as it ended.
                git("update-ref", "-d", _reference(name))
            self._run(label, changes, "exp", "run", "--name", name)
            git("-C", str(self.home), "fetch", "--quiet", str(Path.cwd()), f"+{_reference(name)}:{_reference(name)}")
            publish_run(self.settings(changes), self.folder.name, label)
            write_report(file, asdict(_read_result(name)))
        return Result(**read_report(file))

    def tokens_of_a_step(self, changes: Changes) -> int:
        """The first one's."""
        if not (file := self.folder / "runs" / f"{self.key(changes)}.step.json").exists():
            self._run("the first step", {**changes, "rl.staleness": 0}, "repro", "rollout@1")
            groups = each_group(layout.round_folder(1, "rollout"))
            write_report(file, {"tokens": sum(e.sampled_tokens for group in groups for e in group.episodes)})
        return int(read_report(file)["tokens"])

    def _text(self, changes: Changes) -> str:
        text = changed_text(self.params, changes)
        return changed_text(text, anchored(parse_settings(text), self.home))

    def _run(self, label: str, changes: Changes, *command: str) -> None:
        write_text(layout.PARAMS, self._text(changes))
        (status := status_file()).unlink(missing_ok=True)
        variables = with_own_python() | self.variables | {STATUS_FILE: str(status)}
        with self.log.open("wb") as log, child([sys.executable, "-m", "dvc", *command], variables, log) as process:
            failed = process.wait()
        if not failed:
            discard_work(is_finished)
            return
        report = read_report(status) if status.exists() else {"stage": "DVC", "message": "it failed", "exit_code": 1}
        kind = InputError if report["exit_code"] == InputError.exit_code else UpturnError
        raise kind(
            f"{label}: {report['stage']}: {report['message']}; finished runs are kept, and the log is {self.log}"
        )


@contextmanager
def workshop(folder: Path, params: str) -> Iterator[Workshop]:
    """With the project's params and code as they are now. Sources are read where they lie, and must not change."""
    home, folder, settings = Path.cwd(), folder.absolute(), parse_settings(params)
    committed_params()
    own = [*map(Path, uncommitted_files()), *(file for path in source_paths(settings) for file in files_in(path))]
    params, cache = changed_text(params, anchored(settings, home)), dvc("cache", "dir")
    (checkout := layout.private_folder() / layout.STUDIES / folder.name).mkdir(parents=True, exist_ok=True)
    with sole_use(), chdir(checkout), sole_use():
        fetch(home)
        for file in (file for file in own if not file.is_absolute() and ".." not in file.parts):
            _bring(home / file, file)
        dvc("cache", "dir", "--local", str(home / cache))
        for key, value in STAND_IN.items():
            try:
                git("config", key)
            except UpturnError:
                git("config", key, value)
        with warm_start() as warm, keeping_servers() as kept:
            before = (shop := Workshop(folder, home, params, warm | kept)).key({})
            yield shop
            if shop.key({}) != before:
                raise UpturnError("a source, a recipe or upturn changed during the study; run the same command again")


def _bring(source: Path, target: Path) -> None:
    """Code joins the experiments. Data is only linked."""
    target.unlink(missing_ok=True)
    if source.is_file() and target.suffix in (".py", ".yaml", ".yml"):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, target)
        git("--literal-pathspecs", "add", "--force", "--", str(target))
    elif source.is_file():
        link_file(source, target)


def _reference(name: str) -> str:
    commit = git("rev-parse", "HEAD")
    return f"refs/exps/{commit[:2]}/{commit[2:]}/{name}"


def _read_result(experiment: str) -> Result:
    steps, outcomes = [read_report(folder / REPORT) for folder in layout.step_folders(1)], evaluated_outcomes()
    sft, rollout, update = (sum(seconds_of(*own).values()) for own in (("sft", 0), ("rollout", 1), ("update", 1)))
    return Result(
        {policy: outcomes[policy] for policy in ("sft", "rl")},
        len(steps),
        sum(step["tokens/sampled"] for step in steps),
        {"sft": sft, "rl": rollout + update},
        read_report(layout.TASKS / REPORT)["tasks"]["train"],
        read_report(layout.METRICS)["training"]["stopped"],
        experiment,
    )
