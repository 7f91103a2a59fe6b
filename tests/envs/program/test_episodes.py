"""How a program's episode ends, and where its reward comes from."""

import json
import sys
import threading
from functools import partial
from pathlib import Path

import psutil
import pytest

from tests.doubles import ScriptedSampler
from tests.envs.program import programs
from tests.envs.program.hosting import PROGRAMS, played, runner_of, task_of
from tests.project.helpers import wait_for
from upturn.envs import build_environment
from upturn.errors import InputError
from upturn.processes import alive
from upturn.records import Stop
from upturn.rollout.demonstrations import Classroom

EXAMPLES = Path(__file__).parents[3] / "examples/agents"
CALL = "result = chat(url, 'Hi')['content']\n"
BY_ENV = (
    "import os, sys, json, httpx\n"
    "body = {'model': 'm', 'messages': [{'role': 'user', 'content': sys.stdin.read()}]}\n"
    "httpx.post(os.environ['ANTHROPIC_BASE_URL'] + '/v1/messages', json=body).raise_for_status()\n"
)


@pytest.fixture
def play(tokenizer):
    programs.SEEN.clear()
    return partial(played, tokenizer)


def python(code, *arguments):
    return {"command": [sys.executable, "-c", code, *arguments]}


def test_the_reward_comes_from_the_answer_the_output_a_checker_or_the_gateway(play):
    assert [play(CALL, reply).verdict.success for reply in (" Yes. ", "yes and no")] == [True, False]
    told = play(CALL + "result = {'reward': 0.5, 'signals': {'n': len(task['reference'])}}", env={"reward": "output"})
    assert (told.verdict.success, told.verdict.signals) == (False, {"reward": 0.5, "partial": 0.5, "n": 3})
    checked = play(
        CALL + "(folder / 'left').write_text('2'); SEEN.extend([folder, task])", env={"checker": f"{PROGRAMS}:checker"}
    )
    assert (checked.verdict.success, checked.verdict.signals) == (True, {"reward": 2, "partial": 1, "size": 3})
    assert not programs.SEEN[0].exists() and "reference" not in programs.SEEN[1]
    twice = play(CALL * 2 + "result = {'reward': 0, 'turn_signals': {'progress': [0, 1]}}", env={"reward": "output"})
    assert [turn.signals["progress"] for turn in twice.turns] == [0, 1]
    nulls = CALL + "result = {'reward': 1, 'success': None, 'signals': None, 'turn_signals': None}"
    assert play(nulls, env={"reward": "output"}).outcome == "success"
    later = CALL + "import threading; threading.Timer(0.3, post, [url, 'reward'], {'reward': -1}).start()"
    assert play(later, env={"reward": "gateway"}).verdict.signals == {"reward": -1, "partial": 0}


@pytest.mark.parametrize(
    ("code", "env", "error"),
    [
        (CALL + "1 / 0", {}, "raised ZeroDivisionError"),
        (CALL + "raise SystemExit(3)", {}, "raised SystemExit"),
        (CALL + "while True: time.sleep(0.01)", {"seconds": 1.5}, r"did not end in env.seconds (1.5)"),
        ("result = 'yes'", {}, "got no reply; does it use the base URL?"),
        (
            "with suppress(Exception): chat(url, 'Hi', top_p=0.5)",
            {},
            "top_p is 0.5, which is not supported; rl.agent.ignore",
        ),
        (CALL, {"reward": "output"}, "should be a number"),
        (CALL + "result = float('nan')", {"reward": "output"}, "should be a number"),
        (CALL + "result = {'reward': 0, 'turn_signals': {'a': []}}", {"reward": "output"}, "each of 1 replies"),
        (CALL + "result = {'reward': 0, 'turn_signals': [1]}", {"reward": "output"}, "turn_signals should be an"),
        (CALL + "result = {'reward': 0, 'success': 'false'}", {"reward": "output"}, "should be a bool"),
        (CALL, {"reward": "gateway", "reward_seconds": 0.1}, "no reward came"),
        (CALL, {"checker": f"{PROGRAMS}:checker"}, "FileNotFoundError"),
        (
            "x",
            python(BY_ENV + "raise KeyError('lost')"),
            "ended with status 1\n  File \"<string>\", line 4, in <module>\nKeyError: 'lost'",
        ),
        ("x", python(BY_ENV + "os.kill(os.getpid(), 9)"), "was killed"),
    ],
)
def test_a_crash_is_an_infrastructure_error_and_no_reward_of_0(play, code, env, error):
    episode = play(code, env=env)
    assert (episode.stop, episode.verdict) == (Stop.INFRASTRUCTURE_ERROR, None) and error in episode.error
    assert "/keys/" not in episode.error


def test_a_crash_that_the_model_caused_is_a_failure(play):
    named = play(CALL + "1 / 0", env={"failures": ["ZeroDivisionError"]})
    endless = play("while True: chat(url, 'Hi')", max_turns=3)
    long = play("try: chat(url, '~' * 5000)\nfinally: " + CALL)
    assert [(e.stop, e.outcome, len(e.turns)) for e in (named, endless, long)] == [
        (Stop.DONE, "failure", 1),
        (Stop.TURN_LIMIT, "failure", 3),
        (Stop.TOKEN_LIMIT, "failure", 1),
    ]
    recovered = play("with suppress(Exception): chat(url, '~' * 10**6)\n" + CALL)
    assert (recovered.stop, recovered.outcome) == (Stop.DONE, "success")


def test_a_command_is_given_the_task_as_text_and_leaves_no_process(play, tmp_path):
    question = f"$(touch {tmp_path}/run); `x` 'é\" {{base_url}}"
    code = BY_ENV + (
        "import subprocess\n"
        "task = json.load(open(os.environ['UPTURN_TASK']))\n"
        "assert task['question'] == sys.argv[1] and sys.argv[2] == os.environ['OPENAI_BASE_URL']\n"
        f"open({str(tmp_path / 'pid')!r}, 'w').write(str(subprocess.Popen(['sleep', '600']).pid))\n"
        "print('thinking', 'yes', sep='\\n')"
    )
    episode = play(question, env=python(code, "{question}", "{base_url}"))
    assert episode.outcome == "success" and episode.opening[0]["content"] == question + "\n"
    pid = int((tmp_path / "pid").read_text())
    assert not (tmp_path / "run").exists() and not (psutil.pid_exists(pid) and alive(psutil.Process(pid)))


def test_a_key_opens_one_episode_and_ends_with_it(tokenizer):
    programs.SEEN[:] = [threading.Event()]
    first = task_of(CALL + "SEEN.append(key); SEEN[0].set()")
    second = task_of(
        "SEEN[0].wait()\n"
        "bare = url.partition('/keys/')[0] + '/v1'\n"
        "def status(key): return post(bare, 'reward', headers={'x-api-key': key}, reward=1).json()['error']\n"
        "while not status(SEEN[1])['code']: time.sleep(0.01)\n"
        "SEEN.extend([status(SEEN[1])['code'], status('wrong')['code'], status(key)['message']])\n"
        "result = chat(bare, 'Hi', headers={'authorization': f'Bearer {key}'})['content']"
    )
    runner = runner_of(tokenizer, ScriptedSampler(tokenizer, lambda *_: "yes"), {"function": f"{PROGRAMS}:does"})
    groups = runner.collect([first, second], step=1, size=1, temperature=1.0)
    assert [(len(g.episodes[0].turns), g.episodes[0].outcome) for g in groups] == [(1, "success")] * 2
    assert programs.SEEN[2:4] == ["expired_api_key", "invalid_api_key"] and "env.reward" in programs.SEEN[4]


class Blocking(ScriptedSampler):
    """Like the local sampler, it holds the event loop: for the first reply, until a program says so."""

    async def sample(self, request):
        if not self.requests:
            programs.SEEN.append("begun")
            wait_for(lambda: "enough" in programs.SEEN, 60)
        return await super().sample(request)


def beside_a_blocking_sampler(tokenizer, *codes, **env):
    programs.SEEN.clear()
    runner = runner_of(tokenizer, Blocking(tokenizer, lambda *_: "yes"), {"function": f"{PROGRAMS}:does", **env})
    return [group.episodes[0] for group in runner.collect([*map(task_of, codes)], step=1, size=1, temperature=1.0)]


def test_a_reply_that_nobody_waited_for_is_not_trained_on(tokenizer):
    code = "with suppress(httpx.TimeoutException): chat(url, 'Hi', timeout=2)\nSEEN.append('enough')\n" + CALL
    (episode,) = beside_a_blocking_sampler(tokenizer, code)
    assert [(turn.given, turn.signals.get("unheard")) for turn in episode.turns] == [(True, 1), (False, None)]


def test_a_program_is_not_charged_for_the_samplers_work_on_others(tokenizer):
    slow = "while not SEEN: time.sleep(0.01)\ntime.sleep(3.5); SEEN.append('enough')\n" + CALL
    assert [e.outcome for e in beside_a_blocking_sampler(tokenizer, CALL, slow, seconds=3.0)] == ["success"] * 2


def test_a_calls_own_settings_count(play, tokenizer):
    episode = play(
        "result = chat(url, 'Hi', temperature=0.5, stop='X')['content']; chat(url, 'Hi', max_tokens=2)", "yesXno"
    )
    assert (episode.turns[0].temperature, tokenizer.decode(episode.turns[0].sampled_ids)) == (0.5, "yesX")
    assert episode.outcome == "success" and len(episode.turns[1].sampled_ids) == 2
    greedy = "result = chat(url, 'Hi', temperature=0)['content']"
    assert play(greedy).turns[0].temperature == 0 and "rl.agent.ignore" in play(greedy, training=True).error
    assert play(greedy, training=True, agent={"ignore": ["temperature"]}).turns[0].temperature == 1


@pytest.mark.parametrize("how", ["function", "command"])
@pytest.mark.parametrize("name", ["plain", "agents_sdk", "graph"])
def test_the_examples_play_their_demonstrations(name, how, tokenizer, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(EXAMPLES)
    import directory

    (source := tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, list(directory.tasks())[20:28])))
    program = f"{name}:answer" if how == "function" else [sys.executable, str(EXAMPLES / f"{name}.py")]
    runner = runner_of(tokenizer, None, {how: program, "source": str(source)})
    tasks = runner.environment.tasks(tmp_path).tasks
    room = Classroom(runner.environment, tmp_path, tasks, runner.renderer, runner.agent, runner.limits)
    (group,), dropped = room.demonstrate(1)
    *_, before, last = group.episodes[0].turns
    assert (
        not dropped
        and last.prompt_ids[: len(before.prompt_ids) + len(before.sampled_ids)]
        == before.prompt_ids + before.sampled_ids
    )
    assert before.observation[0]["content"] == last.message["content"] == group.task.reference
    assert "upturn" not in (EXAMPLES / f"{name}.py").read_text() + (EXAMPLES / "directory.py").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"command": "a", "function": "a:b"}, "keep one"),
        ({}, "no program"),
        ({"command": "A=1 sh agent.sh"}, "no shell"),
        ({"command": "sh -c 'run {question}'"}, "whole argument"),
        ({"command": "python 'a"}, "closing quotation"),
        ({"command": "no-such-program"}, "there is no program no-such-program"),
        ({"function": "json:dumps"}, "no parameter base_url"),
        ({"function": f"{PROGRAMS}:post"}, "needs route"),
        ({"command": "sh", "wrappers": [{"use": "retry"}]}, "a program has its own"),
        ({"command": "sh", "code": ["missing"]}, "no file or folder missing"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        build_environment({"name": "program", "source": "tasks.csv"} | options).check()


def test_only_the_name_of_a_module_after_m_is_followed(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("agent.py").touch()
    command = ["python", "-m", "agent", "-m", "Mend the tests, " * 30]
    assert build_environment({"name": "program", "source": "tasks.csv", "command": command}).modules()[1:] == ["agent"]


def test_tasks_need_an_answer_only_if_nothing_else_judges(tmp_path):
    (source := tmp_path / "tasks.csv").write_text("Prompt,city\nWhere?,Oslo\n")
    options = {"name": "program", "source": str(source), "command": "sh"}
    with pytest.raises(InputError, match=r"no answer.*env\.checker"):
        build_environment(options).tasks(tmp_path)
    (task,) = (environment := build_environment(options | {"reward": "output"})).tasks(tmp_path).tasks
    assert (task.question, task.input) == ("Where?", {"city": "Oslo"}) and task.reference is not None
    assert environment.presets()["cpu"]["sft.demonstrations"] == 0
    source.write_text('question,answer,replies\nWhere?,Oslo,"[5]"\n')
    with pytest.raises(InputError, match="line 2: replies should be a list"):
        build_environment(options).tasks(tmp_path)


def test_python_is_upturns_own_whatever_the_shell_would_find(play, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    options = {"command": ["python", "-c", BY_ENV + f"print('yes' if sys.prefix == {sys.prefix!r} else 'no')"]}
    build_environment({"name": "program", "source": "tasks.csv"} | options).check()
    (tmp_path / "python").symlink_to("/bin/false")
    assert play("x", env=options).outcome == "success"
