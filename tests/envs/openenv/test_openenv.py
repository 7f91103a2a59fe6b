"""Against servers written with OpenEnv's SDK. UPTURN_TEST_OPENENV may name a Python that has another release of it."""

import asyncio
import os
import socket
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx
import pytest

from tests.envs.playing import assert_trains, played, said
from tests.envs.promises import assert_keeps_promises, taught
from tests.rollout.forking import assert_forks_equal_replays
from tests.servers import serving
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.contract import check_contract
from upturn.envs.openenv.client import ServerFailure
from upturn.errors import InputError
from upturn.processes import HOST, child, free_port
from upturn.tools import ToolCall

pytestmark = pytest.mark.xdist_group("openenv")
SCRIPT = "examples.openenv.courier:deliver"


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    port, log = free_port(), tmp_path_factory.mktemp("openenv") / "log"
    command = [os.environ.get("UPTURN_TEST_OPENENV", sys.executable), str(Path(__file__).with_name("server.py"))]
    with log.open("wb") as file, child([*command, str(port)], os.environ, file, grace=0) as server:
        while True:
            assert server.poll() is None, log.read_text()
            with suppress(OSError), socket.create_connection((HOST, port)):
                break
            time.sleep(0.1)
        yield f"http://{HOST}:{port}"


@pytest.fixture
def opened(url, tmp_path):
    def make(name, table=None, **options):
        if table:
            (source := tmp_path / "tasks.csv").write_text(table)
            options["source"] = str(source)
        environment = build_environment({"name": "openenv", "url": f"{url}/{name}", "count": 40} | options)
        return environment.tasks(tmp_path).tasks, environment.world(tmp_path)

    return make


def up(steps):
    return "step", {"way": "up", "steps": steps}


def test_a_fork_equals_a_replay(opened, tokenizer, tmp_path):
    tasks, world = opened("mailroom", script=SCRIPT)
    assert_forks_equal_replays(tokenizer, world.environment, tmp_path, tasks[:1])


def test_the_example_keeps_the_promises(opened, tmp_path):
    tasks, world = opened("mailroom", script=SCRIPT, count=200)
    assert len(tasks) == 200 and tasks[0].question.startswith("Take the ")
    assert len({(task.question, task.split) for task in tasks}) == len({task.question for task in tasks}) < 200
    assert_keeps_promises(world.environment, tasks, tmp_path, count=40, constants=1)


def test_a_tiny_model_is_trained_against_it(url, model_folder, tmp_path):
    env = {"name": "openenv", "url": f"{url}/mailroom", "script": SCRIPT, "count": 40}
    assert_trains(env, model_folder("llama"), tmp_path)


def test_a_server_with_one_session_serves_episodes_side_by_side(opened):
    tasks, world = opened("single", script=SCRIPT)

    async def play():
        await check_contract(world, tasks[:1])
        return await asyncio.gather(*(taught(world, task) for task in tasks[:6]))

    assert [won for _, won in asyncio.run(play())] == [True] * 6


def test_an_episode_whose_connection_is_cut_goes_on_where_it_was(opened):
    tasks, world = opened("stairs")

    async def play():
        async with Attempt(world, tasks[0]) as attempt:
            await attempt.call(ToolCall(*up(1)))
            attempt.instance.course._session._socket.transport.abort()
            return await attempt.call(ToolCall(*up(1)))

    assert asyncio.run(play()).text == "floor: 2\ngoal: 3"


def test_a_replay_that_goes_another_way_is_a_failure_of_the_server(opened):
    tasks, world = opened("unseeded")

    async def play():
        async with Attempt(world, tasks[0]) as first, Attempt(world, tasks[0]):
            assert first.opening[0]["content"].count("Take") == 1
            await first.call(ToolCall("step", {"command": "find Ann"}))

    with pytest.raises(ServerFailure, match="heed its seed"):
        asyncio.run(play())


def test_tasks_that_all_open_alike_are_split_by_their_seeds(opened):
    tasks, _ = opened("stairs")
    assert {task.question for task in tasks} == {"floor: 0\ngoal: 3"}
    assert {task.split for task in tasks} == {"train", "validation", "test"}


def test_an_action_with_several_fields_is_one_tool_and_faults_are_told_to_the_policy(opened):
    tasks, world = opened("stairs", instruction="Climb.", show=["floor"])
    attempt, _ = played(world, tasks[0], ("step", {"way": "left"}), up(13), ("step", {"way": "down"}), up(2), up(1))
    assert attempt.opening == [{"role": "system", "content": "Climb."}, {"role": "user", "content": "0"}]
    assert attempt.instance.tools[0].description == "Act. way: up or down. steps: How far."
    seen = [seen for _, seen in attempt.history]
    assert [list(each.signals) for each in seen] == [["malformed"], ["malformed"], ["tool_error"], [], []]
    assert [each.text for each in seen[2:]] == ["Error: there is no cellar", "2", "3"] and attempt.done


@pytest.mark.parametrize(("reward", "partial"), [("sum", 1.0), ("last", 0.75)])
def test_the_rewards_decide_and_metadata_is_not_shown(opened, reward, partial):
    tasks, world = opened("stairs", reward=reward, success_at=0.4)
    attempt, verdict = played(world, tasks[0], up(1), up(2))
    assert (verdict.success, verdict.signals["partial"]) == (partial == 1, pytest.approx(partial))
    assert "hidden" not in str(attempt.history)


def test_a_tables_columns_reach_reset_as_numbers(opened):
    tasks, world = opened("stairs", "Question;Goal\nGo up.;7\nGo on.;\n")
    assert [task.question for task in tasks] == ["Go up.\nfloor: 0\ngoal: 7", "Go on.\nfloor: 0\ngoal: 3"]
    assert played(world, tasks[0], up(7))[0].done


def test_a_server_of_mcp_tools_offers_each_and_words_end_the_episode(opened):
    (task,), world = opened("counter", "question,target\nMake five.,5\n", reward="last")
    calls = [("add", {"amount": amount}) for amount in (2, -1, 3)]
    attempt, verdict = played(world, task, *calls, "Done.")
    texts = [seen.text for _, seen in attempt.history]
    assert (texts[0], texts[2]) == ("total 2", "total 5") and "only upwards" in texts[1]
    assert verdict.success and attempt.done and attempt.opening == [{"role": "user", "content": "Make five."}]
    assert said(world, task, ("add", {"amount": 1})) == ["total 1"]


def test_a_servers_own_splits_are_kept(opened, url):
    if httpx.get(f"{url}/published/list_environments", trust_env=False).status_code == 404:
        pytest.skip("this release of OpenEnv has no Task API")
    tasks, _ = opened("published")
    assert {task.question for task in tasks if task.split == "test"} == {f"Task {n} of test." for n in range(7)}
    assert len(tasks) == 47 and {task.split for task in tasks} == {"train", "validation", "test"}


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("stairs", {"url": None}, "env.url must be the address"),
        ("nowhere", {}, "has no /schema"),
        ("stairs", {"show": ["flor"]}, "no field flor; did you mean floor"),
        ("stairs", {"options": {"goal": "top"}}, "the server's reset failed: can only concatenate"),
        ("stairs", {"key_env": "UNSET_FOR_THIS_TEST"}, "does not hold a key"),
        ("stairs", {"script": "examples.openenv.courier:none"}, "env.script .* cannot be imported"),
    ],
)
def test_bad_settings_are_named(opened, name, options, message):
    with pytest.raises(InputError, match=message):
        opened(name, **options)


def test_the_key_is_sent_and_is_in_no_message(monkeypatch):
    monkeypatch.setenv("SPACE_KEY", "k-123456")
    heard = []
    with serving(lambda path, body, headers: heard.append(headers["Authorization"]) or (401, {}, {})) as address:
        environment = build_environment({"name": "openenv", "url": address, "key_env": "SPACE_KEY"})
        with pytest.raises(InputError, match="HTTP status 401") as refusal:
            environment.check()
    assert heard == ["Bearer k-123456"] and "k-123456" not in f"{refusal.value} {environment!r}"
