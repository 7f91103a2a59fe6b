import re
from typing import TYPE_CHECKING, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, model_validator

from upturn.errors import suggestion
from upturn.images import Image
from upturn.parts import Options
from upturn.records import Stop
from upturn.rollout.agents import Agent
from upturn.rollout.words import outline, said_in, seen_in, shown_in
from upturn.settings import Name

if TYPE_CHECKING:
    from upturn.rollout.chat import Chat
    from upturn.rollout.play import Play

REPORT = "Tell the others what you have found."


class Node(Options):
    role: Name
    instruction: str = ""
    acts: NonNegativeInt = 0  # Replies that reach the environment, each time round. With none it only speaks.
    finishes: bool = False  # Otherwise a call that would end the episode is taken back, and ends its go.
    reports: bool = False  # It speaks after acting.
    sees: Literal["everything", "messages"] = "everything"  # Of the others: their calls and results too, or not.
    next: Name | None = None  # None: the following one, and after the last the first.
    routes: dict[str, Name] = {}  # Who is next if its message has this word.
    on_trouble: Name | None = None  # Who is next if a call fails, or brings the same result as the last.


class Workflow(Agent):
    """Roles take turns as a graph says. Each has its own context, and is told what the others have said and done."""

    turn_signals: ClassVar[frozenset[str]] = frozenset({"round"})

    nodes: list[Node] = Field(min_length=1)  # The first begins.
    simultaneous: bool = False  # News waits until the last node has had its go, whose turn has the signal `round`.

    @model_validator(mode="after")
    def _is_a_graph(self) -> Self:
        roles = [node.role for node in self.nodes]
        if len(set(roles)) < len(roles):
            raise ValueError("two nodes have the same role")
        for name in (name for n in self.nodes for name in (n.next, n.on_trouble, *n.routes.values()) if name):
            if name not in roles:
                raise ValueError(f"no node has the role {name}; {suggestion(name, roles)}")
        reached = {roles[0]}
        for node, following in [*zip(self.nodes, roles[1:] + roles[:1], strict=True)] * len(roles):
            if node.role in reached:
                reached.update(filter(None, [node.next or following, node.on_trouble, *node.routes.values()]))
        if not any(node.finishes and node.acts for node in self.nodes if node.role in reached):
            raise ValueError("no node can end the episode; one that is reached needs `acts` and `finishes: true`")
        return self

    async def __call__(self, play: "Play") -> Stop:
        nodes, run = {node.role: node for node in self.nodes}, _Run(play)
        following = dict(zip(nodes, [*list(nodes)[1:], self.nodes[0].role], strict=True))
        node = self.nodes[0]
        for _ in range(play.limits.max_turns * len(nodes) + 1):
            chat = run.chat_of(node)
            if node.acts and await run.act(node, chat):
                return Stop.DONE
            if not run.turns_left:
                break
            message = await run.speak(node, chat) if node.reports or not node.acts else ""
            if node is self.nodes[-1] and play.turns:
                play.mark({"round": 1.0})
            if node is self.nodes[-1] or not self.simultaneous:
                run.released = len(run.news)
            routed = (role for word, role in node.routes.items() if re.search(rf"\b{re.escape(word)}\b", message))
            trouble = node.on_trouble if node.acts and run.in_trouble else None
            node = nodes[trouble or next(routed, None) or node.next or following[node.role]]
        return Stop.TURN_LIMIT

    @property
    def roles(self) -> frozenset[str]:
        return frozenset(node.role for node in self.nodes)


class _Run:
    def __init__(self, play: "Play") -> None:
        self.play, self.turns_left, self.in_trouble = play, play.limits.max_turns, False
        # Whose it is, whether it is a message, its text and its images.
        self.news: list[tuple[str, bool, str, tuple[Image, ...]]] = []
        self.released = 0
        self._chats: dict[str, tuple[Chat, int]] = {}  # With how much of the news each has had.
        self._result: str | None = None
        self._images: tuple[Image, ...] = ()

    def chat_of(self, node: Node) -> "Chat":
        chat, had = self._chats.get(node.role) or (None, 0)
        chat = chat or self.play.chat(node.role, instruction=node.instruction, tools=None if node.acts else [])
        for role, is_message, text, images in self.news[had : self.released]:
            if role != node.role and (is_message or node.sees == "everything"):
                self.play.show(chat, f"{role}: {text}", images)
        self._chats[node.role] = chat, self.released
        return chat

    async def act(self, node: Node, chat: "Chat") -> bool:
        """Returns whether the episode is over."""
        play = self.play
        # One that cannot finish leaves the last turn to one that can.
        for _ in range(min(node.acts, self.turns_left - (not node.finishes))):
            before = play.log
            if await play.step(chat):
                if not node.finishes:
                    play.withdraw(chat, before)
                return node.finishes
            turn, self.turns_left = play.turns[-1], self.turns_left - 1
            last, self._result, self._images = (self._result, self._images), seen_in(turn), shown_in(turn)
            self.in_trouble = turn.failed or last == (self._result, self._images)
            self.news.append((node.role, False, f"{said_in(turn)}\n{self._result}", self._images))
            if self.in_trouble and node.on_trouble:
                break
        return False

    async def speak(self, node: Node, chat: "Chat") -> str:
        if node.acts:
            chat.tell(REPORT)
        message, _ = await self.play.say(chat, (self._result or "Nothing.") if node.acts else outline)
        self.news.append((node.role, True, message, ()))
        return message
