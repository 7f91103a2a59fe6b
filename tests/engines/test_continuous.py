import asyncio
from unittest.mock import Mock

import pytest

from upturn.engines.continuous import ContinuousSampler
from upturn.engines.sampler import Request
from upturn.errors import Outage


def test_after_a_failure_it_can_serve_again(make_policy, monkeypatch):
    sampler = ContinuousSampler(policy := make_policy(kernels=False), most=4)
    monkeypatch.setattr(policy, "take", Mock(side_effect=[MemoryError, None]))

    def reply():
        return asyncio.run(asyncio.wait_for(sampler.sample(Request((5, 6), 0, 3, 1.0, ())), 20))

    with sampler.serving(), pytest.raises((MemoryError, Outage)):
        sampler.switch(policy.edition())
        reply()
    with sampler.serving():
        assert len(reply().ids) == 3
