import asyncio
from copy import copy
from pathlib import Path

import pytest

from tests.doubles import TASK, Notebook, Notes, play
from tests.envs.promises import measure
from tests.servers import chat_reply, serving
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.errors import InputError
from upturn.recipes import environment_of
from upturn.records import Stop, Task
from upturn.settings import Settings
from upturn.tools import BadCall, ToolCall, tool

FINISH = ToolCall("finish", {})
STORY = Task("notes", "train", "Ann has pens. She buys 12 more. Write x.", {}, "x", family="x")


def write(text):
    return ToolCall("write", {"text": text})


def course(wrapper, calls, task=TASK, models=None):
    """The opening's last message, what each call gave, and the verdict."""

    async def played():
        async with Attempt(Notes.read({"wrappers": [wrapper]}, "env", models).world(Path()), task) as attempt:
            await attempt.replay(calls)
            return (
                attempt.opening[-1]["content"],
                [s.text for _, s in attempt.history],
                await attempt.instance.verdict(),
            )

    return asyncio.run(played())


def test_a_wrong_answer_is_taken_back_and_what_came_before_it_stays():
    _, seen, verdict = course("retry", [write("a"), FINISH, FINISH, write("x"), FINISH])
    assert seen == ["a", "Incorrect. Try again.", "Incorrect. Try again.", "a x", ""]
    assert verdict.success and verdict.signals == {"attempts": 3, "discounted": 0.25, "repeats": pytest.approx(2 / 3)}


def test_a_first_attempt_is_taken_back_with_no_word_on_how_it_went():
    right, wrong = (course("second_attempt", [write(first), FINISH, write("x"), FINISH]) for first in "xa")
    assert right[1][1] == wrong[1][1] and right[2].success and wrong[2].success
    assert (right[2].signals, wrong[2].signals) == ({"first_right": 1}, {"first_right": 0})


def test_attempts_run_out_and_a_restart_forgets():
    _, seen, verdict = course(
        {"use": "retry", "attempts": 2, "restart": True}, [write("a"), FINISH, write("b"), FINISH, write("x")]
    )
    assert seen == ["a", "Incorrect. Try again.", "b", ""]
    assert not verdict.success and verdict.signals["discounted"] == 0


def test_feedback_comes_from_a_model_that_is_not_shown_the_reference():
    asked = []
    with serving(lambda path, body, headers: asked.append(body) or chat_reply("Read it again.")) as url:
        models = {"big": {"use": "endpoint", "url": url, "model": "m"}}
        _, seen, _ = course({"use": "feedback", "model": "big"}, [FINISH], models=models)
    assert seen == ["Incorrect. Try again. Read it again."] and "reference" not in asked[0]["messages"][1]["content"]


def test_a_missing_premise_is_given_when_asked_for():
    wrapper, clarify = {"use": "premise", "share": 1.0}, ToolCall("clarify", {})
    question, seen, verdict = course(wrapper, [write("x"), clarify, FINISH], STORY)
    assert (question, seen[1]) == ("Ann has pens. Write x.", "She buys 12 more.")
    assert verdict.signals == {"incomplete": 1, "detected": 0.5, "invented": 0, "needless": 0}
    assert course(wrapper, [FINISH], STORY)[2].signals["invented"] == 1
    assert (
        course(wrapper, [clarify])[1:][0] == ["Nothing is missing."]
        and course(wrapper, [clarify])[2].signals["needless"]
    )
    short = Task("notes", "train", "Write 1.5 notes.", {}, "x", family="x")
    assert course(wrapper, [clarify], short)[:2] == ("Write some number notes.", ["It is 1.5."])


def test_a_task_is_revealed_on_request_or_after_an_early_answer():
    calls = [write("x"), FINISH, ToolCall("more", {}), ToolCall("more", {}), FINISH]
    question, seen, verdict = course({"use": "reveal", "pieces": 3}, calls, STORY)
    assert [question, *seen[1:4]] == ["Ann has pens. ...", "She buys 12 more. ...", "Write x.", "That is all."]
    assert verdict.success and verdict.signals["premature"] == 1


def test_a_failed_call_has_no_effect_and_faults_come_at_their_rate():
    _, seen, verdict = course({"use": "unreliable", "rate": 0.3}, [write("a")] * 300)
    worked = [text for text in seen if not text.startswith("Error")]
    assert len(worked[-1].split()) == len(worked) == 300 - verdict.signals["faults"]
    assert 65 < verdict.signals["faults"] < 115


def test_a_turns_fault_can_be_rewarded():
    assert "fault" in build_environment({"name": "game", "wrappers": ["unreliable"]}).known_turn_signals()


def test_budgets_end_the_episode_and_are_announced(tokenizer):
    replies = ["<write>a</write>"] * 4
    by_turns = play(tokenizer, replies, environment=Notes(wrappers=[{"use": "budget", "turns": 2}]))
    assert (by_turns.stop, len(by_turns.turns)) == (Stop.TURN_LIMIT, 2)
    assert "You have 2 turns." in by_turns.opening[0]["content"]
    tokens = by_turns.sampled_tokens + 3
    by_tokens = play(tokenizer, replies, environment=Notes(wrappers=[{"use": "budget", "tokens": tokens}]))
    assert (by_tokens.stop, by_tokens.sampled_tokens) == (Stop.TOKEN_LIMIT, tokens)


def test_an_instruction_replaces_the_system_prompt_but_not_the_tools(tokenizer):
    environment = Notes(wrappers=[{"use": "instruction", "text": "Be brief.", "replace": True}])
    assert play(tokenizer, ["hm"], environment=environment).opening[0]["content"].startswith("Be brief.\n<write>")


def test_all_of_them_at_once_keep_the_contract_and_the_teacher(tmp_path):
    wrappers = ["premise", "reveal", "retry", "unreliable", {"use": "budget", "turns": 20}]
    environment = build_environment({"name": "sql", "databases": 6, "queries": 60, "wrappers": wrappers})
    figures = measure(environment, environment.tasks(tmp_path).tasks, tmp_path, count=12, constants=1)
    assert (figures["teacher"], figures["idle"]) == (1, 0)


def test_a_recipe_brings_its_wrappers_unless_the_params_have_them():
    def attempts(**env):
        return [
            w.attempts
            for w in environment_of(Settings.read({"env": {"name": "sql", **env}, "rl": {"recipe": "ufo"}})).wrappers
        ]

    assert (attempts(), attempts(wrappers=[{"use": "retry", "attempts": 2}])) == ([5], [2])


@pytest.mark.parametrize(
    ("wrapper", "message"),
    [
        ("retyr", "env.wrappers.0: use is 'retyr', which is unknown; did you mean retry"),
        ({"use": "retry", "attempt": 2}, "env.wrappers.0: attempt is not a setting; did you mean attempts"),
        ("budget", "env.wrappers.0: set turns, tokens or both"),
    ],
)
def test_a_bad_wrapper_is_refused(wrapper, message):
    with pytest.raises(InputError, match=message):
        build_environment({"name": "sql", "wrappers": [wrapper]})


class Picky(Notebook):
    """It refuses a call that fits its schema, and counts the calls that it is given."""

    given = 0

    @tool
    async def write(self, text: str):
        type(self).given += 1
        if not text:
            raise BadCall("write something")
        return await super().write(text)


class Copied(Picky):
    async def snapshot(self):
        other = copy(self)
        other.notes = [*self.notes]
        return other


def notes_around_a_wrong_answer(kind, wrappers, calls):
    class Own(Notes):
        def start(self, task, assets):
            return kind(task, 0)

    async def played():
        async with Attempt(Own(wrappers=wrappers).world(Path()), TASK) as attempt:
            await attempt.replay(calls)
            before = [*innermost(attempt.instance).notes]
            while (await attempt.call(FINISH)).signals.get("fault"):
                pass
            return before, innermost(attempt.instance).notes

    def innermost(instance):
        return innermost(instance.inner) if hasattr(instance, "inner") else instance

    kind.given = 0
    return asyncio.run(played())


def test_a_refused_call_does_not_shift_the_faults_when_an_answer_is_taken_back():
    calls = [write(text.strip()) for text in "a b c d e f g h"]
    before, after = notes_around_a_wrong_answer(Picky, [{"use": "unreliable", "rate": 0.4}, "retry"], calls)
    assert before == after and 0 < len(after) < 8


def test_an_instance_that_can_be_copied_does_no_work_twice_when_an_answer_is_taken_back():
    assert notes_around_a_wrong_answer(Copied, ["retry"], [write("a"), write("b")]) == (["a", "b"], ["a", "b"])
    assert Copied.given == 2


def test_a_whole_line_such_as_an_example_or_a_board_is_no_premise():
    task = Task("notes", "train", "Write x for\n12", {}, "x", family="x")
    assert course({"use": "premise", "share": 1.0}, [], task)[0] == task.question


def test_a_misspelt_unreliable_tool_is_pointed_out(caplog):
    course({"use": "unreliable", "tools": ["wirte"]}, [])
    assert "wirte" in caplog.text
