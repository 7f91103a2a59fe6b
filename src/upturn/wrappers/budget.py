from typing import Self

from pydantic import PositiveInt, model_validator

from upturn.envs import Budget, Instance, World
from upturn.records import Message, Task
from upturn.wrappers import Wrapped, Wrapper, with_instruction


class Budgeted(Wrapper):
    """An episode ends after so many turns, or so many sampled tokens in all, and the agent is told so beforehand."""

    turns: PositiveInt | None = None
    tokens: PositiveInt | None = None
    tell: bool = True

    @model_validator(mode="after")
    def _limits_something(self) -> Self:
        if not (self.turns or self.tokens):
            raise ValueError("set turns, tokens or both")
        return self

    def start(self, inner: World, task: Task) -> Instance:
        return _Limited(inner.start(task), self)


class _Limited(Wrapped):
    def __init__(self, inner: Instance, options: Budgeted) -> None:
        super().__init__(inner)
        self.options = options

    async def opening(self) -> list[Message]:
        opening = await self.inner.opening()
        amounts = [f"{amount} {unit}" for unit, amount in vars(self.budget).items() if amount]
        return with_instruction(opening, f"You have {' and '.join(amounts)}.") if self.options.tell else opening

    @property
    def budget(self) -> Budget:
        own, inner = self.options, self.inner.budget
        pairs = (own.turns, inner.turns), (own.tokens, inner.tokens)
        return Budget(*(min(filter(None, pair), default=None) for pair in pairs))
