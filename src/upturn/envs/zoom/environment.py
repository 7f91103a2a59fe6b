"""The zoom environment: where its tasks come from, and its teacher."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from pathlib import Path
from random import Random
from typing import ClassVar

from upturn import interpreter
from upturn.envs import Environment, Instance, Teacher
from upturn.envs.problems import Problem
from upturn.envs.zoom import scenes, streams
from upturn.envs.zoom.instance import Looking
from upturn.envs.zoom.lens import ImageLens, Lens, VideoLens
from upturn.envs.zoom.options import Rules, TaskOptions
from upturn.envs.zoom.programs import run_on_image
from upturn.envs.zoom.sources import FIELDS, Importer, named_files
from upturn.errors import InputError, suggestion
from upturn.hashing import seed_of
from upturn.images import grounding
from upturn.processes import CORES
from upturn.records import Task
from upturn.store.files import read_report, write_report
from upturn.store.sources import is_local
from upturn.tasks import TaskSet
from upturn.tools import Observation, ToolCall

NAMES = "names.json"


class ZoomEnvironment(Rules, TaskOptions, Environment):
    """After MGPO, AwaRes and PyVision-RL. The verdict compares short answers."""

    calls_take_cores: ClassVar[bool] = True
    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(TaskOptions.model_fields)
    signals: ClassVar[frozenset[str] | None] = frozenset({"answered", "zooms", "zoomed", "total_cost", "partial"})
    turn_signals: ClassVar[frozenset[str] | None] = frozenset({"cost", "found"}) | grounding.SIGNALS

    def tasks(self, assets: Path) -> TaskSet:
        if not self.source:
            return self.synthesised("zoom", (own for n in range(self.count) for own in self._problems(n, assets)))
        found = self.imported("zoom", self.read_rows(FIELDS), importer := Importer(assets))
        write_report(assets / NAMES, {"files": importer.named})
        return found

    def start(self, task: Task, assets: Path) -> Instance:
        return Looking(self._lens(task, assets), self._run) if "file" in task.input else streams.Watching(task)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        if "file" not in task.input:
            yield from streams.watcher(task)
            return
        lens = self._lens(task, assets)
        aim = lens.taught() or ("all" if self.must_zoom else None)
        if self.python and isinstance(lens, ImageLens) and lens.target and not (self.must_zoom and self.zoom_by):
            yield ToolCall("python", {"code": f"image.crop({lens.target.in_pixels()})".replace(" ", "")})
        elif self.zoom_by and aim:
            yield ToolCall("zoom", {lens.usage[0]: aim})
        yield ToolCall("answer", {"text": task.reference["answers"][0]})

    def answer(self, task: Task, text: str) -> ToolCall:
        if self.must_zoom or "file" not in task.input:
            raise InputError("a written answer cannot be graded with env.must_zoom, or for streams")
        return ToolCall("answer", {"text": text})

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        known = read_report(assets / NAMES)["files"] if (assets / NAMES).exists() else {}
        if about not in known:
            hint = suggestion(about or "", known, otherwise="name one as the table of env.source does")
            raise InputError(f"--about: there is no image {about or '':.80}; {hint}")
        return Task("zoom", "test", question, known[about], None, family=question)

    def source_files(self) -> list[Path]:
        """With the files that the table names, wherever they are."""
        own = super().source_files()
        named = named_files(self.read_rows(FIELDS)) if self.source and is_local(self.source) else ()
        return list(dict.fromkeys([*own, *filter(os.path.isfile, named)]))

    def check(self) -> None:
        if self.python:
            self.sandbox.check()
            if not self.sandbox.model_copy(update={"seconds": 60.0}).run(["python", "-c", "import PIL"]).ok:
                raise InputError("env.python needs Pillow in the sandbox; set env.sandbox.python to upturn")

    def modules(self) -> list[str]:
        return [*super().modules(), *interpreter.MODULES]

    @property
    def shows_images(self) -> bool:
        return True

    @property
    def calls_at_once(self) -> int:
        return min(CORES, 32)

    @cached_property
    def _run(self) -> Callable[[Path, str], Observation]:
        return lru_cache(256)(partial(run_on_image, self.sandbox, self.crop_side))

    def _lens(self, task: Task, assets: Path) -> Lens:
        is_video = "frames" in task.input
        return VideoLens(task, assets, self, self.first_frames) if is_video else ImageLens(task, assets, self)

    def _problems(self, number: int, assets: Path) -> Iterator[Problem]:
        rng = Random(seed_of(self.seed, self.synthesis, number))
        if self.synthesis == "streams":
            return streams.stream(rng)
        if self.synthesis == "clips":
            problems = scenes.clip(rng, assets, min(self.first_frames))
        else:
            problems = scenes.board(rng, assets, self.plain_share)
        return (replace(problem, family=f"{self.synthesis} {self.seed} {number}") for problem in problems)
