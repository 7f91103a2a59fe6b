"""The user's files that the settings name, for a machine that does not share this one's disk."""

import os
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.evaluation.sets import set_environments, set_paths
from upturn.recipes import environment_of, recipes_of, source_paths
from upturn.recipes.files import own_recipe_files
from upturn.settings import Settings
from upturn.store.sources import files_in, is_local
from upturn.store.yaml import set_dotted

SOURCES = ("source", "questions")  # Only tasks are made of these, and episodes read the assets.


@dataclass(frozen=True)
class Belongings:
    paths: dict[str, Any]  # By dotted key. They can be changed, since only their content is fingerprinted.
    files: list[Path]  # What they stand for.
    modules: list[str]  # Those of the parts, which may be the user's.

    @classmethod
    def of(cls, settings: Settings, stage: str = "") -> "Belongings":
        """Sources are among the files only for the `stage` that reads them."""
        environments = {"env": environment_of(settings)}
        environments |= {f"evaluation.sets.{name}": own for name, own in set_environments(settings).items()}
        paths: dict[str, Any] = {f"env.{key}": path for key, path in environments["env"].paths().items()}
        paths |= set_paths(settings)
        files = own_recipe_files(settings.rl.recipe)
        paths |= {"rl.recipe": settings.rl.recipe} if files else {}
        for place, environment in environments.items():
            others = (path for key, path in environment.paths().items() if key.rpartition(".")[2] not in SOURCES)
            files += [file for path in others for file in files_in(Path(path))]
            files += environment.source_files() if stage == ("synthesize" if place == "env" else "evaluate") else []
        if stage == "sft" and settings.sft.logs:
            paths["sft.logs"] = settings.sft.logs
            files += [file for source in settings.sft.logs if is_local(source) for file in files_in(Path(source))]
        parts = [*environments.values(), *(part for recipe in recipes_of(settings) for _, part in recipe.parts())]
        modules = [module for part in parts for member in part.members() for module in member.modules()]
        return cls(paths, [file for file in files if file.is_file()], modules)

    def changes(self, root: Path) -> dict[str, Any]:
        """To the params, if what is outside the project has been copied under `root`."""

        def moved(path: Any) -> Any:
            if isinstance(path, list):
                return [*map(moved, path)]
            return str(mirrored(Path(path), root)) if is_local(path) else path

        return {key: moved(path) for key, path in self.paths.items() if moved(path) != path}

    def settled(self, settings: Settings, root: Path) -> Settings:
        values = deepcopy(settings.model_dump())
        for key, path in self.changes(root).items():
            set_dotted(values, key, path)
        return Settings.read(values)


def fixed_paths(settings: Settings) -> list[Path]:
    """Models, programs and stored episodes. Their names are in the fingerprints, so they cannot be changed."""
    models = [entry.get(key) for entry in settings.models.values() if entry for key in ("model", "start")]
    names = [settings.model.name, settings.model.start, *models, *environment_of(settings).sources()]
    return [*(Path(name) for name in names if isinstance(name, str) and Path(name).exists()), *source_paths(settings)]


def is_outside(path: Path) -> bool:
    """Whether it would not move with the project."""
    return path.is_absolute() or ".." in path.parts


def mirrored(path: Path, root: Path) -> Path:
    return root / os.path.abspath(path).lstrip("/") if is_outside(path) else path  # noqa: PTH100  Links stay as they are.
