"""Messages to tokens and back. History is never encoded twice: a prompt grows by ids, from turn to turn."""

import re
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from datetime import datetime
from itertools import groupby
from typing import TYPE_CHECKING, Any, Literal

from jinja2 import TemplateError

from upturn.engines.actions import THINK_CLOSE, THINK_OPEN, ActionFormat, Native, Tags
from upturn.engines.locating import SIGHT_ADVICE
from upturn.errors import InputError
from upturn.images import PLACE, Image, images_of, pieces_of, with_images
from upturn.records import Ids, Message, common_length
from upturn.tools import Tool, ToolCall

if TYPE_CHECKING:
    from upturn.engines.imaging import Imaging

BREAK = "\ufdd0"  # A Unicode noncharacter. Text is encoded in separate pieces on either side of one.
MARK = "upturnmark"
TODAY = datetime(2026, 1, 1)  # Some templates print the date, which would make every day's prompts differ.
DATE_CALL = re.compile(r"""strftime_now\((["'])(.*?)\1\)""")
QUESTION: Message = {"role": "user", "content": "question"}


class Renderer:
    """It knows no tools. `using` gives one that does."""

    def __init__(
        self,
        tokenizer: Any,
        actions: Literal["tags", "native"],
        stop_ids: Iterable[int] = (),
        imaging: "Imaging | None" = None,
    ) -> None:
        if not tokenizer.chat_template:
            raise InputError(f"model.name: {tokenizer.name_or_path} has no chat template; choose an instruct model")
        self.tokenizer, self.imaging = tokenizer, imaging
        self.actions: ActionFormat = Native((), tokenizer) if actions == "native" else Tags(())
        if isinstance(tokenizer.chat_template, str):  # In place, so that an exported tokenizer has the same date.
            tokenizer.chat_template = DATE_CALL.sub(lambda call: repr(TODAY.strftime(call[2])), tokenizer.chat_template)
        self._controls = {t: i for t, i in tokenizer.get_added_vocab().items() if len(t) > 1 and t.strip()}
        self._control_start = re.compile("|".join(f"(?={re.escape(t)})." for t in self._controls) or "(?!)")
        self._needs_parts = False  # Some vision models' templates pass over a content that is a string.
        self._needs_parts = bool(imaging) and MARK not in self._render([{**QUESTION, "content": MARK}], prompt=True)
        self._has_system_role = self._keeps_system_message()
        after_reply = self._encode(self._after({"role": "assistant", "content": MARK}, [QUESTION]))
        ends = [token for token in after_reply if token in self._controls.values()][:1]
        self.stop_ids: Ids = tuple(sorted({*stop_ids, *ends, tokenizer.eos_token_id} - {None}))

    def using(self, tools: Sequence[Tool]) -> "Renderer":
        other = copy(self)
        other.actions = self.actions.using(tools)
        return other

    def opening(self, messages: Sequence[Message]) -> tuple[list[Message], Ids]:
        """The first messages as the model is to see them, and the first prompt."""
        shown = self._with_roles(self.actions.introduce(messages))
        return shown, self._illustrated(self._render(self._for_template(shown), prompt=True), shown)

    def finished(self, messages: Sequence[Message]) -> Ids:
        """A whole conversation, for a model that only reads it."""
        return self._illustrated(self._render(self._for_template(self._with_roles(messages)), prompt=False), messages)

    def bridge(self, observation: Sequence[Message]) -> Ids:
        """The ids between a reply's stop token and the next reply."""
        reply: Message = {"role": "assistant", "content": MARK}
        if observation[0]["role"] == "tool":
            # Some templates head a result with the name in the call, so the stand-in for the reply must have it.
            reply = self.actions.write(ToolCall(self._as_text(observation[0]["name"]), {"argument": MARK}))
        ids = self._illustrated(self._after(reply, self._for_template(observation)), observation)
        return ids[self._end_of_reply(ids) :]

    def as_history(self, reply: Ids) -> Ids:
        """A sampled placeholder stands for no image, so later prompts spell it out."""
        if not self.imaging or (placeholder := self.imaging.placeholder) not in reply:
            return reply
        spelt = self.encode(self.decode((placeholder,)))
        return tuple(token for own in reply for token in (spelt if own == placeholder else (own,)))

    def told(self, prompt: Ids, text: str, images: Sequence[Image] = ()) -> Ids:
        """The prompt with some text, and then any images, added to the end of its last message."""
        closer = self._encode(self._render([{"role": "user", "content": MARK}], prompt=True).partition(MARK)[2])
        ends = [token for token in closer if token in self._controls.values()][:1] or list(closer[:1])
        place = max((place for place, token in enumerate(prompt) if token in ends), default=len(prompt))
        added = self.encode(f"\n{text}")
        if images:
            between = [with_images({**QUESTION, "content": f"{MARK}{PLACE * len(images)}{MARK}"}, images)]
            added += self._illustrated(self._render(self._for_template(between), prompt=True).split(MARK)[1], between)
        return prompt[:place] + added + prompt[place:]

    def encode(self, text: str) -> Ids:
        """As plain text, whatever it spells."""
        return self._encode(self._as_text(text))

    def control(self, text: str) -> Ids:
        """As the chat template would write it."""
        return self._encode(text)

    def write(self, call: ToolCall | str) -> Ids:
        """The ids that a model would sample to make this call, or to say this text."""
        if isinstance(call, ToolCall) and call.is_speech:
            call = "\n".join(filter(None, [call.preface, call.text]))
        return self.write_reply(*((call, []) if isinstance(call, str) else (call.preface, [call])), "")

    def write_whole(self, text: str, calls: Sequence[ToolCall], reasoning: str = "") -> tuple[Message, Ids] | None:
        """A reply with all its parts, and its ids. None if the calls would not be read back as they are."""
        try:
            ids = self.write_reply(text, calls, reasoning)
        except TemplateError:  # Some take only one call at a time.
            return None
        if calls:
            read = self.read(ids, self._encode(self._render([QUESTION], prompt=True)))[1]
            if [_outline(call) for call in read[-len(calls) :]] != [_outline(call) for call in calls]:
                return None
        return self._reply(text, calls, reasoning), ids

    def _with_roles(self, messages: Sequence[Message]) -> list[Message]:
        """Where the template has no system role, that message opens the user's."""
        if messages[0]["role"] != "system" or self._has_system_role:
            return list(messages)
        if len(messages) == 1:
            return [{**messages[0], "role": "user"}]
        system, user, *rest = messages
        return [{**user, "content": f"{system['content']}\n\n{user['content']}"}, *rest]

    def _reply(self, text: str, calls: Sequence[ToolCall], reasoning: str) -> Message:
        return self.actions.write(*calls, text=text) | ({"reasoning_content": reasoning} if reasoning else {})

    def write_reply(self, text: str, calls: Sequence[ToolCall], reasoning: str) -> Ids:
        """Whether or not its calls would be read back."""
        prompt = self._render([QUESTION], prompt=True)
        plain = [ToolCall(call.name, self._as_text(call.arguments)) for call in calls]
        reply = self._reply(self._as_text(text), plain, self._as_text(reasoning))
        whole = self._render([QUESTION, reply], prompt=False)
        shared = common_length(prompt, whole)
        if shared < len(prompt):  # The prompt has something that the template drops from finished turns.
            shared = prompt.rfind(THINK_OPEN) if THINK_OPEN in prompt[shared - len(THINK_OPEN) :] else shared
        text = whole[shared:].removeprefix(THINK_OPEN) if _is_thinking(prompt) else whole[shared:]
        if _is_thinking(prompt) and THINK_CLOSE not in text:
            text = THINK_CLOSE + text
        ids = self._encode(text)
        if not set(ids) & set(self.stop_ids):  # In some templates only the next message's header ends a reply.
            follower = self.actions.observe([(calls[0] if calls else None, "result")])
            later = self._encode(self._render([QUESTION, reply, *follower], prompt=True).removeprefix(whole))
            ids += later[: self._end_of_reply(later)]
        return ids[: self._end_of_reply(ids)]

    def read(self, ids: Ids, prompt: Ids) -> tuple[Message, list[ToolCall]]:
        return self.actions.read(ids, self.reply_text(ids), prompt, self.is_thinking(prompt))

    def reply_text(self, ids: Sequence[int]) -> str:
        """Without its stop token."""
        return self.decode(tuple(ids[:-1] if ids[-1] in self.stop_ids else ids))

    def is_thinking(self, prompt: Ids) -> bool:
        """Whether it ends inside the reasoning tags."""
        return _is_thinking(self.decode(prompt[-8:]))

    def rewritten(self, ids: Ids, change: Callable[[str], str]) -> Ids:
        """With the text between control tokens changed. What stays as it was keeps its ids."""
        controls, made = set(self._controls.values()), list[int]()
        for is_control, run in groupby(ids, lambda token: token < 0 or token in controls):
            text = self.decode(own := tuple(run))
            made += own if is_control or (changed := change(text)) == text else self.encode(changed)
        return tuple(made)

    def decode(self, ids: Ids) -> str:
        """An image is its placeholders, as the model has them."""
        plain = self.imaging.expanded(ids) if self.imaging else [token for token in ids if token >= 0]
        return str(self.tokenizer.decode(plain, skip_special_tokens=False, clean_up_tokenization_spaces=False))

    def _end_of_reply(self, ids: Ids) -> int:
        for index, token in enumerate(ids):
            if token in self.stop_ids:
                return index + 1
        raise InputError("model.name: the chat template ends a reply with no token at which the model stops")

    def _after(self, reply: Message, following: list[Message]) -> str:
        return self._render([QUESTION, reply, *following], prompt=True).partition(MARK)[2]

    def _render(self, messages: list[Message], *, prompt: bool) -> str:
        if self._needs_parts:
            messages = [_in_parts(m, [m["content"]]) if isinstance(m.get("content"), str) else m for m in messages]
        return str(
            self.tokenizer.apply_chat_template(
                messages, tools=self.actions.schemas, add_generation_prompt=prompt, tokenize=False
            )
        )

    def _for_template(self, messages: Sequence[Message]) -> list[Message]:
        if not self.imaging and any(map(images_of, messages)):
            name = self.tokenizer.name_or_path
            raise InputError(f"there is an image to show, but {name} is loaded for text alone; {SIGHT_ADVICE}")
        return self._as_text(
            [_in_parts(m, pieces_of(m["content"], images_of(m))) if images_of(m) else m for m in messages]
        )

    def _illustrated(self, text: str, messages: Sequence[Message]) -> Ids:
        """The ids of what the template made of the messages. Each image takes the place of a placeholder, whole."""
        ids, images = self._encode(text), [image for message in messages for image in images_of(message)]
        if not (images and (imaging := self.imaging)):
            return ids
        if ids.count(imaging.placeholder) != len(images):
            roles = " or ".join(sorted({message["role"] for message in messages if images_of(message)}))
            raise InputError(f"model.name: the chat template leaves out the images of a message from the {roles}")
        spans = map(imaging.ids, images)
        return tuple(token for own in ids for token in (next(spans) if own == imaging.placeholder else (own,)))

    def _keeps_system_message(self) -> bool:
        try:
            return MARK in self._render([{"role": "system", "content": MARK}, QUESTION], prompt=True)
        except TemplateError:
            return False

    def _as_text(self, value: Any) -> Any:
        """Put a break inside everything that spells a control token, so that it is encoded as plain text."""
        if isinstance(value, str):
            text = value.replace(BREAK, "\ufffd").encode("utf-8", "replace").decode()
            return self._control_start.sub(lambda first: first[0] + BREAK, text) if self._may_control(text) else text
        if isinstance(value, dict):
            return {key: self._as_text(inner) for key, inner in value.items()}
        return [self._as_text(inner) for inner in value] if isinstance(value, list) else value

    def _may_control(self, text: str) -> bool:
        return any(control in text for control in self._controls)

    def _encode(self, text: str) -> Ids:
        pieces = self.tokenizer(text.split(BREAK), add_special_tokens=False, verbose=False)["input_ids"]
        return tuple(token for piece in pieces for token in piece)


def _in_parts(message: Message, pieces: Sequence[str]) -> Message:
    parts = [{"type": "image"} if isinstance(own, Image) else {"type": "text", "text": own} for own in pieces]
    return with_images(message, ()) | {"content": parts}


def _outline(call: ToolCall) -> tuple[str, set[str] | None]:
    """Formats that write arguments as bare text give them back with other types and spacing, so only names count."""
    given = call.arguments if isinstance(call.arguments, dict) else None
    return call.name, None if given is None else {name for name, value in given.items() if str(value).strip()}


def _is_thinking(prompt: str) -> bool:
    return prompt.rstrip().endswith(THINK_OPEN)
