"""Tasks from the user's repository: bugs that its tests catch, or the changes that recorded conversations led to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from pathlib import Path, PurePosixPath

from upturn.envs.code.mutation import Mutation, mutations
from upturn.envs.code.repository.bench import Bench, changed, matches, report
from upturn.envs.code.repository.trees import Files, Store, read_commit, text_of
from upturn.envs.code.repository.tripwires import Tripwires
from upturn.envs.code.text import clipped
from upturn.envs.problems import Problem, Unusable
from upturn.errors import InputError
from upturn.hashing import fraction_of
from upturn.processes import CORES
from upturn.progress import progress
from upturn.store.sources import Fields, Row

TRIES_PER_BUG = 4
FAILING = "The tests fail. Fix the code."
NO_TRIPWIRE = "no test can be made wrong"
CONVERSATIONS: Fields = {
    "messages": ("conversation", "conversations", "request", "question", "problem_statement"),
    "before": ("base_commit", "commit_before", "base"),
    "after": ("commit_after", "fix_commit", "commit"),
}


def require_passing(bench: Bench, files: Files, source: str) -> None:
    for name, patterns in (("hidden", bench.hidden), ("protected", bench.protected)):
        for pattern in patterns:
            if not any(matches(path, [pattern]) for path in files):
                raise InputError(f"{source}: env.{name} has {pattern}, which matches no file")
    for tried, how in ((files, ""), (bench.visible(files), " without env.hidden" if bench.hidden else " at times")):
        if not (outcome := bench.test(tried)).ok:
            advice = "raise env.sandbox's limit" if outcome.limit else "if it lacks packages, set env.sandbox.python"
            raise InputError(
                f"{source}: env.test_command fails{how} in the sandbox with no bug put in; {advice}. It said:\n"
                f"{clipped(report(outcome), 1000)}"
            )


def injected(
    bench: Bench, files: Files, tree: str, *, count: int, seed: int, shown: int, dropped: Counter[str]
) -> list[Problem]:
    tripwires, visible = Tripwires(bench, files), bench.visible(files)

    def problem(candidate: tuple[str, Mutation]) -> Problem | str:
        path, mutation = candidate
        bug = (path, mutation.line, mutation.bad)
        outcome = bench.test(changed(visible, bug))
        if outcome.ok or outcome.limit:
            return "bug meets a limit" if outcome.limit else "bug not caught by the visible tests"
        if not (tripwire := tripwires.find(failure := report(outcome), mutation.function)):
            return NO_TRIPWIRE
        hints = [f"Look in {path}.", f"Line {mutation.line} of {path} is wrong."]
        reference = {"tree": tree, "tripwire": list(tripwire), "hints": hints}
        question = f"{FAILING}\n{clipped(failure, shown)}".rstrip()
        family = f"{path}:{mutation.function or mutation.good.strip()}"
        return Problem(question, reference, {"tree": tree, "bug": list(bug)}, ("bug",), family)

    waiting, kept = list(_candidates(bench, files, seed))[: count * TRIES_PER_BUG], list[Problem]()
    with ThreadPoolExecutor(CORES) as pool, progress("bugs", min(count, len(waiting))) as advance:
        while waiting and (lacking := count - len(kept)):
            wave, waiting = waiting[:lacking], waiting[lacking:]
            for result in pool.map(problem, wave):
                if isinstance(result, str):
                    dropped[result] += 1
                else:
                    kept.append(result)
                    advance(1, "")
    return kept


def _candidates(bench: Bench, files: Files, seed: int) -> Iterator[tuple[str, Mutation]]:
    """Functions take turns, in an order that other files do not change."""
    by_function: dict[tuple[str, str], list[tuple[str, Mutation]]] = defaultdict(list)
    for path, data in files.items():
        if not bench.is_protected(path) and (text := text_of(data)):
            for mutation in mutations(text, PurePosixPath(path).suffix):
                by_function[path, mutation.function].append((path, mutation))
    groups = [by_function[key] for key in sorted(by_function, key=lambda key: fraction_of(seed, key))]
    turns = [sorted(group, key=lambda entry: fraction_of(seed, entry[0], entry[1].bad)) for group in groups]
    return (candidate for turn in zip_longest(*turns) for candidate in turn if candidate)


def rebuilt(row: Row, bench: Bench, folder: Path, store: Store) -> Problem:
    """The first request is the task, and the later ones are the user's corrections (SWE-Together)."""
    before, solved = (_commit(row, field, folder, bench) for field in ("before", "after"))
    if not (requests := _requests(row)):
        raise Unusable("no request")
    start = {path: data for path, data in before.items() if not bench.is_protected(path)}
    start |= {path: data for path, data in solved.items() if bench.is_protected(path)}
    fix = {path: data for path, data in bench.handed_in(start, solved).items() if start.get(path) != data}
    if any(text_of(data) is None or text_of(start.get(path, b"")) is None for path, data in fix.items()):
        raise Unusable("the change is not text")
    if not bench.test(solved := bench.handed_in(start, solved)).ok:
        raise Unusable("tests fail after the change")
    if (outcome := bench.test(start)).ok:
        raise Unusable("tests pass before the change")
    if not (tripwire := Tripwires(bench, solved).find(report(outcome))):
        raise Unusable(NO_TRIPWIRE)
    reference = {"tree": (tree := store.save(solved)), "tripwire": list(tripwire), "hints": requests[1:]}
    return Problem(requests[0], reference, {"tree": store.save(start)}, ("conversation",), tree)


def _commit(row: Row, field: str, folder: Path, bench: Bench) -> Files:
    """By its hash only: a branch would move without the tasks being made again."""
    name = row.text(field, required=True)
    files = read_commit(folder, name, bench.sandbox.disk) if re.fullmatch(r"[0-9a-fA-F]{7,64}", name) else None
    if files is None:
        raise InputError(f"{row.where}: {field} is {name!r:.70}, which is not the hash of a commit in {folder}")
    return files


def _requests(row: Row) -> list[str]:
    """What the user said, from OpenAI's messages, ShareGPT's, a list of texts or one text."""
    if not isinstance(messages := row.value("messages"), list):
        return list(filter(None, [row.text("messages", required=True)]))
    said = []
    for message in messages:
        if isinstance(message, dict):
            is_users = message.get("role", message.get("from")) in ("user", "human")
            message = message.get("content", message.get("value")) if is_users else None
        parts = message if isinstance(message, list) else [message]
        texts = (part.get("text") if isinstance(part, dict) else part for part in parts)
        said.append("\n".join(text for text in texts if isinstance(text, str)).strip())
    return list(filter(None, said))
