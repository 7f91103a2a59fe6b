"""The program mode's tasks and teacher."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from pathlib import Path
from random import Random

from upturn.envs import Instance, Teacher
from upturn.envs.code.mutation import mutations
from upturn.envs.code.options import Mode
from upturn.envs.code.programs.generator import generated_problems
from upturn.envs.code.programs.instance import ProgramInstance
from upturn.envs.code.programs.judge import literal_cases
from upturn.envs.code.programs.questions import with_broken_program
from upturn.envs.code.programs.readers import FIELDS, joined, problem_of
from upturn.envs.code.programs.suites import Suite
from upturn.envs.problems import Problem, Unusable
from upturn.errors import InputError
from upturn.hashing import seed_of
from upturn.processes import CORES
from upturn.progress import progress
from upturn.records import Task
from upturn.store.sources import Row, is_local
from upturn.tasks import TaskSet
from upturn.tools import ToolCall

COUNT = 2400
TRIES_PER_BUG = 4
UNSOLVED = "own solution fails"
FIND_PACKAGE = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))"


class Programs(Mode):
    def tasks(self, assets: Path) -> TaskSet:
        options, notes = self.options, Counter[str]()
        if options.source is None:
            problems = generated_problems(options.count or COUNT, options.seed, options.visible_tests)
            return options.synthesised("code", problems)
        has = cache(lambda package: options.sandbox.run(["python", "-c", FIND_PACKAGE, package]).status != 1)

        def convert(row: Row) -> Problem:
            problem = problem_of(row, options.visible_tests, notes)
            suite = Suite(**problem.reference)
            if (lacking := [name for name in suite.packages if not has(name)]) and not literal_cases(suite):
                raise Unusable(f"tests import {lacking[0]}, which env.sandbox.python lacks")
            return problem

        found = options.imported("code", self._rows(options.source), convert)
        notes["without_solution"] = sum(not task.reference.get("solution") for task in found.tasks)
        found.notes |= +notes
        if options.verify_solutions or options.bugs:
            self._run_solutions(found)
        return found

    def start(self, task: Task, assets: Path) -> Instance:
        return ProgramInstance(task, self.judge, self.options.shown_chars)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        """Test the solution and submit it. Now and then a bug comes first, or no demonstration would revise."""
        suite = Suite(**task.reference)
        if not suite.solution:
            return
        if not suite.visible:
            yield ToolCall("submit", {"program": suite.solution})
            return
        if rng.random() < self.options.teacher_slips and (slips := mutations(suite.solution)):
            yield ToolCall("test", {"program": rng.choice(slips).applied_to(suite.solution)})
        yield ToolCall("test", {"program": suite.solution})
        yield ToolCall("submit", {})

    def _rows(self, source: str) -> dict[str, list[Row]]:
        try:
            files = self.options.read_rows(FIELDS)
        except InputError as error:
            if is_local(source) and (Path(source, ".git").exists() or any(Path(source).glob("*/*.py"))):
                raise InputError(f"{error}. If this is a repository, set env.test_command") from None
            raise
        return {name: joined(rows) for name, rows in files.items()}

    def _run_solutions(self, found: TaskSet) -> None:
        """Drop the tasks whose solution fails, if that is asked, and add repair tasks for the others."""
        self.options.sandbox.check()
        kept, repairs = [], []
        with ThreadPoolExecutor(CORES) as pool, progress("solutions", len(found.tasks)) as advance:
            for task, (made, dropped) in zip(found.tasks, pool.map(self._repairs, found.tasks), strict=True):
                if not (self.options.verify_solutions and UNSOLVED in dropped):
                    kept.append(task)
                    dropped = [f"no bug: {UNSOLVED}" if reason == UNSOLVED else reason for reason in dropped]
                repairs += made
                found.dropped.update(dropped)
                advance(1, "")
        ids = {task.id for task in found.tasks} - {task.id for task in kept}
        found.files = {name: [None if t and t.id in ids else t for t in rows] for name, rows in found.files.items()}
        found.tasks = [*kept, *repairs]

    def _repairs(self, task: Task) -> tuple[list[Task], list[str]]:
        suite, made, dropped = Suite(**task.reference), list[Task](), []
        if suite.solution and self.judge.passed(suite, suite.solution) < len(suite.tests):
            return [], [UNSOLVED]
        for program in self._mutants(task, suite):
            if len(made) == self.options.bugs:
                break
            results = self.judge.results(suite, program)
            if any(result.fault and not result.given for result in results):
                dropped.append("bug stops the program")
            elif all(result.fault is None for result in results[: suite.visible or None]):
                dropped.append("bug not caught by the visible tests")
            else:
                reference = replace(suite, broken=program, already=self.judge.passed(suite, program)).written()
                question, tags = with_broken_program(task.question, program), ("repair", *task.tags[1:])
                made.append(replace(task, question=question, reference=reference, tags=tags, origin="synthesis", id=""))
        return made, dropped

    def _mutants(self, task: Task, suite: Suite) -> Iterator[str]:
        choices = mutations(suite.solution)
        Random(seed_of(self.options.seed, task.id)).shuffle(choices)
        return (mutation.applied_to(suite.solution) for mutation in choices[: self.options.bugs * TRIES_PER_BUG])
