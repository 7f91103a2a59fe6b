"""Files of answers to be graded, matched with their tasks."""

from pathlib import Path

from upturn.errors import InputError
from upturn.records import SPLITS, Task
from upturn.store.readers import Rows, pick, read_json, read_rows, read_text
from upturn.tasks import TaskSet


def read_answers(path: Path, tasks: TaskSet) -> list[tuple[Task | None, str]]:
    """Each answer with its task, or with None where the source's row was skipped."""
    text = read_text(path)
    kind = path.suffix.lower()
    if kind == ".json" and text.lstrip().startswith("{") and '"answer"' not in text:
        given = read_json(path, text)
        if given.keys() == {str(number) for number in range(len(given))}:  # As BIRD's predictions are.
            return _in_order(path, [pick(given, str(path), str(number)) for number in range(len(given))], tasks)
        return _by_id(path, [(f"key {key}", {"id": key, "answer": value}) for key, value in given.items()], tasks)
    if kind in (".jsonl", ".json", ".csv", ".tsv") or text.lstrip().startswith('{"'):
        return _by_id(path, read_rows(path, expect=("answer",)), tasks)
    return _in_order(path, [line.strip() for line in text.removesuffix("\n").split("\n")], tasks)


def _by_id(path: Path, rows: Rows, tasks: TaskSet) -> list[tuple[Task | None, str]]:
    known = {task.id: task for task in tasks.tasks}
    answers: dict[str, str] = {}
    for place, row in rows:
        where = f"{path}, {place}"
        name = pick(row, where, "id", required=True)
        if name not in known:
            raise InputError(f"{where}: no task has the id {name!r:.40}; `upturn tasks` lists the ids")
        if name in answers:
            raise InputError(f"{where}: task {name} has been answered already")
        answers[name] = pick(row, where, "answer", required=True, indented=True)
    return [(known[name], answer) for name, answer in answers.items()]


def _in_order(path: Path, lines: list[str], tasks: TaskSet) -> list[tuple[Task | None, str]]:
    """The number of answers says which rows they follow. Test rows are tried first, as they are what gets graded."""
    orders: dict[str, list[Task | None]] = dict(reversed(tasks.files.items()))
    orders["all files"] = [task for rows in tasks.files.values() for task in rows]
    orders["all tasks"] = [*tasks.tasks]
    orders |= {f"the {split} split": [*tasks.split(split)] for split in reversed(SPLITS)}
    trimmed = "\n".join(lines).strip("\n").split("\n")
    by_length = {len(rows): name for name, rows in reversed(orders.items()) if rows and any(lines)}
    for answers in (lines, trimmed, [line for line in lines if line]):
        if len(answers) in by_length:
            pairs = list(zip(orders[by_length[len(answers)]], answers, strict=True))
            if len(answers) > len(trimmed) and len(trimmed) in by_length:
                other = zip(orders[by_length[len(trimmed)]], trimmed, strict=True)
                if [pair for pair in pairs if pair[1]] != [pair for pair in other if pair[1]]:
                    raise InputError(
                        f"{path}: with its first or last blank lines it follows {by_length[len(answers)]}, and without "
                        f"them {by_length[len(trimmed)]}; remove them, or write something on them"
                    )
            return pairs
    sizes = ", ".join(f"{len(rows)} for {name}" for name, rows in orders.items() if rows)
    raise InputError(f"{path}: there are {sum(map(bool, lines))} answers, one a line, but the source needs {sizes}")
