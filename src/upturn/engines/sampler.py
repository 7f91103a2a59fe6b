"""What the rollout asks of any sampler: token ids in, token ids and their log-probabilities out."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

from upturn.records import Ids

T = TypeVar("T")
NOT_FINITE = "the model's logits are not finite; lower the learning rate or use model.precision=fp32"


@dataclass(frozen=True, order=True)
class Request:
    prompt: Ids
    seed: int
    max_tokens: int
    temperature: float  # 0 takes the likeliest token, and reports log-probabilities at temperature 1.
    stop_ids: Ids
    weights: str = ""  # One of the policy's named sets. If it has none of that name, its own.
    # It is shown the ids after each token, and says whether that is enough. A server's sampler does not ask it.
    watch: Callable[[Sequence[int]], bool] | None = field(default=None, compare=False)
    group: str = field(default="", compare=False)  # Those of one group go to one replica.


@dataclass(frozen=True)
class Sample:
    ids: Ids  # The last is a stop id, unless the reply was cut.
    logprobs: tuple[float, ...] | None = None  # None, like the version, if the policy did not write the reply.
    policy_version: int | None = None
    model: str = ""
    # For speakers that stand between the sampler and the episode.
    given: bool = False
    then: Ids | None = None  # The reply is broken off here. These ids are put after it, and then it goes on.
    signals: Mapping[str, float] = field(default_factory=dict)


class Batching(Protocol):
    def serving(self) -> AbstractContextManager[None]:
        """Surrounds all sampling. Out of lockstep it can be entered again, and later requests get the new weights."""

    async def gather(self, jobs: Sequence[Awaitable[T]]) -> list[T]:
        """Run jobs that sample side by side. Use it in place of `asyncio.gather`, so that they can be batched."""

    def rest(self) -> None:
        """Give the policy's network back for other work, until the next sample."""


class Sampler(Batching, Protocol):
    async def sample(self, request: Request) -> Sample: ...


class ServerBatching:
    """A server batches by itself, so each job goes at its own pace."""

    def serving(self) -> AbstractContextManager[None]:
        return nullcontext()

    async def gather(self, jobs: Sequence[Awaitable[T]]) -> list[T]:
        return await asyncio.gather(*jobs)

    def rest(self) -> None:
        """The server has a network of its own."""

    def close(self) -> None:
        """Free what it holds on other machines."""
