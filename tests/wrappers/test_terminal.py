import asyncio

from tests.envs.promises import taught
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.records import Task
from upturn.tools import ToolCall

QUESTION = 'What\'s "5" and {7}, in €? $(touch planted)'
SUM = Task("math", "train", QUESTION, {"match": "exact"}, "12", family="sum")


def course(folder, *commands, **options):
    async def played():
        environment = build_environment({"name": "math", "wrappers": [{"use": "terminal", **options}]})
        async with Attempt(environment.world(folder), SUM) as attempt:
            await attempt.replay([*(ToolCall("shell", {"command": own}) for own in commands)])
            await attempt.call(ToolCall("answer", {"text": "12"}))
            return attempt.opening, [seen.text for _, seen in attempt.history[:-1]], await attempt.instance.verdict()

    return asyncio.run(played())


def test_files_stay_beside_the_environments_own_tools(tmp_path):
    opening, seen, verdict = course(tmp_path, "echo 12 > sum", "cat sum", "cat; ls none")
    assert seen[:2] == ["(no output)", "12"] and "No such file" in seen[2] and seen[2].endswith("Exit status 2")
    assert verdict.success and verdict.signals["commands"] == 3 and QUESTION in opening[-1]["content"]


def test_a_filed_question_stays_text_and_outlasts_a_limit(tmp_path):
    commands = ["cat request.txt", "touch own; seq 9999", "cat request.txt; test -e own || test -e planted || echo !"]
    opening, seen, _ = course(tmp_path, *commands, filed=1.0, sandbox={"use": "bubblewrap", "output": 2000})
    assert "request.txt" in opening[-1]["content"] and "€" not in str(opening)
    assert seen[0] == QUESTION and "are lost" in seen[1] and seen[2] == f"{QUESTION}!"


def test_the_teacher_reads_the_file_and_then_works_the_screen(tmp_path):
    environment = build_environment({"name": "gui", "count": 12, "wrappers": [{"use": "terminal", "filed": 1.0}]})
    played, won = asyncio.run(taught(environment.world(tmp_path), environment.tasks(tmp_path).tasks[0]))
    assert won and played.calls[0].name == "shell" and "click" in {call.name for call in played.calls}
