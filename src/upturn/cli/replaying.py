"""`upturn replay`."""

from contextlib import closing
from typing import Annotated

import typer

from upturn.cli.options import Json
from upturn.cli.output import print_json
from upturn.errors import InputError, UpturnError
from upturn.project import layout
from upturn.project.params import load_settings
from upturn.store.checkpoints import FREED


def replay(
    number: Annotated[int | None, typer.Argument(metavar="ROUND", min=1, help="Default: the last.")] = None,
    as_json: Json = False,
) -> None:
    """Take a round's updates again, from its stored episodes in their order, and compare the weights."""
    from upturn.project.commands import require_planned

    layout.enter_project()
    settings = load_settings()
    if (number := number or len(settings.rounds)) > len(settings.rounds):
        raise InputError(f"there is no round {number}; the last is {len(settings.rounds)}")
    start, end = layout.policy_after(number - 1), layout.policy_after(number)
    if not end.is_dir():
        raise InputError(f"{end} is missing; `upturn run` or `dvc pull` makes it")
    if (start / FREED).exists() or (end / FREED).exists():
        raise InputError(f"`upturn gc` has freed the weights before or after round {number}")
    require_planned(settings)
    from upturn.engines.policy import Policy
    from upturn.progress import progress
    from upturn.store.tables import read_tasks
    from upturn.training.replaying import Replay

    tasks, steps = read_tasks(layout.tasks_file("train")), layout.steps_of_round(number)
    held_out = [task for split in ("validation", "test") for task in read_tasks(layout.tasks_file(split))]
    first = layout.round_folder(number, "rollout"), layout.round_folder(number, "score")
    loop = Replay(settings, tasks, layout.ASSETS, start, layout.SFT, held_out=held_out)
    with closing(loop), progress("replay", len(steps)) as advance:
        for step in steps:
            loop.again(step, *(first if step == steps[0] else ()))
            advance(1, "")
    found, stored = loop.policy.copy_of_weights(), Policy(settings.model, end, in_main_memory=True).weights()
    gap = max(float((found[name] - weight.detach()).abs().max()) for name, weight in stored.items())
    if as_json:
        print_json({"round": number, "steps": len(steps), "equal": gap == 0, "largest_difference": gap})
    elif gap == 0:
        print(f"The {len(steps)} updates of round {number} give the stored weights, bit for bit.")
    if gap != 0:
        raise UpturnError(f"the weights differ by up to {gap:.2g}; other hardware, threads or ranks round differently")
