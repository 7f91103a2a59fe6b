import asyncio
import json
import random
import sqlite3
import threading

import pytest
from transformers.utils import get_json_schema

from examples.trl.lockers import Lockers
from tests.doubles import ScriptedSampler, runner_for
from tests.envs.playing import played, said
from tests.envs.promises import assert_keeps_promises
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.errors import InputError
from upturn.tools import ToolCall

HERE = "tests.envs.test_trl_class"
LOCKERS = {"name": "examples.trl.lockers:Lockers", "script": "examples.trl.attendant:attend"}


class Tally:
    def __init__(self, start=0):
        self.start, self.database = start, sqlite3.connect(":memory:")

    def reset(self, targetValue, **row):
        self.total, self.target, self.row = self.start, targetValue, row
        return f" Reach {targetValue}."

    def add(self, amount: int) -> int:
        """Add to the total.

        Args:
            amount: How much.
        """
        if amount < 0:
            raise ValueError("only upwards")
        while amount == 999:
            pass
        (self.total,) = self.database.execute("SELECT ? + ?", (self.total, amount)).fetchone()
        return self.total

    async def roll(self) -> list:
        """Throw a die."""
        await asyncio.sleep(0)
        return [{"type": "text", "text": str(random.random())}, {"type": "image", "image": None}]

    def _hidden(self):
        raise AssertionError

    @property
    def reached(self):
        return self.total == self.target


class Undescribed(Lockers):
    def close(self):
        pass


class Exhausted(Tally):
    def draw(self) -> str:
        """Take the next card."""
        return next(iter(()))


BOTH = {"tally": Tally, "lockers": Lockers}
LEVELS = {"1": Lockers, "2": Tally}


def reached(environments, **_):
    return [float(getattr(each, "reached", 0)) for each in environments]


async def polite(completions, targetValue):
    return [0.25 if f"{targetValue[0]}, sir" in each[-1]["content"] else None for each in completions]


@pytest.fixture
def opened(tmp_path):
    def make(rows, name="Tally", **options):
        source = tmp_path / ("tasks.csv" if isinstance(rows, str) else "tasks.jsonl")
        source.write_text(rows if isinstance(rows, str) else "\n".join(map(json.dumps, rows)))
        given = {"name": f"{HERE}:{name}", "source": str(source), "reward_funcs": [f"{HERE}:reached"]}
        environment = build_environment(given | options)
        return environment.tasks(tmp_path).tasks, environment.world(tmp_path)

    return make


def chat(text, **columns):
    return {"prompt": [{"role": "system", "content": "Count."}, {"role": "user", "content": text}], **columns}


def test_a_class_that_draws_its_own_problems_keeps_the_promises(tmp_path):
    environment, state = build_environment(LOCKERS | {"count": 300}), random.getstate()
    tasks = environment.tasks(tmp_path).tasks
    assert len({(task.question, task.split) for task in tasks}) == len({task.question for task in tasks}) > 200
    assert tasks == build_environment(LOCKERS | {"count": 300}).tasks(tmp_path).tasks
    assert_keeps_promises(environment, tasks, tmp_path)
    assert random.getstate() == state and "examples.trl.lockers" in environment.modules()


def test_the_tools_are_those_that_trl_shows(tmp_path):
    environment = build_environment(LOCKERS | {"count": 1})
    attempt, _ = played(environment.world(tmp_path), environment.tasks(tmp_path).tasks[0])
    tools = environment.tools_of(made := Lockers())
    for tool, method in zip(tools, [made.look_up, made.unlock], strict=True):
        assert tool.schema["function"].items() <= get_json_schema(method)["function"].items()
    assert attempt.opening == [{"role": "user", "content": attempt.task.question}]


@pytest.mark.parametrize("count", [1, 40])
def test_what_reset_says_is_appended_to_the_last_message(opened, count):
    tasks, world = opened([chat(f"Go {n}.", targetValue=5) for n in range(count)])
    assert played(world, tasks[0])[0].opening == chat("Go 0. Reach 5.")["prompt"]


def test_rewards_add_up_and_none_is_left_out(opened):
    (task,), world = opened([chat("Go.", targetValue=5)], reward_funcs=[f"{HERE}:reached", f"{HERE}:polite"])
    add = ("add", {"amount": 5})
    verdicts = [played(world, task, *calls)[1] for calls in ([add, "5, sir"], [add], ["5, sir"])]
    assert [(v.success, v.signals["reward"], v.signals["partial"]) for v in verdicts] == [
        (True, 1.25, 1),
        (True, 1, 1),
        (False, 0.25, 0.25),
    ]
    (task,), world = opened([chat("Go.", targetValue=5)], reward_funcs=[f"{HERE}:polite"])
    assert played(world, task, "no")[1] is None


def unbatched(**_):
    return 1.0


def test_a_reward_function_that_returns_no_list_is_named(opened):
    (task,), world = opened([chat("Go.", targetValue=5)], reward_funcs=[f"{HERE}:unbatched"])
    with pytest.raises(TypeError, match="unbatched should return one reward for each completion"):
        played(world, task)


def test_an_exception_is_shown_as_trl_shows_it_and_only_public_methods_can_be_called(opened):
    (task,), world = opened("Prompt,Target value\nGo.,5\n", options={"start": 2})
    calls = [("add", {"amount": -1}), ("_hidden", {}), ("reset", {}), ("add", {"amount": 3})]
    attempt, verdict = played(world, task, *calls)
    texts = [seen.text for _, seen in attempt.history]
    assert (texts[0], texts[3]) == ("{'error': 'only upwards'}", "5") and verdict.success
    assert all(text.startswith("Error: there is no tool") for text in texts[1:3])


def test_a_csv_column_is_converted_only_if_all_of_it_can_be(opened, caplog):
    tasks, _ = opened('prompt,target_value,ok,price\nA,1.5E+01,TRUE,5\nB,７,FALSE,"1,200"\n')
    rows = [[task.input["row"][key] for key in ("targetvalue", "ok", "price")] for task in tasks]
    assert rows == [[15, True, "5"], [7, False, "1,200"]]
    assert "price is '1,200', so that whole column is given as text" in caplog.text


def test_each_object_keeps_its_thread_and_its_random_numbers_beside_others(opened, tokenizer):
    tasks, world = opened([chat("Go.", targetValue=5)] * 3)
    replies = ["<roll></roll>", '<add>{"amount": 5}</add>', "Done."]
    sampler = ScriptedSampler(tokenizer, lambda _, turn: replies[turn])
    groups = runner_for(tokenizer, sampler, environment=world.environment).collect(tasks, step=1, size=3, temperature=1)
    assert all(episode.verdict.success for group in groups for episode in group.episodes)
    rolls = [{episode.turns[0].observation[0]["content"] for episode in group.episodes} for group in groups]
    assert rolls == [set(said(world, task, ("roll", {}))) for task in tasks] and len(set.union(*rolls)) == 3


def test_a_tool_that_never_returns_is_ended_with_its_episode(opened):
    (task,), world = opened([chat("Go.", targetValue=5)])
    before = set(threading.enumerate())

    async def play():
        async with Attempt(world, task) as attempt:
            await asyncio.wait_for(attempt.call(ToolCall("add", {"amount": 999})), 0.05)

    with pytest.raises(TimeoutError):
        asyncio.run(play())
    for thread in set(threading.enumerate()) - before:
        thread.join(10)
        assert not thread.is_alive()


def test_a_map_of_factories_is_routed_by_the_environment_column(opened):
    tasks, world = opened([{"environment": "tally", "targetValue": 1}, {"environment": "lockers"}], "BOTH")
    assert [task.question.split()[0] for task in tasks] == ["Reach", "Open"]
    assert said(world, tasks[0], ("add", {"amount": 1})) == ["1"]
    assert said(world, tasks[1], ("unlock", {"number": "1"})) == ["It is open."]


def test_a_factory_may_be_named_by_a_number(opened):
    (task,), _ = opened("environment,prompt,target_value\n2,Go.,5\n", "LEVELS")
    assert task.question == "Go. Reach 5."


def test_a_tool_that_runs_out_of_items_does_not_hang(opened):
    (task,), world = opened([chat("Go.", targetValue=5)], "Exhausted")

    async def play():
        async with Attempt(world, task) as attempt:
            return await asyncio.wait_for(attempt.call(ToolCall("draw", {})), 10)

    assert "StopIteration" in asyncio.run(play()).text


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        ([chat("Go.", targetValue=1)], {"reward_funcs": []}, "has no `get_reward`"),
        ([chat("Go.")], {}, "reset fails with TypeError: .*targetValue"),
        ([chat("Go.")], {"options": {"begin": 1}}, "calling it fails with TypeError"),
        ([chat("Go.")], {"name": "Undescribed"}, "its public method close is no tool"),
        ([{"environment": "taly"}], {"name": "BOTH"}, "line 1: there is no environment taly; did you mean tally"),
        ([{"prompt": [{"role": "assistant", "content": "Hi."}]}], {}, "line 1: prompt should be text, or messages"),
    ],
)
def test_what_cannot_be_played_is_refused_with_its_cause(opened, rows, options, message):
    with pytest.raises(InputError, match=message):
        opened(rows, **options)
