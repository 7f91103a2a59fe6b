"""Several players on the same tasks, and on every further test set."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.evaluation.choosing import evaluation_tasks, limited
from upturn.evaluation.policies import Player, played
from upturn.evaluation.results import BASELINE, BLANKED, results
from upturn.evaluation.sets import held_out, set_environments, unseen_tasks
from upturn.models import named_model
from upturn.recipes import environment_of
from upturn.records import Task
from upturn.rollout.script import Script
from upturn.settings import Settings
from upturn.store.files import link_tree, remove, replacing
from upturn.store.tables import each_group, write_groups
from upturn.synthesis import make_tasks

SETS = "sets"


@dataclass(frozen=True)
class Exam:
    """The baselines play beside `players`. Episodes that are in `folder` already are not played again."""

    settings: Settings
    players: Mapping[str, Player]
    folder: Path
    scratch: Path
    kept: Mapping[str, Path] = field(default_factory=dict)  # Where some players' episodes outlast this exam.

    def held(
        self, tasks: Sequence[Task], assets: Path, training: Sequence[Task], whole: bool = False
    ) -> dict[str, Any]:
        """The figures on `tasks`, with those of each further set under `sets`."""
        metrics = self._played("", tasks, assets, self.folder)
        for name, environment in set_environments(self.settings).items():
            remove(own := self.scratch / SETS / name)
            unseen, seen = unseen_tasks(self.settings, name, environment, own, training, whole)
            figures = self._played(name, unseen, own, self.folder / SETS / name)
            metrics.setdefault(SETS, {})[name] = figures | {"seen_in_training": seen}
        return metrics

    def alone(self, *, whole: bool) -> dict[str, Any]:
        """With no project, the tasks are made first."""
        environment, assets = environment_of(self.settings), self.scratch / "assets"
        sets = {f"evaluation.sets.{name}": other for name, other in set_environments(self.settings).items()}
        for place, own in {"env": environment, **sets}.items():
            own.check_with_wrappers()
            if not own.has_teacher and any(isinstance(player, Script) for player in self.players.values()):
                raise InputError(f"{place} has no teacher; leave --teacher out")
        found = make_tasks(self.settings, environment, assets)
        if self.settings.evaluation.split == "validation":
            return self.held(evaluation_tasks(found.split("validation"), None), assets, ())
        if not (tasks := held_out(found, whole=whole)):
            raise InputError("env: there is no test task")
        return self.held(tasks, assets, (), whole)

    def _played(self, test_set: str, tasks: Sequence[Task], assets: Path, folder: Path) -> dict[str, Any]:
        settings, chosen = self.settings, limited(tasks, self.settings.evaluation.tasks)
        baselines = {BASELINE + name: named_model(name, settings.models) for name in settings.evaluation.baselines}
        for name, player in (players := {**self.players, **baselines}).items():
            kept = None if test_set else self.kept.get(name)
            if kept and kept.exists():
                _link(kept, folder / name)
            if not (folder / name).exists():
                blank = name == BLANKED and (settings.evaluation.blank_observations or True)
                options: dict[str, Any] = {"blank": blank, "work": self.scratch, "test_set": test_set}
                with replacing(folder / name) as draft:
                    write_groups(draft, played(settings, player, chosen, assets, label=name, **options))
            if kept and not kept.exists() and all(e.verdict for g in each_group(folder / name) for e in g.episodes):
                _link(folder / name, kept)
        return results({name: each_group(folder / name) for name in players})


def _link(source: Path, target: Path) -> None:
    with replacing(target) as draft:
        link_tree(source, draft)
