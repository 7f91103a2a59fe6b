"""How long a lost vLLM server is waited for. The actors are stand-ins that only note it."""

import pytest

from upturn.cluster import servers
from upturn.errors import Outage
from upturn.settings import RaySettings


class Starting:
    """It needs a moment, so it is not there for a caller that does not wait."""

    is_gone = has_started = False

    def __init__(self, settings, job):
        self.call = lambda method: None

    def wait(self, seconds):
        self.has_started |= seconds > 0
        if not self.has_started:
            raise Outage("not yet")


def test_a_lost_server_is_waited_for_only_if_no_other_is_up(monkeypatch):
    monkeypatch.setattr(servers, "Actor", Starting)
    team = []
    team += [servers.RayServer(RaySettings(), None, team) for _ in range(2)]
    for server in team:
        server.ready()
    first, second = team
    first.actor.is_gone = True
    with pytest.raises(Outage):
        first.ready()
    second.actor.is_gone = True
    second.ready()
    assert (first.is_up, second.is_up) == (False, True)
