"""The tasks that were under way when an asynchronous run was saved."""

from dataclasses import replace
from itertools import islice
from pathlib import Path

from upturn.engines.sampler import Sample
from upturn.records import Stop
from upturn.rollout.ahead import Ahead, Ticket
from upturn.store.checkpoints import PARTS
from upturn.store.files import REPORT, read_report, write_report
from upturn.store.parquet import read_table, write_table
from upturn.store.schemas import REPLIES, TASKS
from upturn.store.tables import read_groups, read_tasks, write_groups, write_tasks

FOLDER, PREFIX = Path(PARTS, "ahead"), "ended-"


def write_ahead(checkpoint: Path, ahead: Ahead) -> None:
    """Episodes may be going on meanwhile."""
    folder, tickets = checkpoint / FOLDER, [replace(ticket, replies=dict(ticket.replies)) for ticket in ahead.tickets]
    write_tasks(TASKS.file(folder), [ticket.task for ticket in tickets])
    write_groups(folder, [group for ticket in tickets for group in ticket.groups or ()], PREFIX)
    replies = ((n, key, own) for n, ticket in enumerate(tickets) for key, own in ticket.replies.items())
    write_table(REPLIES.file(folder), REPLIES, ({"ticket": n, "request": key, **vars(own)} for n, key, own in replies))
    rows = [
        {"batch": t.batch, "turns": t.turns, "issued": t.issued, "groups": None if t.groups is None else len(t.groups)}
        for t in tickets
    ]
    write_report(folder / REPORT, {"batches": ahead.batches, "lead": ahead.lead, "tickets": rows})


def read_ahead(checkpoint: Path, step: int) -> Ahead:
    """With nothing under way, if the checkpoint has none.

    A task that met an infrastructure error is played again, or an outage would stop every run from this checkpoint.
    """
    if not REPLIES.file(folder := checkpoint / FOLDER).exists():
        return Ahead(batches=step)
    state, groups, tickets = read_report(folder / REPORT), iter(read_groups(folder, PREFIX)), []
    for task, row in zip(read_tasks(TASKS.file(folder)), state["tickets"], strict=True):
        ended = None if row["groups"] is None else list(islice(groups, row["groups"]))
        failed = any(episode.stop is Stop.INFRASTRUCTURE_ERROR for group in ended or () for episode in group.episodes)
        tickets.append(Ticket(row["batch"], task, row["turns"], row["issued"], groups=None if failed else ended))
    for row in read_table(REPLIES.file(folder), REPLIES):
        sample = Sample(tuple(row["ids"]), tuple(row["logprobs"]), row["policy_version"], row["model"])
        tickets[row["ticket"]].replies[row["request"]] = sample
    return Ahead(tickets, state["batches"], state["lead"])
