"""Policies in MLflow's model registry, each with what it was made from."""

import re
import shutil
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version as installed_version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upturn.agent_file import write_agent_file
from upturn.engines.locating import BASE, folder_digest, policy_layers, processor_packages
from upturn.errors import InputError, UpturnError
from upturn.hashing import digest
from upturn.project import layout
from upturn.project.commands import git
from upturn.project.layout import LOCK
from upturn.project.tracking import mlflow_client
from upturn.settings import Settings
from upturn.store.checkpoints import POLICY, ROLES, Checkpoint, link_companions
from upturn.store.files import link_tree, replacing
from upturn.store.tables import each_group
from upturn.store.yaml import read_yaml

CHAMPION, POLICY_TAG = "champion", "upturn.policy"
PARENT_TAG = "parent.version"
KEY_PATTERN = "[0-9a-f]{16}"
LOADER = Path(__file__).with_name("upturn_policy.py")
CONTENT = "data/checkpoint"  # Where MLflow puts what it is given.


class Registry:
    def __init__(self, settings: Settings) -> None:
        self.settings, self.client = settings, mlflow_client()
        self.name = settings.promotion.name or re.sub(r"[^\w.-]", "-", layout.project_name())

    def versions(self) -> list[Any]:
        """Oldest first."""
        found, page = [], None
        while page is None or page.token:
            page = self.client.search_model_versions(f"name = '{self.name}'", page_token=page and page.token)
            found += page
        return sorted(found, key=lambda entry: int(entry.version))

    def version(self, number: object) -> Any:
        if not (found := [entry for entry in self.versions() if str(entry.version) == str(number)]):
            raise InputError(f"{self.name} has no version {number}; `upturn versions` lists them")
        return found[0]

    def aliases(self) -> dict[str, int]:
        named = self.client.get_registered_model(self.name).aliases if self._exists() else {}
        return {alias: int(number) for alias, number in named.items()}

    def champion(self) -> Any:
        """None if there is none. An outage is an error, and never taken for that."""
        number = self.aliases().get(CHAMPION)
        return number and self.client.get_model_version(self.name, str(number))

    def crown(self, version: Any) -> None:
        self.client.set_registered_model_alias(self.name, CHAMPION, version.version)

    def tag(self, version: Any, tags: dict[str, Any]) -> None:
        for key, value in tags.items():
            self.client.set_model_version_tag(self.name, version.version, key, str(value))

    def register(self, run: Any) -> Any:
        """The project's final policy. Weights that are registered already keep their version."""
        checkpoint = layout.final_policy(len(self.settings.rounds))
        base, adapter = policy_layers(self.settings.model.start, checkpoint)
        model = _model_of(checkpoint)
        layers = [base, adapter, *sorted((checkpoint / ROLES).glob("*/"))]
        key = digest(model, [folder_digest(layer) for layer in layers if layer], _library_of(checkpoint))
        if not self._exists():
            self.client.create_registered_model(self.name)
        if known := self._holding(key):
            return known
        with TemporaryDirectory(dir=layout.private_folder()) as folder:
            self._save(checkpoint, base if adapter else None, Path(folder))
            self.client.log_artifacts(run.run_id, str(Path(folder, "model")), f"policy-{key}")
        tags = {POLICY_TAG: key, "model": model["name"], "step": Checkpoint.open(checkpoint).step, **self._lineage()}
        source = f"{run.artifact_uri}/policy-{key}"
        return self.client.create_model_version(self.name, source, run.run_id, {k: str(v) for k, v in tags.items()})

    def download(self, version: Any) -> Path:
        """A version's checkpoint, which `model.start` can name."""
        key = self._key_of(version)
        if not (folder := layout.private_folder() / "policies" / key).exists():
            with replacing(folder) as draft, TemporaryDirectory(dir=layout.private_folder()) as temporary:
                Path(self.client.download_artifacts(version.run_id, f"policy-{key}/{CONTENT}", temporary)).rename(draft)
        return folder

    def delete(self, version: Any) -> None:
        """Its files go first, or a kill would leave them with nothing that names them. Its run stays."""
        from mlflow.store.artifact.artifact_repository_registry import get_artifact_repository

        root = self.client.get_run(version.run_id).info.artifact_uri
        of_run = self.client.search_model_versions(f"run_id = '{version.run_id}'")
        if sum(other.source == version.source for other in of_run) == 1:  # Another promotion.name may share them.
            get_artifact_repository(root, self.client.tracking_uri).delete_artifacts(f"policy-{self._key_of(version)}")
        self.client.delete_model_version(self.name, version.version)

    def _key_of(self, version: Any) -> str:
        if not re.fullmatch(KEY_PATTERN, key := str(version.tags.get(POLICY_TAG))):
            raise UpturnError(f"version {version.version} of {self.name} was not registered by upturn")
        return key

    def _holding(self, key: str) -> Any:
        query = f"name = '{self.name}' AND tags.`{POLICY_TAG}` = '{key}'"
        return next(iter(self.client.search_model_versions(query)), None) if re.fullmatch(KEY_PATTERN, key) else None

    def _exists(self) -> bool:
        return bool(self.client.search_registered_models(f"name = '{self.name}'"))

    def _save(self, checkpoint: Path, base: Path | None, folder: Path) -> None:
        import mlflow.pyfunc

        content = folder / Path(CONTENT).name
        link_tree(checkpoint / POLICY, content / POLICY)
        link_companions(checkpoint, content)
        if base:
            link_tree(base, content / BASE)
        for file in filter(Path.exists, (layout.PARAMS, layout.METRICS, LOCK)):
            shutil.copyfile(file, content / file.name)
        replace(
            Checkpoint.open(checkpoint), folder=content, model=_model_of(checkpoint), parts=_library_of(checkpoint)
        ).write()
        episodes = (episode for group in each_group(layout.EVALUATION / "rl") for episode in group.episodes)
        example = next(episode for episode in episodes if episode.opening)
        write_agent_file(content, self.settings, example.opening, example.tools)
        needed = [f"{name}=={installed_version(name).partition('+')[0]}" for name in ("torch", "transformers", "peft")]
        needed += processor_packages(self.settings.model)
        options = {"loader_module": LOADER.stem, "code_paths": [str(LOADER)], "pip_requirements": needed}
        mlflow.pyfunc.save_model(str(folder / "model"), data_path=str(content), **options)

    def _lineage(self) -> dict[str, Any]:
        lineage: dict[str, Any] = {"params": digest(self.settings.model_dump(exclude={"workers", "promotion"}))}
        if parent := self._holding(Path(self.settings.model.start or "").name):  # As `download` names it.
            lineage[PARENT_TAG] = parent.version
        with suppress(UpturnError):  # A project may have no commit.
            lineage["git.commit"] = git("rev-parse", "HEAD")
            changed = git("diff", "--name-only", "HEAD", "--", ".", f":!{LOCK}", f":!{layout.METRICS}")
            lineage["git.changed_files"] = ", ".join(changed.splitlines())[:1000] or "none"
        stages = read_yaml(LOCK).get("stages", {}) if LOCK.exists() else {}
        for stage in ("synthesize", "sft", f"update@{len(self.settings.rounds)}"):
            lineage |= {f"dvc.{out['path']}": out["md5"] for out in stages.get(stage, {}).get("outs", ())}
        return lineage


def _library_of(checkpoint: Path) -> dict[str, Any]:
    return {place: saved for place, saved in Checkpoint.open(checkpoint).parts.items() if place == "library"}


def _model_of(checkpoint: Path) -> dict[str, Any]:
    """A registered policy is loaded from other folders, and holds all that it needs of its start."""
    model = Checkpoint.open(checkpoint).model
    folder = Path(model["name"])
    return model | {"name": str(folder.resolve()) if folder.is_dir() else model["name"], "start": None}
