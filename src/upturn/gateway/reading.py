"""Sampled ids as a reply: where a stop string ends it, what can be streamed of it, and its tool calls."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from upturn.engines.actions import THINK_CLOSE, THINK_OPEN, Tags
from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Sample
from upturn.gateway.calls import Call, Finish, Reply
from upturn.records import Ids
from upturn.tools import BadCall, ToolCall

COLDEST = 1e-3  # A lower temperature is 0, or the logits would overflow.


@dataclass(frozen=True)
class Reading:
    call: Call
    renderer: Renderer  # With the call's tools.
    prompt: Ids
    blank: Reply  # With its id and model.

    def temperature(self, default: float) -> float:
        asked = self.call.temperature
        return default if asked is None else asked * (asked >= COLDEST)

    def stops(self, ids: Sequence[int]) -> bool:
        return bool(self.call.stop) and self._stop_in(self.renderer.reply_text(ids)) is not None

    def cut(self, sample: Sample) -> Sample:
        """Up to the token that completes a stop string. A server samples past it, which changes nothing before it."""
        if not self.stops(sample.ids):
            return sample
        count = next(count for count in range(1, len(sample.ids) + 1) if self.stops(sample.ids[:count]))
        return replace(sample, ids=sample.ids[:count], logprobs=sample.logprobs and sample.logprobs[:count])

    def so_far(self, ids: Sequence[int]) -> Reply:
        """With as much text as the whole reply is sure to begin with."""
        text, reasoning = self.renderer.reply_text(ids), ""
        if stop := self._stop_in(text):
            text = text[: stop[0]]
        text = text.rstrip("\ufffd")  # Half of a character.
        begun = (size for stop in self.call.stop for size in range(1, len(stop)) if text.endswith(stop[:size]))
        text = text[: len(text) - max(begun, default=0)].lstrip()
        if self.renderer.is_thinking(self.prompt) or text.startswith(THINK_OPEN):
            reasoning, _, text = text.removeprefix(THINK_OPEN).partition(THINK_CLOSE)
        elif text.startswith("<"):  # It may become that tag, or a header of the template's.
            text = ""
        if self.call.tools:  # A call may begin with any of these.
            for opener in "<" if isinstance(self.renderer.actions, Tags) else "<[{":
                text = text.partition(opener)[0]
        return replace(self.blank, text=text.strip(), reasoning=reasoning.strip())

    def whole(self, ids: Ids, logprobs: Sequence[float] | None = None) -> Reply:
        renderer, raw, read = self.renderer, self.renderer.reply_text(ids), ids
        finish: Finish = "end" if ids[-1] in renderer.stop_ids else "length"
        if stop := self._stop_in(raw):
            finish, raw = "stop_string", raw[: stop[0]]
            read = renderer.control(raw) + renderer.stop_ids[:1]
        message, calls = renderer.read(read, self.prompt)
        text, known = message.get("content") or "", {tool.name for tool in self.call.tools}
        if isinstance(actions := renderer.actions, Tags):  # Other tags are text, such as HTML.
            calls = [call for call in calls if call.name in known]
        is_sound = finish != "length" and all(call.name in known and self._can_be_sent(call) for call in calls)
        if calls and not is_sound:  # A parser has taken them out of the text.
            text, calls = raw.rpartition(THINK_CLOSE)[2], []
        elif calls and isinstance(actions, Tags):
            text = actions.without_calls(text)
        is_broken = bool(known) and not calls and actions.is_broken_call(text)
        values: Sequence[float | None] = logprobs or [None] * len(ids)
        return replace(
            self.blank,
            text=text.strip(),
            reasoning=(message.get("reasoning_content") or "").strip(),
            calls=calls if self.call.parallel else calls[:1],
            finish="calls" if calls else finish,
            stop_string=stop[1] if stop else None,
            tokens=[(renderer.decode((token,)), value) for token, value in zip(ids, values, strict=True)],
            is_abridged=bool(stop) or (len(calls) > 1 and not self.call.parallel),
            is_malformed=not is_sound or is_broken or not all(map(self._fits, calls)),
        )

    def _stop_in(self, text: str) -> tuple[int, str] | None:
        return min(((place, stop) for stop in self.call.stop if (place := text.find(stop)) >= 0), default=None)

    def _can_be_sent(self, call: ToolCall) -> bool:
        return isinstance(call.arguments, dict) and (call.name not in self.call.strict or self._fits(call))

    def _fits(self, call: ToolCall) -> bool:
        try:
            next(tool for tool in self.call.tools if tool.name == call.name).check(call.arguments)
        except BadCall:
            return False
        except Exception:  # The schema is broken, which is not the model's fault.
            return call.name not in self.call.strict
        return True
