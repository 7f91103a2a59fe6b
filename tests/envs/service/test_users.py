import asyncio

import pytest

from tests.envs.service.talking import Service, model
from upturn.envs.attempt import Attempt
from upturn.envs.service.goals import Fact, Goal, mentions
from upturn.envs.service.users import STOP, ScriptedUser
from upturn.tools import speech

FACTS = [Fact(topic=cue, question="?", cues=(cue,), answer=f"My {cue}.") for cue in ("name", "city")]


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("What is your NAME?", "My name."),
        ("Please tell me the city and your name.", "My city."),
        ("I changed the city. Is there anything else?", "Thanks, bye."),
        ("Shall I go ahead?", "Yes."),
        ("What is your shoe size?", "I don't know."),
        ("How can I help?", "Help."),
        ("Let me check.", "Okay."),
        ("name city", "Thanks, bye."),
    ],
)
def test_the_script_tells_one_fact_and_only_when_asked(text, answer):
    reply = asyncio.run(ScriptedUser("Help.", Goal(facts=FACTS)).reply(text))
    assert (reply.text, reply.leaves) == (answer, answer == "Thanks, bye.")


@pytest.mark.parametrize(
    ("text", "phrase", "found"),
    [
        ("It is $1,180.10!", "1180.1", True),
        ("64 gb", "64GB", True),
        ("100 or 10.5", "10", False),
        ("will", "IL", False),
        ("It is 5.", "-5", False),
        ("It is \u2212$5.", "-5", True),
        ("A difference of -$16.63", "16.63", True),
        ("2024 - 01 - 05", "2024-01-05", True),
    ],
)
def test_statements_are_whole_words_and_numbers(text, phrase, found):
    assert mentions(text, phrase) is found


def test_asking_twice_earns_once_and_an_earlier_finish_earns_more(tmp_path):
    service = Service(tmp_path, count=60)
    steps = (task := service.tagged("drop", "asks")).reference["actions"]
    _, brisk = service.play(task, "Your name?", *steps, "Done.")
    seen, slow = service.play(task, "Your name?", "Your name?", *steps, "Done.")
    assert [one.signals.get("user_reward") for one in seen] == [1, 0, None, None, 1]
    assert [verdict.signals["user_return"] for verdict in (brisk, slow)] == pytest.approx([1 + 0.8**3, 1 + 0.8**4])


def test_a_model_plays_the_user_and_sees_neither_the_tools_nor_the_reference(tmp_path):
    heard = []

    def reply(messages):
        heard.append(messages)
        return f"Call me {name}." if "?" in messages[-1]["content"] else f"Bye. {STOP}"

    with model(reply) as models:
        service = Service(tmp_path, models, count=60, user="m")
        find, write = (task := service.tagged("drop", "asks")).reference["actions"]
        name = find[1]["name"]
        seen, verdict = service.play(task, "And you are?", find, write, "Done.")

        async def forked():
            async with Attempt(service.world, task) as trunk, await trunk.fork() as branch:
                await branch.call(speech("In the branch?"))
                await trunk.call(speech("In the trunk?"))

        asyncio.run(forked())
    assert verdict.success and seen[0].signals["user_reward"] == 1 and (seen[-1].text, seen[-1].done) == ("Bye.", True)
    assert name in heard[0][0]["content"] and name not in str(service.opening)
    assert write[1]["number"] not in str(heard) and "branch" not in str(heard[-1])
