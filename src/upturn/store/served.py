"""What `upturn serve --record` stores: files of calls and of feedback, which are added and never changed."""

import json
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from itertools import starmap
from pathlib import Path
from statistics import fmean
from typing import Any

from upturn.records import Episode, Group, Message, Stop, Task, Turn, Verdict
from upturn.store.images import Album, images_in, write_images
from upturn.store.parquet import read_table, write_table
from upturn.store.schemas import CALLS, FEEDBACK, Table
from upturn.store.tables import json_text

JSON_COLUMNS = ("seen", "tools", "message", "observation", "signals")


@dataclass(frozen=True)
class Feedback:
    call_id: str
    time: datetime
    score: float | None
    text: str


@dataclass(frozen=True)
class ServedCall:
    turn: Turn
    time: datetime
    seen: tuple[Message, ...]  # What came after its parent's reply. With no parent, all of its context.
    tools: tuple[Mapping[str, Any], ...]


def write_calls(folder: Path, name: str, calls: Sequence[ServedCall]) -> None:
    write_images(folder, images_in((message for call in calls for message in call.seen), (call.turn for call in calls)))
    rows = (vars(call) | vars(call.turn) for call in calls)
    write_table(CALLS.file(folder, f"{name}."), CALLS, (r | {k: json_text(r[k]) for k in JSON_COLUMNS} for r in rows))


def write_feedback(folder: Path, name: str, feedback: Iterable[Feedback]) -> None:
    write_table(FEEDBACK.file(folder, f"{name}."), FEEDBACK, map(vars, feedback))


def files_of(folder: Path, table: Table) -> list[Path]:
    return sorted(folder.rglob(table.file(Path(), "[!.]*.").name))


def read_served(folder: Path) -> list[Group]:
    """A group for each conversation, by the time of its first call. The newest score of a reply counts."""
    feedback: dict[str, list[Feedback]] = defaultdict(list)
    for _, row in _rows(folder, FEEDBACK):
        feedback[row["call_id"]].append(Feedback(**row))
    root_of: dict[str, str] = {}
    conversations: dict[str, dict[str, ServedCall]] = defaultdict(dict)
    for call in starmap(_call, _rows(folder, CALLS)):
        root = root_of[call.turn.id] = root_of.get(call.turn.parent or "", call.turn.id)
        conversations[root][call.turn.id] = call
    return [_group(list(calls.values()), feedback) for calls in conversations.values()]


def with_feedback(turn: Turn, score: float | None, text: str = "") -> Turn:
    """Words become part of what followed the reply, where a judge reads them."""
    said = ({"role": "user", "content": text},) if text else ()
    signals = {} if score is None else {"feedback": score}
    return replace(turn, observation=(*turn.observation, *said), signals={**turn.signals, **signals})


def _rows(folder: Path, table: Table) -> list[tuple[Album, dict[str, Any]]]:
    album = cache(Album)
    rows = ((album(file.parent), row) for file in files_of(folder, table) for row in read_table(file, table))
    return sorted(rows, key=lambda pair: pair[1]["time"])


def _call(album: Album, row: dict[str, Any]) -> ServedCall:
    row |= {key: json.loads(row[key]) for key in JSON_COLUMNS}
    row |= {key: tuple(value) for key, value in row.items() if isinstance(value, list)}
    row |= {key: album.messages(row[key]) for key in ("seen", "observation")}
    row["prompt_ids"] = album.ids(row["prompt_ids"])
    around = [row.pop(key) for key in ("time", "seen", "tools")]
    return ServedCall(Turn(**row, policy_version=None, seed=0), *around)


def _group(calls: list[ServedCall], feedback: Mapping[str, list[Feedback]]) -> Group:
    following = {call.turn.parent: call.seen for call in reversed(calls)}
    turns = []
    for call in calls:
        turn = replace(call.turn, observation=call.turn.observation or following.get(call.turn.id, ()))
        own = feedback.get(turn.id, [])
        score = next((entry.score for entry in reversed(own) if entry.score is not None), None)
        turns.append(with_feedback(turn, score, "\n".join(entry.text for entry in own if entry.text)))
    first, name = calls[0], calls[0].turn.id
    scores = [turn.signals["feedback"] for turn in turns if "feedback" in turn.signals]
    verdict = Verdict(fmean(scores) > 0, {"feedback": fmean(scores)}) if scores else None
    question = next((str(message["content"]) for message in first.seen if message["role"] == "user"), "")
    task = Task("served", "train", question, {}, None, family=name, origin=first.turn.model, id=name)
    turns[0] = replace(turns[0], parent=None)  # It may have been withheld.
    stop = Stop.TOKEN_LIMIT if turns[-1].signals.get("cut") else Stop.DONE
    return Group(task, (Episode(f"served/{name}", first.seen, tuple(turns), stop, verdict, tools=first.tools),))
