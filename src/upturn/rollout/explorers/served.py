from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, ClassVar, Literal

from pydantic import Field, PositiveInt, PrivateAttr

from upturn.engines.rendering import Renderer
from upturn.errors import InputError
from upturn.records import Episode, Group, Task
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.store.served import read_served, with_feedback

if TYPE_CHECKING:
    from upturn.recipes import Recipe
    from upturn.settings import Settings
    from upturn.training.context import Context


class Served(Explorer):
    """Learn from use: a task is one conversation that `upturn serve --record` has stored, in the ids that it sampled.

    With no `source`, the policy plays the environment, and the verdict stands in for a user's feedback.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"one_policy"})
    signals: ClassVar[frozenset[str]] = frozenset({"feedback"})
    turn_signals: ClassVar[frozenset[str]] = frozenset({"feedback"})

    source: str | None = Field(None, min_length=1)
    ready: Literal["scored", "answered"] = "scored"  # A reply has a score; or that, or anything was said to one.
    newest: PositiveInt = 10_000  # Of the conversations that are ready.
    cap: float = Field(2.0, ge=1)  # On the importance weight of a served token.
    # A schedule trains only when there are so many, and when their mean score is below this.
    least: PositiveInt = 1
    below: float | None = None

    _groups: dict[str, Group] = PrivateAttr(default_factory=dict)

    @property
    def importance_cap(self) -> float:
        return self.cap

    def sources(self) -> list[str]:
        return [self.source] if self.source else []

    def reason_to_wait(self) -> str:
        if not self.source:
            return ""
        verdicts = [group.episodes[0].verdict for group in self._ready(self.source)]
        scores = [verdict.signals["feedback"] for verdict in verdicts if verdict]
        if len(verdicts) < self.least:
            return f"{len(verdicts)} conversations are ready, and rl.explorer.least is {self.least}"
        if self.below is not None and scores and fmean(scores) >= self.below:
            return f"the mean score is {fmean(scores):.2f}, and rl.explorer.below is {self.below:g}"
        return ""

    def try_on(self, settings: "Settings", recipe: "Recipe", tasks: Sequence[Task]) -> None:
        if self.source:
            from upturn.engines.policy import load_renderer

            if "siblings" in recipe.needs:
                raise InputError("rl.explorer.source has each conversation once, and this recipe compares episodes")
            self._read(self.source, settings, load_renderer(settings.model), tasks)

    def prepare(self, context: "Context") -> None:
        if self.source:
            self._read(self.source, context.settings, context.runner.renderer, [*context.tasks, *context.held_out])

    def tasks(self, training: Sequence[Task]) -> Sequence[Task]:
        return [group.task for group in self._groups.values()] if self.source else training

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        if not self.source:
            return [_rated(episode) for episode in await exploration.play(range(exploration.size))]
        (episode,), name = self._groups[exploration.task.id].episodes, exploration.name(0)
        new = {turn.id: f"{name}/{number}" for number, turn in enumerate(episode.turns)}
        turns = (replace(turn, id=new[turn.id], parent=new.get(turn.parent or "")) for turn in episode.turns)
        return [replace(episode, id=name, turns=tuple(turns))]

    def _ready(self, source: str) -> list[Group]:
        def is_ready(episode: Episode) -> bool:
            is_answered = self.ready == "answered" and any(turn.observation for turn in episode.turns)
            return (is_answered or episode.verdict is not None) and not all(turn.given for turn in episode.turns)

        return [group for group in read_served(Path(source)) if is_ready(group.episodes[0])][-self.newest :]

    def _read(self, source: str, settings: "Settings", renderer: Renderer, tasks: Sequence[Task]) -> None:
        from upturn.training.stored import fitting_served

        if not (ready := self._ready(source)):
            raise InputError(f"rl.explorer.source: no conversation in {source} is {self.ready}; see `upturn serve`")
        self._groups = {group.task.id: group for group in fitting_served(ready, settings, renderer, tasks)}


def _rated(episode: Episode) -> Episode:
    if not (verdict := episode.verdict) or not episode.turns:
        return episode
    score = 1.0 if verdict.success else -1.0
    turns = (*episode.turns[:-1], with_feedback(episode.turns[-1], score))
    return replace(episode, turns=turns, verdict=replace(verdict, signals={**verdict.signals, "feedback": score}))
