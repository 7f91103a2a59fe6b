import asyncio
import json
from dataclasses import replace

import pytest

from tests.envs.playing import assert_trains, played, said
from tests.envs.promises import assert_keeps_promises, taught
from tests.servers import chat_reply, serving
from tests.test_docs import example
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.mcp.reference import Reference, occurs_in
from upturn.errors import InputError
from upturn.evaluation.grading import grade
from upturn.settings import Settings
from upturn.synthesis import make_tasks
from upturn.tools import Observation, ToolCall

DESK = {"desk": {"factory": "upturn.envs.mcp.desk_server:make_server"}}


def discard(item):
    return "discard", {"item": item}


def stock_checker(outcome):
    stock = json.loads((outcome.folder / "stock.json").read_text())
    gone = outcome.row["item"] not in stock and outcome.row["item"] not in outcome.call("inventory")
    return (gone + (outcome.answer == "Gone.")) / 2


def test_the_embedded_tasks_keep_the_promises(opened, tmp_path):
    tasks, world = opened(count=200)
    assert len({task.family for task in tasks}) == 200
    assert_keeps_promises(world.environment, tasks, tmp_path / "assets", constants=1)


def test_a_tiny_model_is_trained_against_a_server_on_stdio(pantry, model_folder, tmp_path):
    assert_trains(pantry, model_folder("llama"), tmp_path, lambda tasks: [t for t in tasks if "change" in t.tags][:2])


@pytest.mark.parametrize("config", ["stdio.json", "http.json"])
def test_each_episode_has_a_server_and_files_of_its_own(opened, pantry, config):
    tasks, world = opened(**pantry | {"servers": pantry["servers"].replace("stdio.json", config)})

    async def play():
        async with Attempt(world, tasks[1]) as tidy, Attempt(world, tasks[1]) as rash:
            await rash.replay(ToolCall(*discard(item)) for item in ("rice", "tea"))
            return [await tidy.call(ToolCall(*discard("rice"))), await tidy.succeeded(), await rash.succeeded()]

    assert asyncio.run(play()) == [Observation("gone"), True, False]


def test_harm_to_what_was_right_costs_and_tools_for_checking_are_out_of_reach(opened):
    tasks, world = opened(count=5)
    task = next(task for task in tasks if task.tags == ("close",))
    number = task.reference["calls"][-1]["arguments"]["number"]
    other = next(n for n in json.loads(task.input["setup"][0]["arguments"]["data"])[0] if n != number)
    verdict = played(world, task, ("close", {"number": number}), ("close", {"number": other}))[1]
    assert (verdict.success, verdict.signals["partial"]) == (False, 0)
    texts = said(world, task, ("dump", {}), ("close", {"number": 5}), ("close", {"number": "5"}))
    assert [text[:22] for text in texts[:2]] == ["Error: there is no too", "Error: close, argument"]
    assert texts[2].startswith("Error") and "no such ticket" in texts[2]


def test_written_answers_are_graded(opened, tmp_path):
    tasks, world = opened(count=2)
    answers = [(tasks[0], f"**{tasks[0].reference['answer'][0].upper()}**."), (tasks[1], "nobody")]
    assert grade(world.environment, tmp_path / "assets", answers) == {"correct": 1, "graded": 2, "skipped": 0}


@pytest.mark.parametrize(
    ("wanted", "given", "right"),
    [
        ("1200", "1,200.0", True),
        ("007", "7", False),
        ('{"a": 1, "b": 2}', '{"b":2,"a":1}', True),
        ("4", "4 or 5", False),
    ],
)
def test_an_answer_is_right_whatever_its_spelling(wanted, given, right):
    assert Reference(answer=[wanted]).accepts(given) is right
    assert not occurs_in("4", "42 or 4.5")


def test_a_checker_sees_the_row_the_files_and_the_tools(opened, pantry):
    options = {"source": [{"question": "No tea.", "item": "tea"}], "tools": ["disc*"]}
    (task,), world = opened(**pantry | options, checker="tests.envs.mcp.test_environment:stock_checker")
    verdicts = [played(world, task, discard("tea"), words)[1] for words in ("Gone.", "Eh.")]
    assert [(verdict.success, verdict.signals["partial"]) for verdict in verdicts] == [(True, 1), (False, 0.5)]


def test_the_manuals_checker(opened, pantry, tmp_path, monkeypatch):
    (tmp_path / "gone.py").write_text(example("mcp.md", "def check"))
    monkeypatch.syspath_prepend(tmp_path)
    (task,), world = opened(**pantry | {"source": [{"question": "No tea.", "item": "tea"}]}, checker="gone:check")
    assert [played(world, task, *calls, "Done.")[1].success for calls in ([discard("tea")], [])] == [True, False]


def test_tools_of_the_same_name_are_told_apart_and_a_task_chooses_its_servers(opened):
    rows = [{"question": "Who?", "answer": "Ann", "mcp_servers": [{"name": "b"}]}]
    (task,), world = opened(servers={"a": DESK["desk"], "b": DESK["desk"]}, source=rows, tools=["*find"])
    assert [tool.name for tool in played(world, task)[0].instance.tools] == ["b__find"]
    assert len(played(world, replace(task, input={}))[0].instance.tools) == 2


def test_a_spreadsheet_gives_the_same_tasks_as_json(opened, tmp_path):
    call = {"type": "function", "function": {"name": "who", "arguments": '{"name": "Ann"}'}}
    tasks, _ = opened(servers=DESK, source=[{"question": "Team?", "answer": 7, "tool_calls": [call], "tags": ["a"]}])
    cell = "\"[{'tool': 'who', 'arguments': {'name': 'Ann'}}]\""
    (tmp_path / "t.csv").write_text(f"My tasks\r\n\r\nPrompt;Expected;Solution;Tag\r\nTeam?;7;{cell};a\r\n", "utf-16")
    assert [task.id for task in opened(servers=DESK, source=str(tmp_path / "t.csv"))[0]] == [tasks[0].id]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"state": [{"tool": "dunp", "contains": "x"}]}, "state: there is no tool dunp; did you mean dump"),
        ({"state": [{"tool": "dump"}]}, "state.0: it needs equals, contains or lacks"),
        ({"calls": [{"tool": "who"}]}, "calls: who: 'name' is a required property"),
        ({"calls": [{"function": "whom"}]}, "calls: there is no tool whom"),
        ({"setup": "load it"}, "setup should be JSON"),
        ({"servers": "dusk"}, "there is no server dusk"),
    ],
)
def test_a_bad_task_is_refused_with_its_line(opened, row, message):
    with pytest.raises(InputError, match=rf"tasks\.jsonl, line 2: .*{message}"):
        opened(servers=DESK, source=[{"question": "A?", "answer": "a"}, {"question": "B?", "answer": "b"} | row])


def test_a_model_makes_tasks_from_the_tool_list_and_only_verified_ones_are_kept(pantry, tmp_path):
    def proposal(question, tool, item, say):
        return json.dumps({"question": question, "steps": [{"tool": tool, "arguments": {"item": item}}, {"say": say}]})

    replies = iter(
        [
            proposal("Where is the tea?", "where", "tea", "drawer"),
            proposal("Bin the jam.", "discard", "jam", "Done."),
            proposal("Where is the salt?", "where", "salt", "garden"),
            proposal("Bin the gold.", "discard", "gold", "Done."),
        ]
    )
    environment, asked = build_environment(pantry | {"source": None}), []
    with serving(lambda path, body, headers: asked.append(body) or chat_reply(next(replies))) as url:
        models = {"big": {"use": "endpoint", "url": url, "model": "m", "concurrency": 1}}
        steps = [{"use": "propose", "model": "big", "count": 4, "repairs": 0}]
        found = make_tasks(Settings.read({"models": models, "synthesis": {"steps": steps}}), environment, tmp_path)
    assert found.dropped == {"proposal has no outcome that rests on its steps": 1, "proposal has a step that fails": 1}
    assert "Throw an item away." in str(asked[0])
    lookup, change = found.tasks
    assert lookup.reference["answer"] == ["drawer"] and "answer" not in change.reference
    world = environment.world(tmp_path)
    assert (
        asyncio.run(taught(world, change))[1] and not played(world, change, discard("jam"), discard("tea"))[1].success
    )
    environment.close()
