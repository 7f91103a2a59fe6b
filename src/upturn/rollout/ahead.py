"""The tasks that are played ahead of the trainer, and the rule by which each step takes some.

Within a phase, one that began under version v is trained on by the update of version v + staleness at the latest, and
the trainer waits for it if it must. So the bound holds, and slow tasks count as often as quick ones.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from upturn.engines.sampler import Sample
from upturn.records import Group, Task


@dataclass(eq=False)
class Ticket:
    batch: int  # Which of the curriculum's choices it is from. It stands for the step in its episodes' ids and seeds.
    task: Task
    turns: int | None  # The horizon's limit.
    issued: int | None = None  # The policy's version when it began.
    replies: dict[str, Sample] = field(default_factory=dict)  # By request. After a stop, they are not sampled again.
    groups: list[Group] | None = None  # Once it has ended.


@dataclass
class Ahead:
    tickets: list[Ticket] = field(default_factory=list)  # The oldest first.
    batches: int = 0  # Chosen so far.
    lead: int = 0  # How many are to be under way while the trainer works.

    @property
    def begun(self) -> list[Ticket]:
        return [ticket for ticket in self.tickets if ticket.issued is not None]

    def issue(self, version: int, size: int, staleness: int, choose: Callable[[int], Sequence[Ticket]]) -> None:
        """As a step of `size` tickets begins. The lead is no longer than it takes to have a step's tickets ready."""
        lacking = size - sum(ticket.groups is not None for ticket in self.tickets)
        self.lead = min(max(self.lead + (lacking if lacking > 0 else lacking // 2), size), staleness * size)
        while len(self.tickets) < size + self.lead and (chosen := choose(self.batches)):
            self.tickets += chosen
            self.batches += 1
        for ticket in self.tickets[: size + self.lead]:
            ticket.issued = version if ticket.issued is None else ticket.issued

    def take(self, version: int, size: int, staleness: int) -> list[Ticket] | None:
        """The oldest that have ended. None if they are too few, or if the rest could then not all be taken in time."""
        begun = self.begun
        taken = [ticket for ticket in begun if ticket.groups is not None][:size]
        left = Counter((ticket.issued or 0) + staleness - version for ticket in begun if ticket not in taken)
        is_late = any(sum(n for other, n in left.items() if other <= steps) > steps * size for steps in left)
        if len(taken) < min(size, len(begun)) or (is_late and taken != begun[:size]):
            return None
        self.tickets = [ticket for ticket in self.tickets if ticket not in taken]
        return taken

    def begin_again(self, *, same_tasks: bool) -> None:
        """For a new phase, whose parts may not be able to use what the old ones played, or even what they chose."""
        self.tickets = [Ticket(ticket.batch, ticket.task, ticket.turns) for ticket in self.tickets if same_tasks]
