"""Tunes every row on validation tasks, runs it with every seed, and writes the table."""

import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean, median
from typing import Any

from upturn.errors import InputError
from upturn.evaluation.forest import forest_plot
from upturn.evaluation.ranking import ranking
from upturn.evaluation.results import Outcomes, success_of
from upturn.project import layout
from upturn.project.params import changed_text
from upturn.project.study.design import FIXED, SFT_LENGTH, Changes, Design, Row, described
from upturn.project.study.workshop import Result, Workshop, workshop
from upturn.project.tracking.studies import publish_study
from upturn.store.course import BUDGET
from upturn.store.files import write_report, write_text
from upturn.store.readers import read_text

TABLE, PLOT = "study.json", "study.svg"
TIME_TOLERANCE = 0.1


@dataclass(frozen=True)
class Finished:
    row: Row
    chosen: Changes  # Only what its candidates differ in.
    tuning: list[dict[str, Any]]
    results: list[Result]  # By seed.


def conduct(design: Design, folder: Path) -> dict[str, Any]:
    params = changed_text(read_text(layout.PARAMS), design.common)
    with workshop(folder, params) as shop:
        rows = design.rows()
        for row in rows:  # Before hours are spent on the others.
            for candidate in row.candidates:
                try:
                    shop.key(FIXED | dict(candidate))
                except InputError as error:
                    remedy = "; --no-controls leaves it out" * row.is_control
                    raise InputError(f"{row.name}: {error}{remedy}") from None
        own, first = shop.settings({}), dict(rows[0].candidates[0])
        steps = len(own.rounds) * own.rl.steps_per_round
        tokens = design.tokens or own.rl.sampled_tokens or steps * shop.tokens_of_a_step(FIXED | first)
        seeds, common = range(own.seed, own.seed + design.seeds), FIXED | {"rl.sampled_tokens": tokens}
        done = [_finish(shop, row, common, seeds) for row in rows]
        if design.controls and (longer := _more_sft(design, shop, done, common | {"seed": seeds[0]})):
            done.append(_finish(shop, longer, common, seeds))
    table = {"name": folder.name, "env": own.env["name"], "model": own.model.name, "seeds": [*seeds], "tokens": tokens}
    table |= _table(done)
    write_report(folder / TABLE, table)
    write_text(folder / PLOT, forest_plot(table))
    publish_study(table, [folder / TABLE, folder / PLOT])
    return table


def _finish(shop: Workshop, row: Row, common: Changes, seeds: range) -> Finished:
    """Tuning takes the first seed, whose training is then found in the cache."""

    def differing(candidate: Changes) -> dict[str, Any]:
        return {key: value for key, value in candidate.items() if any(c[key] != value for c in row.candidates)}

    def run(candidate: Changes, seed: int, split: str) -> Result:
        label = " ".join(filter(None, [row.name, described(differing(candidate)), f"seed {seed}", split]))
        print(f"{label}: ", end="", file=sys.stderr, flush=True)
        result = shop.result(label, {**common, **candidate, "seed": seed, "evaluation.split": split})
        print(f"{success_of(result.outcomes[row.policy])['success']:.1%}", file=sys.stderr)
        return result

    tried = row.candidates if len(row.candidates) > 1 else ()
    scores = [success_of(run(own, seeds[0], "validation").outcomes[row.policy])["success"] for own in tried]
    best = row.candidates[scores.index(max(scores)) if scores else 0]
    tuning = [{"params": differing(own), "success": score} for own, score in zip(tried, scores, strict=True)]
    return Finished(row, differing(best), tuning, [run(best, seed, "test") for seed in seeds])


def _more_sft(design: Design, shop: Workshop, done: list[Finished], common: Changes) -> Row | None:
    """It gets the cold start's time, and that of the median recipe's RL.

    Some of a cold start's time does not grow with its length, so a trial corrects the first estimate.
    """
    first = done[0].results
    if not (timed := [result.seconds["sft"] for result in first if result.seconds["sft"]]):
        print("Warning: more_sft is left out, since no cold start has been timed in this project.", file=sys.stderr)
        return None
    rl = median(result.seconds["rl"] for own in done if not own.row.is_control for result in own.results)
    timed_with = {**done[0].row.candidates[0], **done[0].chosen}
    settings = shop.settings({key: value for key, value in timed_with.items() if key in SFT_LENGTH})
    own, longer = median(timed), partial(design.more_sft, settings, tasks=first[0].training_tasks)
    row = longer(1 + rl / own)
    if not rl:  # Those runs came from another clone's cache.
        return row
    split = "validation" if len(row.candidates) > 1 else "test"  # As in the row's first run. Only its time is read.
    trial = shop.result(f"{row.name} trial", {**common, **row.candidates[0], "evaluation.split": split})
    share = (trial.seconds["sft"] - own) / rl  # Of the time that it should have added.
    return row if abs(share - 1) < TIME_TOLERANCE or share <= 0 else longer(1 + rl / own / max(share, 0.25))


def _table(done: list[Finished]) -> dict[str, Any]:
    def outcomes(own: Finished, policy: str) -> list[Outcomes]:
        return [result.outcomes[policy] for result in own.results]

    starts = [outcomes(own if own.row.policy == "rl" else done[0], "sft") for own in done]
    table = ranking(starts, [outcomes(own, own.row.policy) for own in done])
    for entry, own in zip(table["rows"], done, strict=True):
        results, has_rl = own.results, own.row.policy == "rl"
        entry |= {"name": own.row.name, "is_control": own.row.is_control, "params": own.chosen, "tuning": own.tuning}
        entry["steps"] = fmean(result.steps * has_rl for result in results)
        entry["tokens"] = fmean(result.tokens * has_rl for result in results)
        entry["seconds"] = fmean(result.seconds["sft"] + result.seconds["rl"] * has_rl for result in results)
        entry["ended_early"] = sum(result.stopped != BUDGET for result in results) * has_rl
        entry["experiments"] = [result.experiment for result in results]
    return table
