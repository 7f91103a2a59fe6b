"""Each way in which a user's environment can be unfit for training is found, and named."""

import asyncio
import itertools
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from examples.shelves import Shelves
from tests.doubles import ScriptedSampler, runner_for
from tests.envs.promises import assert_keeps_promises
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.job import Job, JobEnvironment, Problem
from upturn.errors import InputError
from upturn.evaluation.grading import grade
from upturn.project import trial
from upturn.project.scaffold import create_project
from upturn.records import Stop
from upturn.threads import run_detached
from upturn.tools import ToolCall, speech, tool

SHELVES = {"name": "examples.shelves:Shelves"}
COUNTER = itertools.count()


class Lamp(Job):
    @classmethod
    def problems(cls, rng):
        return [Problem(f"Press {n} times.", n) for n in range(2, 40)]

    def reset(self):
        self.presses = []

    @tool
    def press(self):
        self.presses.append(1)
        return len(self.presses)

    def succeeded(self):
        return len(self.presses) == self.task.reference

    def teacher(self):
        for _ in range(self.task.reference):
            yield ToolCall("press", {})


class Unreset(Lamp):
    presses = []

    def reset(self):
        pass


class Shared(Lamp):
    presses = []

    def reset(self):
        self.presses.clear()


class Clocked(Lamp):
    @tool
    def press(self):
        super().press()
        return next(COUNTER)


class ShallowFork(Lamp):
    async def snapshot(self):
        other = ShallowFork(self.task, {})
        other.presses = self.presses
        return other


class Lenient(Lamp):
    def succeeded(self):
        return len(self.presses) <= self.task.reference


class Broken(Lamp):
    def succeeded(self):
        return self.missing


def contract(job, **options):
    environment = JobEnvironment(**options).of(job)
    return asyncio.run(trial._contract(environment.world(Path()), environment.tasks(Path()), 5))


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (Unreset, "rule of reset"),
        (Shared, "rule of isolation"),
        (Clocked, "rule of determinism.*call 1 .press. gives"),
        (ShallowFork, "rule of forking"),
        (Lenient, "doing nothing.*passes 12 of 12"),
        (Broken, r"AttributeError.*missing.*test_contract.py, line \d+"),
    ],
)
def test_a_breach_is_named(job, message):
    with pytest.raises(InputError, match=message):
        contract(job)


def test_a_sound_job_passes_and_a_rule_can_be_waived():
    assert contract(Lamp) == contract(Clocked, waive=["determinism"]) == {"idle": {"passed": 0, "tried": 12}}
    assert contract(Lenient, waive=["idleness"]) == {}


def test_the_example_keeps_the_promises(tmp_path):
    environment = build_environment(SHELVES)
    assert_keeps_promises(environment, environment.tasks(tmp_path).tasks, tmp_path, count=40)


def test_a_fork_goes_its_own_way():
    async def both():
        environment = JobEnvironment().of(Lamp)
        async with Attempt(environment.world(Path()), environment.tasks(Path()).tasks[0]) as trunk:
            await trunk.call(ToolCall("press", {}))
            async with await trunk.fork() as branch:
                return (
                    (await branch.call(ToolCall("press", {}))).text,
                    await branch.succeeded(),
                    await trunk.succeeded(),
                )

    assert asyncio.run(both()) == ("2", True, False)


def test_speech_ends_a_job_and_a_broken_call_does_not(tokenizer):
    environment, replies = JobEnvironment().of(Shelves), ["<find>lamp", "", "All tidy."]
    runner = runner_for(tokenizer, ScriptedSampler(tokenizer, lambda _, turn: replies[turn]), environment=environment)
    (episode,) = runner.collect(environment.tasks(Path()).tasks[:1], step=1, size=1, temperature=1)[0].episodes
    assert (episode.stop, [turn.signals["malformed"] for turn in episode.turns]) == (Stop.DONE, [1, 1, 0])
    assert [tool["function"]["name"] for tool in episode.tools] == ["find", "move"]


def test_a_table_gives_a_job_its_tasks(tmp_path):
    (table := tmp_path / "tasks.csv").write_text("Prompt;Expected;Target\nPress twice.;2;hall\n;3;loft\nWait.;;den\n")
    found = JobEnvironment(source=str(table)).of(Lamp).tasks(tmp_path)
    assert [(t.question, t.reference, t.input) for t in found.tasks] == [("Press twice.", "2", {"target": "hall"})]
    assert found.dropped == {"question is blank": 1, "answer is blank": 1}


def test_init_takes_the_users_module_into_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    Path("my_tidying.py").write_text("from my_things import Base\nclass Tidy(Base): ...\n")
    Path("my_things.py").write_text("from examples.shelves import Shelves as Base\n")
    create_project(Path("agent"), "smoke", {"env.name": "my_tidying:Tidy"})
    assert sorted(path.name for path in Path("agent").glob("*.py")) == ["my_things.py", "my_tidying.py"]


class Replying(Lamp):
    @tool
    def reply(self, text: str): ...


class Closing(Lamp):
    @tool
    def close(self, ticket: int): ...


class Awaited(Lamp):
    async def reset(self):
        super().reset()

    async def succeeded(self):
        return super().succeeded()

    def teacher(self):
        return [ToolCall("press", {})] * (self.task.reference - len(self.presses))


class Counting(Lamp):
    def succeeded(self):
        return bool(self.reply) and int(self.reply) == self.task.reference

    def teacher(self):
        yield speech(str(self.task.reference))


@pytest.mark.parametrize(("job", "name"), [("Replying", "reply"), ("Closing", "close")])
def test_a_tool_may_not_take_a_name_that_a_job_needs(job, name):
    with pytest.raises(InputError, match=f"the tool {name} .*rename"):
        build_environment({"name": f"{__name__}:{job}"})


def test_reset_and_the_verdict_may_be_async_and_a_subclass_keeps_the_prompt():
    class Tidy(Shelves): ...

    assert contract(Awaited) == {"idle": {"passed": 0, "tried": 12}}
    task = JobEnvironment().of(Shelves).tasks(Path()).tasks[0]
    assert asyncio.run(Tidy(task, {}).opening()) == asyncio.run(Shelves(task, {}).opening())


@pytest.mark.parametrize(
    ("problems", "message"),
    [(None, "should give a list"), ([Problem(1, 1)], "should be text"), ([Problem("a", 1, tags="easy")], "tags")],
)
def test_faulty_problems_are_refused(problems, message, monkeypatch):
    monkeypatch.setattr(Lamp, "problems", lambda rng: problems)
    with pytest.raises(InputError, match=message):
        JobEnvironment().of(Lamp).tasks(Path())


def test_an_exception_that_the_policy_can_cause_is_pointed_out(caplog):
    contract(Counting)
    assert "ValueError" in caplog.text and "unscored" in caplog.text
    environment = JobEnvironment().of(Counting)
    with pytest.raises(InputError, match=r"Press 2 times.*ValueError"):
        grade(environment, Path(), [(environment.tasks(Path()).tasks[0], "two")])


def test_a_tool_that_runs_out_of_an_iterator_fails_at_once():
    with pytest.raises(RuntimeError, match="StopIteration"):
        asyncio.run(asyncio.wait_for(run_detached(lambda: next(iter(()))), 2))


def test_a_column_that_cannot_be_stored_is_named(tmp_path):
    pq.write_table(pa.table({"question": ["a"], "image": [b"\xff\xd8"]}), table := tmp_path / "tasks.parquet")
    with pytest.raises(InputError, match="row 1: image"):
        JobEnvironment(source=str(table)).of(Lamp).tasks(tmp_path)
