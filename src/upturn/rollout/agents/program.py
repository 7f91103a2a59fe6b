from typing import TYPE_CHECKING, ClassVar, Self

from pydantic import Field, model_validator

from upturn.parts import Options
from upturn.records import AGENT, Stop
from upturn.rollout.agents import Agent
from upturn.settings import Name

if TYPE_CHECKING:
    from upturn.gateway.calls import Call
    from upturn.rollout.play import Play


class Marks(Options):
    """What a role's calls are known by. With neither, only by a header."""

    model: str | None = Field(None, min_length=1)  # The name that they ask for.
    prompt: str | None = Field(None, min_length=1)  # Words in their system prompt, or else in their first message.


class Program(Agent):
    """The user's own program has the loop, and each of its calls to the gateway is a turn."""

    gives: ClassVar[frozenset[str]] = frozenset({"program"})
    turn_signals: ClassVar[frozenset[str]] = frozenset({"branch", "unheard"})

    calls_of: dict[Name, Marks] = {}  # By role. The first that fits counts, and the other calls are the agent's.
    ignore: list[str] = []  # Settings that are dropped from its requests, such as temperature or top_p.

    @model_validator(mode="after")
    def _only_settings_are_ignored(self) -> Self:
        if needed := {"model", "messages", "input", "stream"} & set(self.ignore):
            raise ValueError(f"ignore has {min(needed)}, without which a call cannot be answered")
        return self

    async def __call__(self, play: "Play") -> Stop:
        from upturn.rollout.hosting import Hosting

        return await Hosting(play, self).run()

    @property
    def roles(self) -> frozenset[str]:
        return frozenset({AGENT, *self.calls_of})

    def role_of(self, call: "Call") -> str:
        for role, marks in self.calls_of.items():
            fits = marks.model in (None, call.model) and (marks.prompt or "") in call.opening[0]["content"]
            if fits and (marks.model or marks.prompt):
                return role
        return AGENT
