"""What the rollout asks of any sampler: token ids in, token ids and their log-probabilities out."""

from collections.abc import Awaitable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Protocol, TypeVar

from upturn.records import Ids

T = TypeVar("T")


@dataclass(frozen=True, order=True)
class Request:
    prompt: Ids
    seed: int
    max_tokens: int
    temperature: float  # 0 takes the likeliest token, and reports log-probabilities at temperature 1.
    stop_ids: Ids


@dataclass(frozen=True)
class Sample:
    ids: Ids  # The last is a stop id, unless the reply was cut.
    logprobs: tuple[float, ...]
    policy_version: int


class Sampler(Protocol):
    def serving(self) -> AbstractContextManager[None]:
        """Surrounds all sampling from one version of the weights."""

    async def sample(self, request: Request) -> Sample: ...

    async def gather(self, jobs: Sequence[Awaitable[T]]) -> list[T]:
        """Run jobs that sample side by side. Use it in place of `asyncio.gather`, so that they can be batched."""
