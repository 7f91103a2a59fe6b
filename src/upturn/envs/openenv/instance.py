"""One episode on an OpenEnv server."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from upturn.envs import Instance
from upturn.envs.openenv.actions import STEP, result_of, text_of
from upturn.envs.openenv.client import ServerFailure
from upturn.envs.openenv.sessions import Course
from upturn.records import Message, Task, Verdict
from upturn.tools import BadCall, Observation, Tool, ToolCall, clipped

if TYPE_CHECKING:
    from upturn.envs.openenv.environment import OpenEnvEnvironment


class OpenEnvInstance(Instance):
    def __init__(self, environment: "OpenEnvEnvironment", task: Task, tools: list[Tool], course: Course) -> None:
        self.environment, self.task, self.course = environment, task, course
        self.rewards: list[float] = []
        self._tools, self._is_mcp = tools, [tool.name for tool in tools] != [STEP]

    async def opening(self) -> list[Message]:
        environment = self.environment
        seen = environment.opened(await self.course.send("reset", environment.reset_arguments(self.task.input)))
        messages = [("system", environment.instruction), ("user", environment.request(self.task, seen) or "Begin.")]
        return [{"role": role, "content": text} for role, text in messages if text]

    @property
    def tools(self) -> list[Tool]:
        return self._tools

    async def hear(self, text: str) -> Observation:
        """Servers of MCP tools seldom say that an episode is over, so there a reply without a call does."""
        return Observation("", done=True) if self._is_mcp else await super().hear(text)

    async def call(self, call: ToolCall) -> Observation:
        if call.is_speech:
            return await self.hear(call.text)
        action = self.checked(call)
        try:
            json.dumps(action, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            raise BadCall(f"the arguments of {call.name} are not valid JSON") from None
        if self._is_mcp:
            action = {"type": "call_tool", "tool_name": call.name, "arguments": action}
        reply = await self.course.send("step", action)
        if "code" in reply:
            text, failed = _fault_of(reply), True
        elif self._is_mcp:
            text, failed = result_of(reply["observation"])
        else:
            text, failed = text_of(reply["observation"], self.environment.show), False
        if reply.get("reward") is not None:
            self.rewards.append(float(reply["reward"]))
        if reply.get("done"):
            await self.course.close()
        text = clipped(text, self.environment.shown_chars) or "(nothing)"
        said = f"Error: {text}" if failed and not text.startswith("Error") else text
        return Observation(said, bool(reply.get("done")), {"tool_error": 1.0} if failed else {})

    async def verdict(self) -> Verdict | None:
        counted = self.rewards[-1:] if self.environment.reward == "last" else self.rewards
        return None if self.task.reference is None else self.environment.verdict_on(float(sum(counted)))

    async def close(self) -> None:
        await self.course.close()


def _fault_of(error: Mapping[str, Any]) -> str:
    """What `step` raised. An action that the server's model refuses is a bad call."""
    code, message = error["code"], str(error.get("message"))
    if code == "VALIDATION_ERROR":
        first = (error.get("errors") or [{}])[0]
        raise BadCall(f"{'.'.join(map(str, first.get('loc', ()))) or 'the action':.40}: {first.get('msg')!s:.100}")
    if code == "SESSION_ERROR" and "Unable to serialize" in message:  # The SDK fails to report a validator's error.
        raise BadCall("the action is not valid")
    if code != "EXECUTION_ERROR":
        raise ServerFailure(f"the server failed with {code}: {message:.300}")
    return message
