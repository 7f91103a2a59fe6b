"""What a program's output is worth."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from math import isfinite
from numbers import Real
from pathlib import Path
from typing import Any

from upturn.records import Verdict
from upturn.store.log_messages import json_in


@dataclass(frozen=True)
class Outcome:
    """What `env.checker` is given."""

    question: str
    input: Mapping[str, Any]  # The task's other columns.
    reference: Any
    output: Any  # What the function returned, or all that the command printed.
    folder: Path  # The episode's own, for the files that the program leaves.


def compared(answer: Any, reference: Any) -> Verdict:
    """Case, spacing and a full stop do not count. A list of references has several right answers."""
    right = [reference, *reference] if isinstance(reference, list) else [reference]
    return replace(verdict_of(_plain(answer) in map(_plain, right), ""), answer=_plain(answer)[:200])


def verdict_of(value: Any, giver: str) -> Verdict:
    """Of a bool, a number, a `Verdict`, or a map with a `reward`. Unless it says otherwise, 1 or more is a success."""
    found = _without_nulls(value.item() if hasattr(value, "item") else value)
    if isinstance(found, str) and found.lower() in ("true", "false"):
        found = found.lower() == "true"
    if isinstance(found, Verdict):
        earned = found.signals.get("partial", float(found.success))
        return replace(found, signals={"reward": earned, "partial": earned, **found.signals})
    given: Any = found if isinstance(found, Mapping) else {"reward": found}
    reward, signals = given.get("reward"), given.get("signals", {})
    if not isinstance(signals, Mapping) or not _are_finite([reward, *signals.values()]):
        raise ValueError(f"{giver} should be a number, a bool or an object with a reward, but is {value!r:.80}")
    if (success := given.get("success", reward >= 1)) not in (True, False):
        raise ValueError(f"the success in {giver} should be a bool, but is {success!r:.80}")
    own = {"reward": float(reward), "partial": 1.0 if success else min(max(float(reward), 0.0), 1.0)}
    return Verdict(bool(success), {str(name): float(number) for name, number in signals.items()} | own)


def turn_signals_in(value: Any, count: int) -> list[dict[str, float]]:
    """For each of the replies, from a reward's `turn_signals`."""
    given = found.get("turn_signals", {}) if isinstance(found := _without_nulls(value), Mapping) else {}
    if not isinstance(given, Mapping):
        raise ValueError(f"turn_signals should be an object with a list for each name, but is {given!r:.80}")
    for name, row in given.items():
        if not isinstance(row, list | tuple) or len(row) != count or not _are_finite(row):
            raise ValueError(
                f"turn_signals.{name} should have a number for each of {count} replies, but is {row!r:.80}"
            )
    return [{str(name): float(row[place]) for name, row in given.items()} for place in range(count)]


def _without_nulls(value: Any) -> Any:
    """Read as JSON. A null in an object counts as not given, as it does at the gateway."""
    found = json_in(value)
    return {key: own for key, own in found.items() if own is not None} if isinstance(found, Mapping) else found


def _are_finite(values: Iterable[Any]) -> bool:
    return all(isinstance(value, Real) and isfinite(value) for value in values)


def _plain(answer: Any) -> str:
    if not isinstance(found := json_in(answer), str):
        found = int(found) if isinstance(found, float) and found.is_integer() else found
        found = json.dumps(found, ensure_ascii=False, sort_keys=True, default=str)
    return " ".join(found.casefold().split()).removesuffix(".")
