"""What an episode needs to know of a site, be it the user's or the embedded shop."""

from collections.abc import Callable
from dataclasses import dataclass

from upturn.envs.browser.origins import Origins
from upturn.images.geometry import Size

COOKIE = "upturn_episode"  # Every request has it, so that a site can keep its state for each episode.
HEADER = "X-Upturn-Episode"  # Only resets and checks have it, so that a site can keep their routes from the agent.


@dataclass(frozen=True)
class Site:
    origins: Origins
    reset: str | None
    window: Size
    seconds: float  # For a page to load, or to answer an action.
    quiet_seconds: float
    forget: Callable[[str], None] = lambda episode: None
