"""`upturn agreement`, which needs no project."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import typer

from upturn.cli.options import Changes, Json
from upturn.cli.output import plain, print_json
from upturn.errors import InputError, suggestion
from upturn.project import layout
from upturn.project.params import changed_text, parse_changes, parse_settings
from upturn.recipes import recipe_of
from upturn.settings import Settings
from upturn.store.readers import read_text


def agreement(
    folder: Annotated[Path, typer.Argument(help="Stored episodes, such as data/rounds or `upturn evaluate`'s output.")],
    reward: Annotated[list[str] | None, typer.Option(help="One of rl.rewards. May be repeated. Default: all.")] = None,
    limit: Annotated[int, typer.Option(min=0, help="About so many episodes, at random. 0 takes all.")] = 200,
    changes: Changes = None,
    as_json: Json = False,
) -> None:
    """Check a judge, or any reward, against the verdicts of stored episodes. -S is tried and not saved."""
    from upturn.evaluation import agreement as agreeing
    from upturn.store.tables import each_group, episode_folders

    places = [place.absolute() for place in episode_folders(folder)]
    rewards = recipe_of(_settings(parse_changes(changes or []))).rewards
    for name in sorted({*(reward or ())} - rewards.keys()):
        raise InputError(f"there is no rl.rewards.{name}; {suggestion(name, rewards)}")
    rewards = {name: part for name, part in rewards.items() if not reward or name in reward}
    for member in (member for part in rewards.values() for member in part.members()):
        member.weights_digest()  # It refuses a model that cannot be loaded, before any is.
    groups = agreeing.sample_with_verdicts((group for place in places for group in each_group(place)), limit)
    if len({episode.outcome for group in groups for episode in group.episodes}) < 2:
        raise InputError(f"{folder}: the episodes need both successes and failures; raise --limit, or play more")
    figures = agreeing.agreement(groups, rewards)
    if as_json:
        print_json(figures)
    else:
        print("\n".join(f"{plain(name)}\n{_described(own)}" for name, own in figures.items()))


def _settings(changes: dict[str, Any]) -> Settings:
    from upturn.project.scaffold import preset_settings

    try:
        layout.enter_project()
    except InputError:
        return preset_settings("cpu", changes)
    return parse_settings(changed_text(read_text(layout.PARAMS), changes))


def _described(own: Mapping[str, Any]) -> str:
    lines = [
        f"{own['successes']} successes and {own['failures']} failures were scored, and {own['unscored']} were not."
    ]
    if own["ranked_right"] is not None:
        interval = "" if own["low"] is None else f" ({own['low']:.0%} to {own['high']:.0%})"
        lines.append(
            f"On average a success earns {own['mean_of_successes']:.3g}, a failure {own['mean_of_failures']:.3g}."
        )
        lines.append(f"A success outranks a failure in {own['ranked_right']:.0%}{interval} of pairs; chance is 50%.")
    if own["ranked_right_in_groups"] is not None:
        lines.append(f"Among the episodes of one task, which RL compares, in {own['ranked_right_in_groups']:.0%}.")
    return "\n".join(f"  {line}" for line in lines)
