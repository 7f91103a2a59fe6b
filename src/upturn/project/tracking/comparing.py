"""`upturn compare`: finding runs, in MLflow or in project folders, and setting them side by side."""

from collections.abc import Mapping, Sequence
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upturn.errors import InputError, suggestion
from upturn.evaluation.results import Outcomes
from upturn.evaluation.seeds import compare_across_seeds
from upturn.project import layout
from upturn.project.commands import require_current
from upturn.project.params import load_settings
from upturn.project.tracking import blaming_mlflow, experiment_name, mlflow_client
from upturn.project.tracking.publishing import COMPLETE_TAG, OUTCOMES, evaluated_outcomes, params_of
from upturn.store.files import read_report


@dataclass(frozen=True)
class Run:
    name: str
    params: Mapping[str, str]
    outcomes: Mapping[str, Outcomes]  # By policy.


class Finder:
    """Paths are taken from the folder in which it is made."""

    def __init__(self) -> None:
        self._here = Path.cwd()

    def runs(self, names: str, *, all_seeds: bool) -> list[Run]:
        """`names` is a project's folder or a run's name or id, or several with commas between them."""
        found: dict[str, Run] = {}
        for name in [names] if self._is_project(names) else [name.strip() for name in names.split(",")]:
            if not self._is_project(name):
                with blaming_mlflow():
                    found |= {run.info.run_id: self._load(run) for run in self._matching(name, all_seeds)}
            elif all_seeds:
                raise InputError(f"--seeds looks for other seeds in MLflow, so name a run, not the folder {name}")
            else:
                found[str((self._here / name).resolve())] = self._read(name)
        return list(found.values())

    def _is_project(self, name: str) -> bool:
        return bool(name) and (self._here / name / "dvc.yaml").is_file()

    def _read(self, name: str) -> Run:
        with chdir(self._here / name):
            layout.enter_project()
            settings = load_settings()
            require_current(settings, name)
            return Run(name, params_of(settings), evaluated_outcomes())

    @cached_property
    def _published(self) -> list[Any]:
        """Newest first."""
        layout.enter_project()
        client, runs, page = mlflow_client(), [], None
        experiment = client.get_experiment_by_name(experiment_name())
        while experiment and (page is None or page.token):
            evaluated = f"tags.`{COMPLETE_TAG}` = 'true'"
            runs += (page := client.search_runs([experiment.experiment_id], evaluated, page_token=page and page.token))
        return runs

    def _matching(self, name: str, all_seeds: bool) -> list[Any]:
        runs = self._published
        found = [r for r in runs if name and (r.info.run_name.startswith(name) or r.info.run_id.startswith(name))]
        if len(found) != 1:
            names = [run.info.run_name for run in found or runs]
            cause = f"several runs match: {', '.join(names)}" if found else "it is no project or evaluated run; "
            raise InputError(f"{name!r}: {cause}{'' if found else suggestion(name, names)}")
        if not all_seeds:
            return found
        alike = [run for run in runs if run.data.params | {"seed": ""} == found[0].data.params | {"seed": ""}]
        return list({run.data.params["seed"]: run for run in [*reversed(alike), *found]}.values())

    def _load(self, run: Any) -> Run:
        with TemporaryDirectory() as folder:
            stored = read_report(Path(mlflow_client().download_artifacts(run.info.run_id, OUTCOMES, folder)))
        return Run(run.info.run_name, run.data.params, stored["policies"])


def comparison(a: Sequence[Run], b: Sequence[Run], policy: str) -> dict[str, Any]:
    """B minus A."""
    for run in (*a, *b):
        if policy not in run.outcomes:
            raise InputError(f"{run.name} has not evaluated {policy}; {suggestion(policy, run.outcomes)}")
    keys = sorted({key for run in (*a, *b) for key in run.params})
    values = {key: [sorted({run.params.get(key, "(not set)") for run in side}) for side in (a, b)] for key in keys}
    result = compare_across_seeds(*([run.outcomes[policy] for run in side] for side in (b, a)))

    def by_side(figures: dict[str, Any]) -> dict[str, Any]:
        return {{"after": "b", "before": "a"}.get(key, key): value for key, value in figures.items()}

    return {
        "runs": {"a": [run.name for run in a], "b": [run.name for run in b]},
        "params": {key: {"a": x, "b": y} for key, (x, y) in values.items() if x != y or len(x) > 1},
        "policy": policy,
        **by_side(result),
        "tags": {tag: by_side(figures) for tag, figures in result["tags"].items()},
    }
