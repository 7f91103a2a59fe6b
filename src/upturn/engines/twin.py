"""The local sampler out of lockstep. It has a copy of the trained weights, so it can go on while they are updated."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property

from upturn.engines.continuous import ContinuousSampler
from upturn.engines.policy import Policy
from upturn.engines.sampler import Request, Sample, ServerBatching


class TwinSampler(ServerBatching):
    def __init__(self, policy: Policy, most: int) -> None:
        self.policy, self.most = policy, most
        self._stamp: object = None
        self._is_open = False

    @cached_property
    def inner(self) -> ContinuousSampler:
        return ContinuousSampler(self.policy.twin(), self.most)

    @contextmanager
    def serving(self) -> Iterator[None]:
        with ExitStack() as stack:
            if not self._is_open:
                stack.enter_context(self.inner.serving())
                self._is_open = True
                stack.callback(vars(self).update, _is_open=False, _stamp=None)
            if self._stamp != self.policy.stamp:
                self.inner.switch(self.policy.edition())
                self._stamp = self.policy.stamp
            yield

    async def sample(self, request: Request) -> Sample:
        return await self.inner.sample(request)
