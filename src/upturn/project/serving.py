"""Which of a project's policies is served, and following the champion."""

import logging
from collections.abc import Mapping
from contextlib import chdir
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any, Literal

from upturn.errors import InputError, UpturnError
from upturn.project import layout
from upturn.project.params import changed_text, load_settings, parse_settings
from upturn.recipes import environment_of
from upturn.settings import Settings
from upturn.store.checkpoints import Checkpoint
from upturn.store.readers import read_text
from upturn.store.sources import is_local

if TYPE_CHECKING:
    from upturn.serving.deployment import Release
    from upturn.serving.host import Host

logger = logging.getLogger(__name__)
LONGEST_PAUSE = 300.0
OF_THE_MACHINE = ("device", "precision", "kernels", "pass_tokens")  # Among the model's settings.
Choice = Literal["base", "sft", "rl", "champion"]


def open_agent(project: str | Path = ".", policy: Choice = "rl", source: str | Path | None = None) -> "Host":
    """A project's trained agent, on its source as it is now or on another: `open_agent("shop").ask("How many?")`."""
    from upturn.serving.host import Host

    changes = source_change(source)
    if not Path(project).is_dir():
        raise InputError(f"{project}: there is no such folder")
    with chdir(project):
        layout.enter_project()
        return Host(Shelf(policy, changes).release())


def source_change(source: str | Path | None) -> dict[str, str]:
    """Call it before entering the project, since a path is relative to the caller's folder."""
    return {"env.source": str(Path(source).absolute() if is_local(str(source)) else source)} if source else {}


def trained(policy: Choice) -> tuple[Settings, Path | None]:
    """The project's settings, with the model that the policy was trained on, and the policy's checkpoint."""
    settings = load_settings()
    checkpoint = {"sft": layout.SFT, "rl": layout.final_policy(len(settings.rounds))}.get(policy)
    if checkpoint and not checkpoint.is_dir():
        raise InputError(f"{checkpoint} is missing; `upturn run` or `dvc pull` makes it")
    return _with_model_of(checkpoint, settings), checkpoint


@dataclass
class Shelf:
    """It works in the project's folder."""

    policy: Choice
    changes: Mapping[str, Any] = field(default_factory=dict)  # To the params that the policy was trained with.
    version: int | None = None  # Of the champion that was last taken from it.

    def release(self) -> "Release":
        if self.policy == "champion":
            return self._champion(*self._reigning())
        if self.policy not in ("base", "sft", "rl"):
            raise InputError(f"the policy is {self.policy!r}, but should be base, sft, rl or champion")
        checkpoint = trained(self.policy)[1]
        return self._of(f"{layout.project_name()}-{self.policy}", read_text(layout.PARAMS), checkpoint, layout.ASSETS)

    def follow(self, host: "Host", seconds: float, ended: Event) -> None:
        """Until it is `ended`. Whatever goes wrong, the policy that is being served stays."""
        told, serving, pause = "", self.version, seconds
        while not ended.wait(pause):
            try:
                registry, champion = self._reigning()
                if int(champion.version) != serving:
                    host.take_up(self._champion(registry, champion))
                    logger.warning("Now serving %s.", host.model)
                told, serving, pause = "", int(champion.version), seconds
            except Exception as error:
                pause = max(seconds, min(2 * pause, LONGEST_PAUSE))  # Each try may load a model.
                if (cause := str(error)) != told:
                    details = None if isinstance(error, UpturnError | OSError) else error
                    logger.warning("Still serving %s: %s", host.model, told := cause, exc_info=details)

    def _reigning(self) -> tuple[Any, Any]:
        from upturn.project.tracking import blaming_mlflow
        from upturn.project.tracking.registry import Registry

        with blaming_mlflow():
            if not (champion := (registry := Registry(self._own)).champion()):
                raise InputError(f"{registry.name} has no champion; `upturn promote` tries to make one")
        return registry, champion

    def _champion(self, registry: Any, champion: Any) -> "Release":
        """It keeps its own prompt, tools and limits. Where it runs is for today's params to say."""
        from upturn.project.tracking import blaming_mlflow

        with blaming_mlflow():
            folder = registry.download(champion)
        here = {f"sampler.{key}": value for key, value in self._own.sampler}
        here |= {f"model.{key}": getattr(self._own.model, key) for key in OF_THE_MACHINE}
        here |= {"sampler.replicas": 1, "rl.staleness": 0}
        self.version = int(champion.version)
        text = changed_text(read_text(folder / layout.PARAMS), here)
        return self._of(f"{registry.name}-{champion.version}", text, folder, None)

    @cached_property
    def _own(self) -> Settings:
        """Read once, so that an edit in mid-air cannot reach the server."""
        return load_settings()

    def _of(self, name: str, params: str, checkpoint: Path | None, assets: Path | None) -> "Release":
        """Its paths are absolute, so that it can be used from any folder."""
        from upturn.serving.deployment import Release

        text = changed_text(params, self.changes)
        settings = parse_settings(text)
        paths = {f"env.{key}": path for key, path in environment_of(settings).paths().items()}
        paths |= {"rl.recipe": settings.rl.recipe} if settings.rl.recipe.endswith((".yaml", ".yml")) else {}
        settings = parse_settings(changed_text(text, {key: str(Path(path).absolute()) for key, path in paths.items()}))
        checkpoint, assets = checkpoint and checkpoint.absolute(), assets and assets.absolute()
        return Release(name, _with_model_of(checkpoint, settings), checkpoint, assets)


def _with_model_of(checkpoint: Path | None, settings: Settings) -> Settings:
    model = settings.model.model_copy(update=Checkpoint.open(checkpoint).model if checkpoint else {})
    return settings.model_copy(update={"model": model})
