"""How a batch of episodes has ended, and whether that is a reason to stop."""

from collections.abc import Iterable
from dataclasses import dataclass

from upturn.errors import InputError, UpturnError
from upturn.records import Group, Stop


@dataclass
class Endings:
    """A batch that is played in shards is judged as a whole."""

    episodes: int = 0
    broken: int = 0
    first_error: str | None = None
    had_room: bool = False  # Some opening prompt left room for a reply.

    def add(self, groups: Iterable[Group]) -> "Endings":
        for episode in (episode for group in groups for episode in group.episodes):
            self.episodes += 1
            self.had_room |= bool(episode.turns) or episode.stop is not Stop.TOKEN_LIMIT
            if episode.stop is Stop.INFRASTRUCTURE_ERROR:
                self.broken, self.first_error = self.broken + 1, self.first_error or episode.error
        return self

    def require_few_errors(self, share: float, to_come: int = 0) -> None:
        """It raises as soon as the episodes still `to_come` cannot make up for the errors."""
        if self.broken > share * (self.episodes + to_come):
            raise UpturnError(
                f"{self.broken} of {self.episodes} episodes ended in an infrastructure error, which is more than "
                f"episode.max_error_share ({share:g}) allows. The first: {self.first_error}"
            )

    def require_room(self, max_tokens: int) -> None:
        if self.episodes and not self.had_room:
            raise InputError(f"episode.max_tokens is {max_tokens}, which every opening prompt already fills")
