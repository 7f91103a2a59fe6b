from contextlib import ExitStack, closing
from functools import cache

import pytest

from upturn.envs import build_environment


@pytest.fixture(scope="session")
def draw():
    """Environments by their options. Each is made once, since starting matplotlib is slow."""
    with ExitStack() as stack:
        base = {"name": "draw", "problems": 60, "size": 128}
        yield cache(lambda **options: stack.enter_context(closing(build_environment(base | options))))
