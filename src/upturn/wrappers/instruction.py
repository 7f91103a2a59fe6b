from pydantic import Field

from upturn.envs import Instance, World
from upturn.envs.instance import Partner
from upturn.records import Message, Task
from upturn.wrappers import Wrapped, Wrapper, with_instruction


class Instruction(Wrapper):
    """Words of your own in the system prompt, after the environment's or in their place."""

    text: str = Field(min_length=1)
    replace: bool = False

    def start(self, inner: World, task: Task) -> Instance:
        return _Instructed(inner.start(task), self)


class _Instructed(Wrapped):
    def __init__(self, inner: Instance, options: Instruction) -> None:
        super().__init__(inner)
        self.options = options

    async def opening(self) -> list[Message]:
        opening = await self.inner.opening()
        kept = [message for message in opening if not (self.options.replace and message["role"] == "system")]
        return with_instruction(kept, self.options.text)

    @property
    def partner(self) -> Partner | None:
        return self.inner.partner

    async def hand_over(self) -> None:
        await self.inner.hand_over()
