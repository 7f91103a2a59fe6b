"""What the agent works with: an instruction, and tools over a private state."""

from copy import copy
from typing import Any, Self

from upturn.envs.service.goals import Goal
from upturn.envs.service.overlay import Overlay
from upturn.tools import BadCall, Observation, Tool, ToolCall, tools_of


class Refused(Exception):
    """A well-formed call that the data or the rules do not allow. Nothing has been changed."""


class Desk:
    """One for each episode. All that can change is in `state`."""

    blocks = False  # Its tools wait for a model. Otherwise they are indexed lookups, which are not worth a thread.
    confirms = False  # The instruction says to get the user's consent before a write, so the teacher does.
    needs_expert = False  # Calls that run say nothing of whether they are right, so no model can make up a task.

    def __init__(self, instruction: str, state: Overlay) -> None:
        self.instruction, self.state = instruction, state

    @property
    def tools(self) -> dict[str, Tool]:
        owner: type = type(self)
        return tools_of(owner)

    def preface(self) -> str:
        """What the agent sees above the user's first words."""
        return ""

    def is_lookup(self, name: str) -> bool:
        return name.startswith(("find", "get_"))

    def act(self, name: str, arguments: dict[str, Any]) -> str | Observation:
        return getattr(self, name)(**arguments)

    def run(self, call: ToolCall) -> Observation:
        if call.name not in self.tools:
            raise BadCall(f"there is no tool {call.name!s:.40}; use {', '.join(self.tools):.300}")
        try:
            result = self.act(call.name, self.tools[call.name].check(call.arguments))
        except Refused as cause:
            text = f"Error: {cause!s:.200}".encode("utf-8", "replace").decode()
            return Observation(text, signals={"tool_error": 1.0})
        return Observation(result) if isinstance(result, str) else result

    def reached(self, goal: Goal) -> Goal:
        """The goal with the changes that its actions make here. That is the task's checker."""
        for call in goal.calls():
            self.run(call)
        return goal.model_copy(update={"changes": self.state.changes()})

    def fork(self) -> Self:
        other = copy(self)
        other.state = self.state.fork()
        return other
