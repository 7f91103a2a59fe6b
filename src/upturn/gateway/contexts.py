"""A call's messages as ids. A reply that comes back as it was sent keeps the ids that were sampled for it."""

from collections import OrderedDict
from dataclasses import dataclass

from jinja2 import TemplateError

from upturn.engines.rendering import Renderer
from upturn.errors import InputError
from upturn.gateway.calls import Call, Past, Refusal, Reply, mark_of, too_long
from upturn.images.marks import unmarked
from upturn.records import AGENT, Ids, Message
from upturn.rollout.chat import Chat, Exchange

MOST_CHARACTERS_A_TOKEN = 32  # On average. A longer prompt is refused without being encoded.
REMEMBERED = 40_000


@dataclass(frozen=True)
class Sent:
    turn: str | None  # None: several clients were sent the same, and nothing tells them apart.
    ids: Ids | None  # None: they say more than the client got, such as a stop string.


class Contexts:
    """Any other reply is encoded anew. So the prompt says what the program sent, and parts from the earlier one."""

    def __init__(self, renderer: Renderer, limit: int, *, is_shared: bool = False) -> None:
        """`is_shared`: the calls come from many clients, whose conversations may begin alike."""
        self.renderer, self.limit, self.is_shared = renderer, limit, is_shared
        self._sent: OrderedDict[tuple[str, str], Sent] = OrderedDict()  # By mark, and by the reply's id or else "".

    def chat(self, call: Call, role: str = AGENT, opening: list[Message] | None = None) -> Chat:
        """The `opening` takes the place of the call's. The prompt may still be a little over the limit."""
        size = sum(len(said.text) + len(str(said.calls or "")) for said in call.said)
        size += sum(len(str(tool.schema)) for tool in call.tools)
        if size > MOST_CHARACTERS_A_TOKEN * self.limit or len(call.history) > self.limit:
            raise too_long(None, self.limit)
        if call.images and not self.renderer.imaging:
            raise Refusal(400, "this model takes no images", param="messages", code="invalid_image")
        try:
            chat = Chat(role, self.renderer, opening or call.opening, call.tools)
            tokens = len(chat.prompt)
            for mark, past in zip(call.marks, call.history, strict=False):
                if tokens > self.limit:
                    raise too_long(None, self.limit)
                sent = self._found(mark, past)
                ids = (sent and sent.ids) or chat.renderer.write_reply(past.text, past.calls, past.reasoning)
                message = chat.renderer.actions.write(*past.calls, text=past.text)
                results = tuple((own, unmarked(text, call.images)) for own, text in past.results)
                chat.exchanges.append(exchange := Exchange(chat.renderer, ids, message, results))
                tokens += len(exchange.whole)
        except (TemplateError, TypeError) as error:
            raise Refusal(400, f"the model's chat template refuses this: {error}", param="messages") from None
        except InputError as error:
            raise Refusal(400, str(error), param="messages") from None
        return chat

    def go_on_from(self, other: "Contexts") -> None:
        """Of a policy with the same tokenizer and action format."""
        self._sent = other._sent

    def parent(self, call: Call) -> str | None:
        """The turn that this call extends."""
        sent = self._found(call.marks[-2], call.history[-1]) if call.history else None
        return sent.turn if sent else None

    def remember(self, call: Call, reply: Reply, turn: str, ids: Ids) -> None:
        mark, kept = mark_of(call.marks[-1], reply), None if reply.is_abridged else ids
        self._sent[mark, reply.id] = Sent(turn, kept)
        is_ambiguous = self._sent.pop((mark, ""), None) and self.is_shared
        self._sent[mark, ""] = Sent(None if is_ambiguous else turn, kept)
        while len(self._sent) > REMEMBERED:
            self._sent.popitem(last=False)

    def _found(self, context: str, past: Past) -> Sent | None:
        return self._sent.get((mark := mark_of(context, past), past.reply_id)) or self._sent.get((mark, ""))
