import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, ClassVar

from pydantic import Field, PositiveInt

from upturn.annotators import Annotator
from upturn.errors import InputError
from upturn.estimates import returns
from upturn.records import Episode, Ids, Task
from upturn.scores import ScoredGroup
from upturn.tools import tools_of

if TYPE_CHECKING:
    from upturn.engines.rendering import Renderer
    from upturn.envs.draw import DrawEnvironment
    from upturn.recipes import Recipe
    from upturn.settings import Settings
    from upturn.training.context import Context


class RenderProgress(Annotator):
    """A reward for each token of a drawing: the change in similarity that its element or statement makes (IR4RL).

    Each prefix of the code is closed and rendered. One that cannot be changes nothing.
    """

    gives: ClassVar[frozenset[str]] = frozenset({"token_rewards"})

    prefixes: PositiveInt = 32  # Of one drawing, at most.
    discount: float = Field(0.0, ge=0, le=1)  # A stretch also gets the changes of later ones, discounted for each.

    def __call__(self, groups: Sequence[ScoredGroup], context: "Context") -> list[ScoredGroup]:
        def column(group: ScoredGroup) -> dict[str, tuple[float, ...]]:
            return dict(row for e in group.episodes for row in self._rows(group.task, group.whole(e), context))

        return [group.with_column("token_rewards", column(group)) for group in groups]

    def try_on(self, settings: "Settings", recipe: "Recipe", tasks: Sequence[Task]) -> None:
        from upturn.recipes import environment_of

        _drawing(environment_of(settings))

    @property
    def reads(self) -> frozenset[str]:
        return frozenset({"gain"})  # What it shares out.

    def _rows(self, task: Task, episode: Episode, context: "Context") -> Iterator[tuple[str, tuple[float, ...]]]:
        from upturn.envs.draw.instance import Drawing
        from upturn.envs.draw.prefixes import Stretches

        environment = _drawing(context.runner.environment)
        stretches = Stretches(environment, environment.target_of(task, context.runner.assets), self.prefixes)
        renderer = context.runner.renderer.using(list(tools_of(Drawing).values()))
        for turn in episode.turns:
            message, calls = renderer.read(turn.sampled_ids, turn.prompt_ids)
            row, places = [0.0] * len(turn.sampled_ids), _Places(renderer, turn.sampled_ids)
            for code in stretches.codes_in(message.get("content") or "", calls):
                found = stretches.of(code)
                places.enter(code)
                for (text, _), value in zip(found, returns([gain for _, gain in found], self.discount), strict=True):
                    for token in places.tokens_of(text):
                        row[token] = value
            yield turn.id, tuple(row)


class _Places:
    """Finds texts in a reply, each after the one before. A native call may spell them as JSON does."""

    def __init__(self, renderer: "Renderer", ids: Ids) -> None:
        self.decode, self.ids = renderer.decode, ids
        self.text, self.passed = renderer.decode(ids), 0

    def enter(self, code: str) -> None:
        """Pass over what comes before it, such as reasoning that quotes its parts."""
        with suppress(ValueError):
            self.passed = self._span(code, max(self.passed, self.text.rfind("</think>")))[0]

    def tokens_of(self, text: str) -> range:
        try:
            start, self.passed = self._span(text, self.passed)
        except ValueError:
            return range(0)
        counts = range(len(self.ids) + 1)
        return range(
            bisect_right(counts, start, key=self._length) - 1, bisect_left(counts, self.passed, key=self._length)
        )

    def _span(self, text: str, after: int) -> tuple[int, int]:
        spellings = {text, json.dumps(text)[1:-1], json.dumps(text, ensure_ascii=False)[1:-1]}
        return min((at, at + len(own)) for own in spellings if (at := self.text.find(own, after)) >= 0)

    def _length(self, count: int) -> int:
        return len(self.decode(self.ids[:count]))


def _drawing(environment: object) -> "DrawEnvironment":
    from upturn.envs.draw import DrawEnvironment

    if not isinstance(environment, DrawEnvironment):
        raise InputError("rl.annotate: render_progress renders drawings, and needs env.name draw")
    return environment
