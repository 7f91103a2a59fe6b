from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

from pydantic import Field, NonNegativeInt, PositiveInt, PrivateAttr

from upturn.credit import Advantages
from upturn.errors import InputError, suggestion
from upturn.libraries import Library, Moment
from upturn.records import Task
from upturn.rollout.explorers.independent import Independent
from upturn.rollout.words import outline
from upturn.store.formats.text import read_text
from upturn.tasks import spread

if TYPE_CHECKING:
    from upturn.recipes import Recipe
    from upturn.settings import Settings
    from upturn.training.context import Context

GENERAL = "general"
MAX_SKILL_BYTES = 100_000


class Skills(Library):
    """A text for each tag of the tasks, in the prompt at first and withdrawn as training goes on (SKILL0).

    A review drops those that lower the success at their tasks. Evaluation never shows any.
    """

    folder: str | None = None  # Of TAG.md and general.md. With none, each is the teacher's way through one task.
    budgets: list[NonNegativeInt] = Field([6, 3, 0], min_length=1)  # How many are shown, from each review on.
    every: PositiveInt = 14  # Steps between reviews.
    probes: PositiveInt = 8  # Training tasks of each tag that a review plays, with and without its skill.

    _texts: dict[str, str] = PrivateAttr(default_factory=dict)
    _shown: list[str] = PrivateAttr(default_factory=list)

    @property
    def needs(self) -> frozenset[str]:  # type: ignore[override]
        return frozenset() if self.folder else frozenset({"teacher"})

    @property
    def shown_in(self) -> frozenset[str]:
        return frozenset({"training"})

    def prepare(self, context: "Context") -> None:
        tags = sorted({tag for task in context.tasks for tag in task.tags})
        self._texts = self._files(tags) if self.folder else {tag: _worked(tag, context) for tag in [GENERAL, *tags]}
        self._shown = self._within(self.budgets[0], sorted(self._texts, key=lambda tag: -len(_tagged(tag, context))))

    def try_on(self, settings: "Settings", recipe: "Recipe", tasks: Sequence[Task]) -> None:
        if self.folder:
            self._files([*{tag for task in tasks if task.split == "train" for tag in task.tags}])

    def standing(self, moment: Moment) -> str:
        own = (self._texts[name] for name in self._shown if name == GENERAL or name in moment.task.tags)
        return "\n".join(dict.fromkeys(filter(None, own)))

    def learn(self, groups: Sequence[Advantages], context: "Context") -> dict[str, float]:
        reviews, since = divmod(context.policy.version, self.every)
        if not since:
            budget = self.budgets[min(reviews, len(self.budgets) - 1)]
            gains = {tag: self._gain(tag, context) for tag in self._texts if tag != GENERAL and budget}
            helpful = sorted((tag for tag, gain in gains.items() if gain >= 0), key=lambda tag: (-gains[tag], tag))
            self._shown = self._within(budget, helpful)
        return {"skills": len(self._shown)}

    def state(self) -> dict[str, Any]:
        return {"texts": self._texts, "shown": self._shown}

    def restore(self, state: dict[str, Any]) -> None:
        self._texts, self._shown = dict(state["texts"]), list(state["shown"])

    def sources(self) -> list[str]:
        return [self.folder] if self.folder else []

    def _within(self, budget: int, ranked: Sequence[str]) -> list[str]:
        first = [GENERAL] if GENERAL in self._texts else []
        return list(dict.fromkeys([*first, *ranked]))[:budget]

    def _gain(self, tag: str, context: "Context") -> float:
        """Both sides have the same seeds, and the general skill."""
        tasks, rates = spread(_tagged(tag, context), self.probes, context.seed("probes")), []
        for names in ([tag], []):
            (trial := self.model_copy()).restore({"texts": self._texts, "shown": self._within(2, names)})
            runner = replace(context.runner, explorer=Independent(), library=trial)
            groups = runner.collect(tasks, step="review", size=1, temperature=0.0, training=context)
            rates.append(fmean(episode.outcome == "success" for group in groups for episode in group.episodes))
        return rates[0] - rates[1]

    def _files(self, tags: Sequence[str]) -> dict[str, str]:
        if not (files := sorted(file for file in Path(self.folder or "").glob("[!.]*.md") if file.is_file())):
            raise InputError(f"rl.library.folder: {self.folder} holds no skill, such as {GENERAL}.md or TAG.md")
        for file in files:
            if file.stem not in (GENERAL, *tags):
                raise InputError(f"{file}: no training task has the tag {file.stem}; {suggestion(file.stem, tags)}")
            if file.stat().st_size > MAX_SKILL_BYTES:
                raise InputError(f"{file}: a skill has at most {MAX_SKILL_BYTES:,} bytes")
        return {file.stem: read_text(file).strip() for file in files}


def _tagged(tag: str, context: "Context") -> list[Task]:
    return [task for task in context.tasks if tag == GENERAL or tag in task.tags]


def _worked(tag: str, context: "Context") -> str:
    (task,) = spread(_tagged(tag, context), 1, "skills", tag)
    calls = context.taught(task)[1]
    if tag == GENERAL:
        return f"Skill: {', then '.join(dict.fromkeys(call.name or 'talk' for call in calls))}." if calls else ""
    return f"Skill: for {task.question[-200:]!r}, {'; '.join(map(outline, calls))}" if calls else ""
