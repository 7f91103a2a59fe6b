"""`python -m flows.stage NAME [ROUND]`, the command of every stage. It runs here or on the stage's work pool."""

import os
import sys

from upturn.project.forking import hand_over

if __name__ == "__main__":
    hand_over("flows.stage")  # Before the imports that it saves.

from flows.job import script
from upturn.project.errands import fill_on_pool
from upturn.project.exits import STATUS_FILE, exit_with
from upturn.project.launcher import finish
from upturn.project.layout import label_of
from upturn.project.orchestration.flows import as_flow
from upturn.project.orphans import end_orphans, registered
from upturn.project.stage import Work, run_plan


def main(name: str, number: int) -> None:
    if name == "plan":
        run_plan()
        return
    end_orphans()
    with registered():
        work = Work(name, number)
        if work.finished:
            pass
        elif pool := getattr(work.settings.workers.pools, name):
            fill_on_pool(work, pool)
        else:
            as_flow("stage", work.label, lambda: work.fill(script(name)))
        work.place()
        if name == "evaluate" and STATUS_FILE not in os.environ:  # `upturn run` does this by itself.
            finish(work.settings)


if __name__ == "__main__":
    name, number = sys.argv[1], int(sys.argv[2]) if len(sys.argv) > 2 else 0
    exit_with(lambda: main(name, number), label_of(name, number))
