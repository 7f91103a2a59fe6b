"""A policy and the one that it would replace, on the tasks that are reserved for promotion."""

from pathlib import Path

from upturn.evaluation.choosing import promotion_tasks
from upturn.project import layout
from upturn.project.locks import locked
from upturn.settings import Settings
from upturn.store.checkpoints import Checkpoint
from upturn.store.files import read_report, remove, replacing
from upturn.store.tables import read_tasks, write_groups

TERMS = "terms.json"  # The settings, and the folder of each player. One with no folder is the starting model.


def play_contest(folder: Path) -> None:
    """Writes each player's episodes beside the terms. Both get today's environment, limits and tasks."""
    from upturn.evaluation.policies import played

    terms = read_report(folder / TERMS)
    settings = Settings.read(terms["settings"])
    tasks = promotion_tasks(read_tasks(layout.tasks_file("validation")), settings.promotion.tasks)
    with locked(folder / "lock", None):
        for name, place in terms["players"].items():
            if (folder / name).exists():
                continue
            player, own = Path(place) if place else None, settings
            if player:  # A champion may be of another model, or write its actions in another way.
                model = settings.model.model_copy(update=Checkpoint.open(player).model | {"start": None})
                own = settings.model_copy(update={"model": model})
            with replacing(folder / name) as draft:
                write_groups(draft, played(own, player, tasks, layout.ASSETS, label=name, work=folder / "scratch"))
        remove(folder / "scratch")
