"""The draw environment: its options, and what its episodes share."""

from collections.abc import Sequence
from contextlib import closing
from functools import cached_property, partial
from pathlib import Path
from random import Random
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from upturn.envs import Environment, Instance, Teacher
from upturn.envs.draw.instance import Drawing
from upturn.envs.draw.languages import Language, Matplotlib, Svg
from upturn.envs.draw.rendering import WORKER, WORKERS, Renderer
from upturn.envs.draw.similarity import similarity
from upturn.envs.draw.sources import Importer, files_named, has_code, rows_in
from upturn.envs.draw.synthesis import problems
from upturn.envs.draw.teacher import drawing, slip
from upturn.envs.problems import SourceOptions
from upturn.images import Image
from upturn.models import NamedModel
from upturn.parts import Nested
from upturn.records import Task
from upturn.sandboxes import Sandbox
from upturn.sandboxes.bubblewrap import Bubblewrap
from upturn.store.images import Album
from upturn.store.sources import is_local
from upturn.tasks import TaskSet
from upturn.tools import ToolCall


class TaskOptions(SourceOptions):
    language: Literal["svg", "matplotlib"] = Field("svg", description="svg or matplotlib")
    synthesis: Literal["shapes", "masks", "charts"] | None = Field(
        None, description="shapes, masks or charts; null is shapes for svg and charts for matplotlib"
    )
    problems: int = Field(3000, ge=1, le=1_000_000, description="how many to synthesise")
    parts: int = Field(2, ge=1, le=12, description="the most shapes in a target, and turns in which the teacher adds")
    grid: int = Field(10, ge=10, le=1000, description="SVG's coordinates run from 0 to this")
    size: int = Field(256, ge=64, le=1024, description="the side of every image, in pixels")

    @model_validator(mode="after")
    def _synthesis_is_in_the_language(self) -> Self:
        if self.synthesis and (self.synthesis == "charts") != (self.language == "matplotlib"):
            raise ValueError(f"{self.synthesis} are not drawn in {self.language}; change synthesis or language")
        return self


class DrawEnvironment(TaskOptions, Environment):
    """Code is rendered and refined towards a target. The verdict is the likeness of the last rendering."""

    calls_take_cores: ClassVar[bool] = True
    path_options: ClassVar[frozenset[str]] = frozenset({"source"})
    task_options: ClassVar[frozenset[str] | None] = frozenset(TaskOptions.model_fields)
    signals: ClassVar[frozenset[str] | None] = frozenset({"similarity", "best", "drawings", "tool_errors", "partial"})
    turn_signals: ClassVar[frozenset[str] | None] = frozenset({"similarity", "gain", "improvement"})

    canvas: Literal["replace", "add"] = Field("replace", description="a drawing can replace the last, or add to it")
    drawings: PositiveInt | None = Field(
        None, description="the episode ends with this many; null leaves it to the agent"
    )
    threshold: float = Field(0.98, gt=0, le=1, description="the similarity of a success")
    comments: bool = Field(False, description="true says where a rendering differs most from the target")
    critic: NamedModel | None = Field(None, description="one of models, to say that instead")
    teacher_slips: float = Field(0.3, ge=0, le=1, description="the share of demonstrations whose first try is wrong")
    sandbox: Annotated[Sandbox, Nested(Sandbox)] = Bubblewrap(python="upturn", seconds=30.0, output=8_000_000)

    def tasks(self, assets: Path) -> TaskSet:
        if not self.source:
            kind = self.synthesis or ("shapes" if self.language == "svg" else "charts")
            return self.synthesised("draw", problems(kind, self.problems, self.seed, self.parts, self.grid))
        rows = rows_in(self.source, self.read_rows)
        with closing(self._render), closing(Renderer(self.sandbox, "svg", self.size)) as of_files:
            return self.imported("draw", rows, Importer(assets, self.syntax, self._render, of_files, self.grid))

    def start(self, task: Task, assets: Path) -> Instance:
        return Drawing(self, task, partial(self.target_of, task, assets))

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        if not (code := task.reference["code"]):
            return drawing([])
        if self.canvas == "add":
            return drawing(self.syntax.parts(code, min(self.parts, self.drawings or self.parts)))
        first = slip(code, rng) if self.drawings != 1 and rng.random() < self.teacher_slips else None
        return drawing([first, code] if first else [code])

    def answer(self, task: Task, text: str) -> ToolCall:
        return ToolCall("draw", {"code": self.syntax.found_in(text) or text})

    def ask(self, question: str, assets: Path, about: str | None) -> Task:
        return Task("draw", "test", question, {}, None, family=question)

    def source_files(self) -> list[Path]:
        """A table's images may lie outside the source."""
        if not (self.source and is_local(self.source)):
            return []
        return list(dict.fromkeys([*super().source_files(), *files_named(rows_in(self.source, self.read_rows))]))

    def check(self) -> None:
        self._render.check()

    def close(self) -> None:
        self._render.close()

    def modules(self) -> list[str]:
        return [*super().modules(), WORKER]

    def presets(self) -> dict[str, dict[str, Any]]:
        untaught = {} if self.has_teacher else {"sft.demonstrations": 0}
        return {name: values | untaught for name, values in super().presets().items()}

    @property
    def has_teacher(self) -> bool:
        """Bare images give it nothing to draw."""
        if not self.source:
            return True
        return any(has_code(row, self.syntax) for rows in rows_in(self.source, self.read_rows).values() for row in rows)

    @property
    def shows_images(self) -> bool:
        return True

    @property
    def calls_at_once(self) -> int | None:
        return None if self.critic else WORKERS  # Waiting for a model takes no core.

    @cached_property
    def syntax(self) -> Language:
        return Svg(self.grid) if self.language == "svg" else Matplotlib()

    def target_of(self, task: Task, assets: Path) -> Image | None:
        """None for somebody's own question."""
        if "image" in task.input:
            return Album(assets).image(task.input["image"])
        return None if task.reference is None else self._render(self.syntax.joined([task.reference["code"]]))

    def scored(self, codes: Sequence[str], target: Image | None) -> tuple[Image, float]:
        """The canvas that these drawings make together, and its similarity. It raises `NotDrawn`."""
        canvas = self._render(self.syntax.joined(codes))
        return canvas, similarity(canvas, target) if target else 0.0

    @cached_property
    def _render(self) -> Renderer:
        return Renderer(self.sandbox, self.language, self.size)
