import pytest

from upturn.envs.browser.program import find_chromium
from upturn.errors import InputError


@pytest.fixture(scope="session", autouse=True)
def _needs_chromium():
    try:
        find_chromium(None)
    except InputError as error:
        pytest.skip(str(error))
