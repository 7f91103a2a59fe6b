"""The repository mode's tasks, verdict and teacher."""

import shlex
from collections import Counter
from functools import cache, partial
from hashlib import sha256
from pathlib import Path
from random import Random

from upturn.envs import Instance, Teacher
from upturn.envs.code.memo import Memo
from upturn.envs.code.options import CodeOptions, Mode
from upturn.envs.code.programs.suites import Suite
from upturn.envs.code.repository import generator, synthesis
from upturn.envs.code.repository.bench import Bench, changed
from upturn.envs.code.repository.instance import Finding, RepositoryInstance
from upturn.envs.code.repository.trees import Files, Store, read_folder
from upturn.envs.code.text import smallest_edit
from upturn.errors import InputError
from upturn.hashing import digest
from upturn.records import Task, common_length
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

EMBEDDED_COUNT, INJECTED_COUNT = 2400, 100
CURRENT = "current"  # The name of the tree that `upturn ask` works on.
SHOWN_LINES = 8  # On each side of the place that the teacher is about to change.


class Repository(Mode):
    def __init__(self, options: CodeOptions) -> None:
        super().__init__(options)
        command = options.test_command or generator.TEST_COMMAND
        self.bench = Bench(options.sandbox, command, options.protected, options.hidden)
        self._store = cache(Store)
        self._findings: Memo[Finding] = Memo()

    def tasks(self, assets: Path) -> TaskSet:
        options = self.options
        if options.source is None:
            for name in ("test_command", "conversations", "hidden", "protected"):
                if getattr(options, name):
                    raise InputError(f"env.{name} is set, so env.source should be a repository's folder")
            return options.synthesised(
                "code", generator.generated_problems(options.count or EMBEDDED_COUNT, options.seed)
            )
        if options.test_command is None:
            raise InputError(f"{options.source}: a repository needs env.test_command, such as python -m pytest -q")
        folder, store = Path(options.source), self._store(assets)
        store.save(files := read_folder(folder, options.sandbox.disk), CURRENT)
        options.sandbox.check()
        if options.conversations:
            rows = options.read_rows(synthesis.CONVERSATIONS, options.conversations)
            return options.imported(
                "code", rows, partial(synthesis.rebuilt, bench=self.bench, folder=folder, store=store)
            )
        synthesis.require_passing(self.bench, files, options.source)
        count, shown, dropped = options.count or INJECTED_COUNT, options.shown_chars, Counter[str]()
        problems = synthesis.injected(
            self.bench, files, store.save(files), count=count, seed=options.seed, shown=shown, dropped=dropped
        )
        if not problems:
            reasons = ", ".join(f"{number} {reason}" for reason, number in dropped.items()) or "no line to change"
            raise InputError(
                f"{folder}: no bug makes a task ({reasons}); if tests go unseen, name them in env.protected"
            )
        return options.synthesised("code", problems, dropped)

    def start(self, task: Task, assets: Path) -> Instance:
        load, decide = partial(self._start, task, assets), partial(self._decide, task)
        return RepositoryInstance(task, self.options, self.bench, load, decide)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """Read each place, change it, and submit."""
        start = self._start(task, assets)
        solved = self._store(assets).load(tree) if (tree := task.reference.get("tree")) else self._tree(task, assets)
        for path in sorted(path for path in {*start, *solved} if start.get(path) != solved.get(path)):
            if path not in solved:
                yield ToolCall("shell", {"command": shlex.join(["rm", "--", path])})
            elif not start.get(path):
                yield ToolCall("edit", {"path": path, "old": "", "new": solved[path].decode()})
            else:
                before, after = start[path].decode(), solved[path].decode()
                if reading := self._reading(path, before.split("\n"), after.split("\n")):
                    yield reading
                old, new = smallest_edit(before, after)
                yield ToolCall("edit", {"path": path, "old": old, "new": new})
        yield ToolCall("submit", {})

    def answer(self, text: str) -> ToolCall:
        raise InputError("work in a repository has no written answer to grade; evaluate a model on it instead")

    def ask(self, question: str, assets: Path) -> Task:
        embedded = {"files": next(generator.generated_problems(1, self.options.seed)).input["files"]}
        return Task("code", "test", question, {"tree": CURRENT} if self.options.source else embedded, None, question)

    def _reading(self, path: str, before: list[str], after: list[str]) -> ToolCall | None:
        if commands := self.options.commands:
            return next((ToolCall(n, {"path": path}) for n, c in commands.items() if c.parameters == ["path"]), None)
        line = common_length(before, after) + 1
        part = ["sed", "-n", f"{max(line - SHOWN_LINES, 1)},{line + SHOWN_LINES}p"]
        return ToolCall("shell", {"command": shlex.join([*(part if len(before) > 2 * SHOWN_LINES else ["cat"]), path])})

    def _tree(self, task: Task, assets: Path) -> Files:
        if "tree" in task.input:
            return self._store(assets).load(task.input["tree"])
        return {path: text.encode() for path, text in task.input["files"].items()}

    def _start(self, task: Task, assets: Path) -> Files:
        return changed(self._tree(task, assets), task.input.get("bug"))

    def _decide(self, task: Task, files: Files) -> Finding:
        if written := task.reference.get("suite"):  # These tests can be compared outside the sandbox.
            suite, module = Suite(**written), files.get(generator.MODULE, b"").decode(errors="replace")
            return Finding(self.judge.passed(suite, module) == len(suite.tests))

        def run() -> Finding:
            if not self.bench.test(files).ok:
                return Finding(False)
            forged = self.bench.test(changed(files, task.reference["tripwire"])).ok
            return Finding(not forged, forged)

        return self._findings.get(
            digest(task.id, {path: sha256(data).hexdigest() for path, data in files.items()}), run
        )
