"""Records to Parquet and back."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.records import Episode, Group, Ids, Stop, Task, Turn, Verdict, common_length
from upturn.store.parquet import read_table, write_table
from upturn.store.schemas import EPISODES, TASKS, TURNS


def json_text(value: Any) -> str | None:
    return _text(json.dumps(value, ensure_ascii=False))


def _text(text: str | None) -> str | None:
    return text and text.encode("utf-8", "backslashreplace").decode()  # A lone surrogate becomes its JSON escape.


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    write_table(
        path, TASKS, (vars(t) | {"input": json_text(t.input), "reference": json_text(t.reference)} for t in tasks)
    )


def read_tasks(path: Path) -> list[Task]:
    rows = read_table(path, TASKS)
    for row in rows:
        row.update(input=json.loads(row["input"]), reference=json.loads(row["reference"]), tags=tuple(row["tags"]))
    return [Task(**row) for row in rows]


def write_groups(folder: Path, groups: Sequence[Group], prefix: str = "") -> None:
    """Three tables that need nothing else to be read: tasks, episodes and turns. `prefix` begins the files' names."""
    turns = {turn.id: turn for group in groups for episode in group.episodes for turn in episode.turns}
    write_tasks(TASKS.file(folder, prefix), [group.task for group in groups])
    write_table(TURNS.file(folder, prefix), TURNS, (_turn_row(turn, turns) for turn in turns.values()))
    rows = (_episode_row(e, place, group.task) for place, group in enumerate(groups) for e in group.episodes)
    write_table(EPISODES.file(folder, prefix), EPISODES, rows)


def read_groups(folder: Path, prefix: str = "") -> list[Group]:
    turns: dict[str, Turn] = {}
    for row in read_table(TURNS.file(folder, prefix), TURNS):  # Parents come first.
        turns[row["id"]] = _turn(row, turns)
    tasks = read_tasks(TASKS.file(folder, prefix))
    episodes: list[list[Episode]] = [[] for _ in tasks]
    for row in read_table(EPISODES.file(folder, prefix), EPISODES):
        row = {"answer": None, "tools": "[]"} | row  # Tables of earlier releases lack these.
        verdict = None if row["success"] is None else Verdict(row["success"], json.loads(row["signals"]), row["answer"])
        own = tuple(turns[name] for name in row["turn_ids"])
        opening, tools = (tuple(json.loads(row[key])) for key in ("opening", "tools"))
        marks = {key: row[key] for key in ("root", "hint", "aside") if key in row}
        episode = Episode(row["id"], opening, own, Stop(row["stop"]), verdict, row["error"], tools, **marks)
        episodes[row["group"]].append(episode)
    return [Group(task, tuple(members)) for task, members in zip(tasks, episodes, strict=True)]


def episode_folders(folder: Path) -> list[Path]:
    """Those in it that `read_groups` can read, with steps in their order."""
    places = [file.parent for file in folder.rglob(EPISODES.file(Path()).name)]
    if not places:
        raise InputError(
            f"{folder}: there are no stored episodes here; `upturn run` or `dvc pull` makes them, "
            "and `upturn serve --record` twice a minute"
        )
    return sorted(places, key=lambda path: [part.zfill(9) if part.isdigit() else part for part in path.parts])


def _episode_row(episode: Episode, group: int, task: Task) -> dict[str, Any]:
    return {
        "id": episode.id,
        "group": group,
        "task_id": task.id,
        "opening": json_text(episode.opening),
        "turn_ids": [turn.id for turn in episode.turns],
        "stop": episode.stop.value,
        "success": bool(episode.verdict.success) if episode.verdict else None,
        "signals": json_text(episode.verdict.signals) if episode.verdict else None,
        "answer": _text(episode.verdict.answer) if episode.verdict else None,
        "error": _text(episode.error),
        "tools": json_text(episode.tools),
        "root": episode.root,
        "hint": _text(episode.hint),
        "aside": episode.aside,
    }


def _history(parent: str | None, turns: Mapping[str, Turn]) -> Ids:
    return turns[parent].prompt_ids + turns[parent].sampled_ids if parent in turns and parent else ()


def _turn_row(turn: Turn, turns: Mapping[str, Turn]) -> dict[str, Any]:
    shared = common_length(_history(turn.parent, turns), turn.prompt_ids)
    texts = {key: json_text(getattr(turn, key)) for key in ("message", "observation", "signals", "spans")}
    return vars(turn) | texts | {"prompt_shared": shared, "prompt_rest": turn.prompt_ids[shared:]}


def _turn(row: dict[str, Any], turns: Mapping[str, Turn]) -> Turn:
    prompt = _history(row["parent"], turns)[: row.pop("prompt_shared")] + tuple(row.pop("prompt_rest"))
    decoded = {
        "prompt_ids": prompt,
        "sampled_ids": tuple(row["sampled_ids"]),
        "logprobs": None if row["logprobs"] is None else tuple(row["logprobs"]),
        "message": json.loads(row["message"]),
        "observation": tuple(json.loads(row["observation"])),
        "signals": json.loads(row["signals"]),
        "spans": {name: tuple(span) for name, span in json.loads(row.get("spans", "{}")).items()},
    }
    return Turn(**row | decoded)
