"""A project's figures under the names that they have in MLflow and in the report. No name depends on the recipe."""

from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from upturn.project import layout
from upturn.project.notes import notes_of, seconds_of
from upturn.project.params import flatten
from upturn.store.course import Course
from upturn.store.files import REPORT, read_report

Point = tuple[str, float, int]  # Name, value, step.


def points(rounds: int, last_stage: str = "evaluate") -> Iterator[Point]:
    order = layout.stage_order(rounds)
    done = order[: order.index(last_stage) + 1]
    seconds, usage = _noted(done[1:])
    updates = sum(stage.startswith("update@") for stage in done)
    if "evaluate" in done:  # MLflow's comparison opens on the first metric.
        metrics = read_report(layout.METRICS)
        yield from _numbers("", {"rl": metrics["rl"]} | metrics)
        yield from _numbers("models", usage)
    if "synthesize" in done:
        yield from _numbers("synthesis", read_report(layout.TASKS / REPORT))
    if "sft" in done:
        report = read_report(layout.SFT / REPORT)
        for figures in [*report.pop("steps"), report]:
            yield from _numbers("train_sft", figures)
    for folder in layout.step_folders(updates):
        figures = read_report(folder / REPORT)
        yield from _numbers("train_rl", figures)
        for phase, tokens in (("sampling", "tokens/sampled"), ("training", "tokens/trained")):
            if taken := seconds[figures["step"], phase]:
                yield f"speed/{phase}_seconds", taken, figures["step"]
                yield f"speed/{phase}_tokens_per_second", figures[tokens] / taken, figures["step"]
    for figures in Course.read(layout.policy_after(updates)).validations:
        yield from _numbers("validation", figures)


def _noted(stages: list[str]) -> tuple[Counter[tuple[int, str]], Counter[str]]:
    """Requests count for every attempt, as they were all paid for."""
    seconds: Counter[tuple[int, str]] = Counter()
    usage: Counter[str] = Counter()
    for name, _, number in (stage.partition("@") for stage in stages):
        seconds.update(seconds_of(name, int(number or 0)))
        for note in notes_of(name, int(number or 0)):
            usage.update({f"{note['model']}/{key}": value for key, value in note.get("usage", {}).items()})
    return seconds, usage


def _numbers(prefix: str, figures: Mapping[str, Any]) -> Iterator[Point]:
    for name, value in flatten(figures).items():
        if name != "step" and isinstance(value, int | float):
            yield f"{prefix}/{name.replace('.', '/')}".lstrip("/"), float(value), int(figures.get("step", 0))
