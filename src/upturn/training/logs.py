"""Users' logs of conversations, as episodes for the cold start. Nothing here played them, so none has a verdict."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from jinja2 import TemplateError

from upturn.engines.rendering import Renderer
from upturn.errors import InputError
from upturn.hashing import digest, fraction_of
from upturn.images.marks import MARK, unmarked, unmarked_message
from upturn.records import AGENT, Episode, Group, Ids, Message, Stop, Task, Turn
from upturn.rollout.chat import Chat
from upturn.rollout.chat import Exchange as Replied
from upturn.settings import Settings
from upturn.store.conversations import Conversation, Exchange, read_conversations
from upturn.tools import Tool
from upturn.training.log_tools import with_tools
from upturn.training.overlap import HeldOut

TOO_LONG = "longer than episode.max_tokens"


@dataclass
class Logs:
    """Every row that was read is either kept or dropped."""

    groups: list[Group] = field(default_factory=list)
    read: Counter[str] = field(default_factory=Counter)
    kept: Counter[str] = field(default_factory=Counter)
    dropped: Counter[str] = field(default_factory=Counter)  # Rows, by reason.
    cut: Counter[str] = field(default_factory=Counter)  # Kept rows that lost their last messages, by reason.
    changed: Counter[str] = field(default_factory=Counter)  # Messages of kept rows, by what was done to them.
    examples: dict[str, str] = field(default_factory=dict)  # The place of one row for each reason.
    rewards: dict[str, float | None] = field(default_factory=dict)  # Of the kept rows, by their tasks' ids.

    def count(self, among: Counter[str], reason: str, conversation: Conversation) -> None:
        among[reason] += 1
        self.examples.setdefault(reason, conversation.origin)

    def report(self) -> dict[str, dict[str, Any]]:
        return {
            key: dict(sorted(counts.items())) for key, counts in vars(self).items() if key not in ("groups", "rewards")
        }

    def __str__(self) -> str:
        lines = [f"sft.logs: {self.kept['rows']} of {self.read['rows']} conversations are kept"]
        for verb, counts in (("dropped", self.dropped), ("cut short", self.cut)):
            lines += [f"  {n} {verb}: {why} (such as {self.examples[why]})" for why, n in counts.most_common()]
        return "\n".join([*lines, *(f"  {n} {change}" for change, n in self.changed.most_common())])


def import_logs(
    settings: Settings, renderer: Renderer, tasks: Sequence[Task] = (), own_tools: Callable[[], Sequence[Tool]] = tuple
) -> Logs:
    """Those of `sft.logs` that are to be trained on. `tasks`, of all splits, and `own_tools` are the environment's."""
    options, logs, held_out = settings.sft, Logs(), HeldOut(tasks)
    sees = bool(renderer.imaging)
    wanted: dict[str, Conversation] = {}
    for source in options.logs:
        for conversation in with_tools(read_conversations(source, options.columns, sees=sees), own_tools):
            logs.read.update(rows=1, messages=conversation.messages, calls=conversation.calls)
            name = digest(conversation.opening, list(map(asdict, conversation.exchanges)), _schemas(conversation))
            if reason := _unwanted(conversation, options.min_reward, held_out):
                logs.count(logs.dropped, reason, conversation)
            elif wanted.setdefault(name, conversation) is not conversation:
                logs.count(logs.dropped, "repeated", conversation)
    for name in sorted(wanted, key=lambda name: fraction_of(settings.seed, "logs", name)):
        if len(logs.groups) == options.conversations:
            logs.count(logs.dropped, "beyond sft.conversations", wanted[name])
        else:
            _render(name, wanted[name], renderer.using(wanted[name].tools or ()), settings, logs)
    if not logs.groups:
        raise InputError(str(logs))
    return logs


def _schemas(conversation: Conversation) -> tuple[dict[str, Any], ...]:
    return tuple(tool.schema for tool in conversation.tools or ())


def _unwanted(conversation: Conversation, min_reward: float | None, held_out: HeldOut) -> str:
    reward = conversation.reward
    if min_reward is not None and reward is not None and not reward >= min_reward:
        return "below sft.min_reward" if reward < min_reward else "not scored"
    if conversation.split in ("validation", "test"):
        return "in a held-out split"
    texts = [message["content"] for message in conversation.opening]
    for exchange in conversation.exchanges:
        texts += [exchange.text, *(text for _, text in exchange.results)]
    if any(held_out.is_in(MARK.sub(" ", text)) for text in texts):
        return "has a held-out question"
    if not any(exchange.trained for exchange in conversation.exchanges):
        return conversation.fault or "no reply to train on"
    return ""


def _render(name: str, conversation: Conversation, renderer: Renderer, settings: Settings, logs: Logs) -> None:
    """The prompt grows by ids, as in a played episode, so the policy learns the contexts that it will meet."""
    turns: list[Turn] = []
    counts, changes, fault = Counter(rows=1), Counter(conversation.changes), conversation.fault
    brief = [unmarked_message(message, conversation.images) for message in conversation.opening]
    try:
        opening = list((chat := Chat(AGENT, renderer, brief, conversation.tools or ())).opening)
        for exchange, message, ids in _replies(conversation.exchanges, renderer, changes):
            if len(prompt := chat.prompt) + len(ids) > settings.episode.max_tokens:
                raise _Cut(TOO_LONG)
            results = tuple((call, unmarked(text, conversation.images)) for call, text in exchange.results)
            seen = tuple(renderer.actions.observe(results)) if results else ()
            if exchange.trained:
                own, parent = f"log/{name}/{len(turns)}", turns[-1].id if turns else None
                turns.append(Turn(own, parent, "agent", None, prompt, ids, None, 1.0, 0, message, seen))
                counts.update(replies=1, calls=len(exchange.calls), tokens=len(ids))
                changes["replies longer than episode.max_reply_tokens"] += len(ids) > settings.episode.max_reply_tokens
            elif turns:
                turns[-1] = replace(turns[-1], observation=(*turns[-1].observation, message, *seen))
            else:
                opening += [message, *seen]
            changes["replies of weight 0 not trained on"] += not exchange.trained
            chat.exchanges.append(Replied(renderer, ids, message, results))
            chat.drop_images(settings.episode)
    except _Cut as cut:
        fault = str(cut)
    except TemplateError:
        fault = "refused by the chat template"
    if fault:
        logs.count(logs.cut if turns else logs.dropped, fault, conversation)
    if not turns:
        return
    logs.rewards[name] = conversation.reward
    logs.kept += counts
    logs.changed += changes
    schemas, question = _schemas(conversation), brief[-1]["content"]
    # Conversations with the same input are batched together, since their prompts begin alike.
    shared = {"prefix": digest(conversation.opening[:-1], schemas)}
    task = Task("logs", "train", question, shared, None, family=name, origin=conversation.origin, id=name)
    stop = Stop.TOKEN_LIMIT if fault == TOO_LONG else Stop.DONE
    logs.groups.append(Group(task, (Episode(f"log/{name}", (*opening,), (*turns,), stop, None, None, schemas),)))


class _Cut(Exception):
    """A conversation ends before this reply. The message is the reason under which that is counted."""


def _replies(
    exchanges: Sequence[Exchange], renderer: Renderer, changes: Counter[str]
) -> Iterator[tuple[Exchange, Message, Ids]]:
    for exchange in exchanges:
        if written := renderer.write_whole(exchange.text, exchange.calls, exchange.reasoning):
            said = renderer.decode(written[1])
            changes["texts beside a call left out by the chat template"] += exchange.text.strip()[:20] not in said
            changes["reasonings left out by the chat template"] += exchange.reasoning.strip()[:20] not in said
            yield exchange, *written
        elif len(exchange.calls) > 1:
            changes["replies with parallel calls made into one turn a call"] += 1
            yield from _replies(list(_one_by_one(exchange)), renderer, changes)
        else:
            raise _Cut("a call cannot be written in model.actions")


def _one_by_one(exchange: Exchange) -> Iterator[Exchange]:
    for call in exchange.calls:
        is_last = call is exchange.calls[-1]
        results = [pair for pair in exchange.results if pair[0] is call or (is_last and pair[0] is None)]
        if not results and not is_last:
            raise _Cut("parallel calls that the chat template cannot write")
        first = exchange if call is exchange.calls[0] else replace(exchange, text="", reasoning="")
        yield replace(first, calls=[call], results=results)
