"""Progress and time left, on standard error: a bar on a terminal, an occasional line in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich import progress as bars
from rich.console import Console

Advance = Callable[[int, str], None]  # How many more units are done, and a note to show.
LOG_EVERY_SECONDS = 10.0


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Advance]:
    if not sys.stderr.isatty():
        yield _Lines(label, total, done).advance
        return
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(elapsed_when_finished=True),
        bars.TextColumn("{task.fields[note]}", markup=False),
    )
    with bars.Progress(*columns, console=Console(stderr=True), refresh_per_second=1, speed_estimate_period=600) as bar:
        task = bar.add_task(label, total=total, completed=done, note="")
        yield lambda units, note: bar.update(task, advance=units, note=note)


class _Lines:
    def __init__(self, label: str, total: int, done: int) -> None:
        self.label, self.total, self.first, self.done = label, total, done, done
        self.started = self.printed = time.monotonic()

    def advance(self, units: int, note: str) -> None:
        self.done += units
        now = time.monotonic()
        finished_long_work = self.done >= self.total and now - self.started > LOG_EVERY_SECONDS
        if self.done > self.first and (finished_long_work or now - self.printed > LOG_EVERY_SECONDS):
            left = (now - self.started) / (self.done - self.first) * max(self.total - self.done, 0)
            line = f"{self.label}: {self.done}/{self.total}, {timedelta(seconds=round(left))} left  {note}"
            print(line.rstrip(), file=sys.stderr, flush=True)
            self.printed = now
