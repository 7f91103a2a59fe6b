"""One context: what a role has before it, as messages and as ids. An episode may have any number."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from upturn.engines.rendering import Renderer
from upturn.images import PLACE, Image, images_of, placed, with_images
from upturn.records import Ids, Message
from upturn.settings import EpisodeSettings
from upturn.tools import Observation, Tool, ToolCall

Results = tuple[tuple[ToolCall | None, Observation], ...]  # None stands for a reply without a call.
GO_ON, REMOVED = "Go on.", "(image removed)"


@dataclass(frozen=True)
class Exchange:
    """A reply, with its ids as they were sampled, and what was said to it."""

    renderer: Renderer
    ids: Ids
    message: Message
    results: Results = ()

    @property
    def answers(self) -> Results:
        return self.results or ((None, Observation(GO_ON)),)

    @property
    def shown(self) -> list[Message]:
        return self.renderer.actions.observe(self.answers)

    @cached_property
    def whole(self) -> Ids:
        """Up to the next reply."""
        ending = () if self.ids[-1] in self.renderer.stop_ids else self.renderer.write("")[-1:]
        return self.renderer.as_history(self.ids) + ending + self.renderer.bridge(self.shown)

    def saying(self, text: str) -> Self:
        """With this in the place of what its calls brought."""
        calls = [call for call, _ in self.answers]
        texts = [""] * (len(calls) - 1) + [text]
        return replace(self, results=tuple(zip(calls, map(Observation, texts), strict=True)))


class Chat:
    """An agent rewrites the context by changing `exchanges`, or by starting another chat."""

    def __init__(self, role: str, renderer: Renderer, brief: Sequence[Message], tools: Sequence[Tool]) -> None:
        self.role, self.tools, self.renderer = role, list(tools), renderer.using(tools)
        self.exchanges: list[Exchange] = []
        self._open(brief)

    @property
    def prompt(self) -> Ids:
        return sum((exchange.whole for exchange in self.exchanges), self._first)

    @property
    def messages(self) -> list[Message]:
        return [*self.opening, *(message for own in self.exchanges for message in (own.message, *own.shown))]

    @property
    def last_shown(self) -> list[Message]:
        return self.exchanges[-1].shown if self.exchanges else self.opening

    def tell(self, text: str, images: Sequence[Image] = ()) -> None:
        """Add to the last message. Many templates refuse two in a row from the user."""

        def extended(seen: Observation) -> Observation:
            if not (images or seen.images):
                return replace(seen, text=_joined(seen.text, text))
            first = placed(seen.text, seen.images) if images or PLACE in seen.text else seen.text
            added = text.replace(PLACE, "") + PLACE * len(images)
            return replace(seen, text=_joined(first, added), images=(*seen.images, *images))

        if not self.exchanges:
            *earlier, last = self.brief
            seen = extended(Observation(last["content"], images=images_of(last)))
            self._open([*earlier, with_images({**last, "content": seen.text}, seen.images)])
            return
        *before, (call, seen) = self.exchanges[-1].results or ((None, Observation("")),)
        self.exchanges[-1] = replace(self.exchanges[-1], results=(*before, (call, extended(seen))))

    def told(self, text: str) -> Self:
        """A copy that has been told it."""
        other = copy(self)
        other.exchanges = list(self.exchanges)
        other.tell(text)
        return other

    def drop_images(self, limits: EpisodeSettings) -> None:
        """The oldest leave, until `max_images` are left. Those of the opening may be exempt, and then do not count."""
        if limits.max_images is None:
            return
        room = limits.max_images

        def fitted(seen: Observation) -> Observation:
            nonlocal room
            extra, room = max(len(seen.images) - room, 0), max(room - len(seen.images), 0)
            if not extra:
                return seen
            is_placed = seen.text.count(PLACE) == len(seen.images)
            text = seen.text.replace(PLACE, REMOVED, extra) if is_placed else _joined(REMOVED, seen.text)
            return replace(seen, text=text, images=seen.images[extra:])

        for place, exchange in reversed(list(enumerate(self.exchanges))):
            results = tuple(reversed([(call, fitted(seen)) for call, seen in reversed(exchange.results)]))
            if results != exchange.results:
                self.exchanges[place] = replace(exchange, results=results)
        brief = list(self.brief)
        for place, message in reversed(list(enumerate(() if limits.keep_opening_images else brief))):
            seen = fitted(Observation(message["content"], images=images_of(message)))
            brief[place] = with_images({**message, "content": seen.text}, seen.images)
        if brief != self.brief:
            self._open(brief)

    def _open(self, brief: Sequence[Message]) -> None:
        self.brief = list(brief)  # Before the tools are described.
        self.opening, self._first = self.renderer.opening(brief)


def _joined(first: str, second: str) -> str:
    return "\n".join(filter(None, [first, second]))
