"""Records to Parquet and back."""

import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.images import images_of
from upturn.records import Episode, Group, Ids, Stop, Task, Turn, Verdict, common_length
from upturn.store.images import Album, images_in, write_images
from upturn.store.parquet import is_cut_as_written, read_table, shard_writer, table_shards, write_table
from upturn.store.schemas import EPISODES, TASKS, TURNS

# A shard is about 50 MB in memory. A row costs as much as so many ids of a prompt.
SHARD_TOKENS, ROW_TOKENS, TOKEN_BYTES = 2**22, 512, 12
Rows = list[dict[str, Any]]


def json_text(value: Any) -> str | None:
    return _text(json.dumps(value, ensure_ascii=False))


def _text(text: str | None) -> str | None:
    return text and text.encode("utf-8", "backslashreplace").decode()  # A lone surrogate becomes its JSON escape.


def write_tasks(path: Path, tasks: Iterable[Task]) -> None:
    write_table(path, TASKS, map(_task_row, tasks))


def read_tasks(path: Path) -> list[Task]:
    return [*map(_task, read_table(path, TASKS))]


def write_groups(folder: Path, groups: Iterable[Group], prefix: str = "") -> None:
    """Three tables, of tasks, episodes and turns, and a folder with any images. `prefix` begins the tables' names.

    Their shards match, so that each can be read alone.
    """
    with ExitStack() as stack:
        add_episodes, add_turns, add_tasks = (
            stack.enter_context(shard_writer(table.file(folder, prefix), table)) for table in (EPISODES, TURNS, TASKS)
        )
        first = 0
        for shard in _shards(groups):
            turns = {turn.id: turn for group in shard for episode in group.episodes for turn in episode.turns}
            openings = (message for group in shard for episode in group.episodes for message in episode.opening)
            write_images(folder, images_in(openings, turns.values()))
            add_tasks(_task_row(group.task) for group in shard)
            add_turns(_turn_row(turn, turns) for turn in turns.values())
            add_episodes(_episode_row(e, place, g.task) for place, g in enumerate(shard, first) for e in g.episodes)
            first += len(shard)


def read_groups(folder: Path, prefix: str = "") -> list[Group]:
    return list(each_group(folder, prefix))


def each_group(folder: Path, prefix: str = "") -> Iterator[Group]:
    return (group for shard in group_shards(folder, prefix) for group in shard)


def group_shards(folder: Path, prefix: str = "") -> Iterator[list[Group]]:
    files = [(table.file(folder, prefix), table) for table in (TURNS, TASKS, EPISODES)]
    if not all(is_cut_as_written(*file) for file in files):
        turns, tasks, episodes = (read_table(*file) for file in files)
        yield _groups(turns, tasks, episodes, 0, Album(folder))
        return
    first = 0
    for turns, tasks, episodes in zip(*(table_shards(*file) for file in files), strict=True):
        yield _groups(turns, tasks, episodes, first, Album(folder))
        first += len(tasks)


def _shards(groups: Iterable[Group]) -> Iterator[list[Group]]:
    """At least one. A task's groups stay together, since they may share turns."""
    shard: list[Group] = []
    size = 0
    for group in groups:
        if size >= SHARD_TOKENS and group.task.id != shard[-1].task.id:
            yield shard
            shard, size = [], 0
        shard.append(group)
        size += sum(ROW_TOKENS + sum(ROW_TOKENS + len(t.prompt_ids) for t in e.turns) for e in group.episodes)
        images = {image for e in group.episodes for message in e.conversation for image in images_of(message)}
        size += sum(len(image.png) for image in images) // TOKEN_BYTES
    yield shard


def _task_row(task: Task) -> dict[str, Any]:
    return vars(task) | {"input": json_text(task.input), "reference": json_text(task.reference)}


def _task(row: dict[str, Any]) -> Task:
    row.update(input=json.loads(row["input"]), reference=json.loads(row["reference"]), tags=tuple(row["tags"]))
    return Task(**row)


def _groups(turn_rows: Rows, task_rows: Rows, episode_rows: Rows, first: int, album: Album) -> list[Group]:
    turns: dict[str, Turn] = {}
    for row in turn_rows:  # Parents come first.
        turns[row["id"]] = _turn(row, turns, album)
    tasks = [*map(_task, task_rows)]
    episodes: list[list[Episode]] = [[] for _ in tasks]
    for row in episode_rows:
        verdict = None if row["success"] is None else Verdict(row["success"], json.loads(row["signals"]), row["answer"])
        own = tuple(turns[name] for name in row["turn_ids"])
        opening, tools = album.messages(json.loads(row["opening"])), tuple(json.loads(row["tools"]))
        marks = {key: row[key] for key in ("root", "hint", "aside")}
        episode = Episode(row["id"], opening, own, Stop(row["stop"]), verdict, row["error"], tools, **marks)
        episodes[row["group"] - first].append(episode)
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


def _turn(row: dict[str, Any], turns: Mapping[str, Turn], album: Album) -> Turn:
    prompt = _history(row["parent"], turns)[: row.pop("prompt_shared")] + album.ids(row.pop("prompt_rest"))
    decoded = {
        "prompt_ids": prompt,
        "sampled_ids": tuple(row["sampled_ids"]),
        "logprobs": None if row["logprobs"] is None else tuple(row["logprobs"]),
        "message": json.loads(row["message"]),
        "observation": album.messages(json.loads(row["observation"])),
        "signals": json.loads(row["signals"]),
        "spans": {name: tuple(span) for name, span in json.loads(row["spans"]).items()},
    }
    return Turn(**row | decoded)
