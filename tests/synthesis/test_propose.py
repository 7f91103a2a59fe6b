import json
from itertools import count

import pytest

from tests.servers import chat_reply, serving
from upturn.envs import Environment, Instance
from upturn.errors import InputError
from upturn.records import Task, Verdict
from upturn.settings import Settings
from upturn.synthesis import make_tasks, synthesis_steps
from upturn.tasks import TaskSet
from upturn.tools import Observation, ToolCall, tool

PRICES = {"tea": 3, "jam": 5, "rye": 7, "fig": 9, "air": 0}
TICKETS = count()


class Till(Instance):
    def __init__(self, task):
        self.task, self.seen, self.said = task, [], None

    async def opening(self):
        return [{"role": "user", "content": self.task.question}]

    @tool
    async def price(self, item: str):
        """Look a price up."""
        if item == "ticket":
            self.seen.append(100 + next(TICKETS))
        elif item == "bomb":
            raise OSError("it went off")
        elif item not in PRICES:
            return Observation("Error: no such item", signals={"tool_error": 1.0})
        else:
            self.seen.append(PRICES[item])
        return self.seen[-1]

    @tool
    async def say(self, number: int):
        """Answer with the last price, or else with a number."""
        self.said = self.seen[-1] if number < 0 else number
        return Observation("", done=True)

    async def verdict(self):
        return None if self.task.reference is None else Verdict(self.said == self.task.reference)

    async def as_reference(self):
        return self.said if self.said in self.seen else None


class Shop(Environment):
    stocked: bool = True

    def tasks(self, assets):
        rows = [("train", "tea"), ("test", "jam")] if self.stocked else []
        return TaskSet([Task("shop", split, f"What does {item} cost?", {}, PRICES[item], item) for split, item in rows])

    def start(self, task, assets):
        return Till(task)

    def teacher(self, task, assets, rng):
        yield ToolCall("say", {"number": task.reference})


def proposal(question, item, number=-1):
    steps = [{"tool": "price", "arguments": {"item": item}}, {"tool": "say", "arguments": {"number": number}}]
    return f"Here it is:\n```json\n{json.dumps({'question': question, 'steps': steps})}\n```"


def made(tmp_path, answer, steps, model=None, **options):
    with serving(lambda path, body, headers: answer(body)) as url:
        models = {"big": {"use": "endpoint", "url": url, "model": "m", "concurrency": 1}}
        values = {"models": models, "synthesis": {"steps": steps}} | ({"model": {"name": str(model)}} if model else {})
        return make_tasks(Settings.read(values), Shop(**options), tmp_path)


def test_every_filter_reports_what_it_dropped(tmp_path):
    replies = {
        proposal("How dear is rye?", "rye"): None,
        proposal("how dear is RYE", "rye"): "is a duplicate",
        proposal("What does the jam cost?", "jam"): "overlaps a held-out task",
        proposal("And gold?", "gold", 1): "has a step that fails",
        proposal("And a fig?", "fig", 4): "has no outcome that rests on its steps",
        proposal("And a ticket?", "ticket"): "fails when it is replayed",
        proposal("And air?", "air"): "is passed by doing nothing",
        proposal("And a bomb?", "bomb"): "breaks the environment",
        proposal("", "fig"): "is empty or too long",
        "I would rather not.": "is not the JSON asked for",
    }
    texts, asked = iter(replies), []
    step = {"use": "propose", "model": "big", "count": len(replies), "repairs": 0}
    found = made(tmp_path, lambda body: asked.append(body) or chat_reply(next(texts)), [step])
    assert found.dropped == {f"proposal {reason}": 1 for reason in replies.values() if reason}
    assert [(t.question, t.reference, t.split, t.tags) for t in found.tasks[2:]] == [
        ("How dear is rye?", 7, "train", ("model-made",))
    ]
    assert "What does tea cost?" in str(asked[0]) and "jam" not in str(asked)


def test_a_proposal_is_repaired_from_what_its_steps_gave(tmp_path):
    def answer(body):
        return chat_reply(proposal("A fig?", "fig" if "no such item" in body["messages"][-1]["content"] else "gold", 9))

    found = made(tmp_path, answer, [{"use": "propose", "model": "big", "count": 1}])
    assert (found.tasks[-1].reference, found.dropped) == (9, {})


def test_the_writer_revises_its_prompt_from_what_was_rejected(tmp_path):
    revisions, items = [], iter(["rye", "fig"])

    def answer(body):
        system, case = (message["content"] for message in body["messages"])
        if system.startswith("You improve"):
            revisions.append(json.loads(case))
            return chat_reply("Ask only for what is in stock.")
        item = next(items) if system.endswith("in stock.") else "gold"
        return chat_reply(proposal(f"{item}?", item))

    found = made(tmp_path, answer, [{"use": "propose", "model": "big", "count": 3, "repairs": 0, "revisions": 2}])
    assert [task.reference for task in found.tasks[2:]] == [7, 9] and sum(found.dropped.values()) == 1
    assert len(revisions) == 1 and "gold" in revisions[0]["rejected"][0]["proposal"]


def test_with_no_task_to_begin_with_the_proposals_fill_every_split(tmp_path):
    numbers = count()
    step = {"use": "propose", "model": "big", "count": 40, "similarity": 1.0}
    found = made(tmp_path, lambda _: chat_reply(proposal(f"Fig {next(numbers)}?", "fig")), [step], stocked=False)
    assert len(found.tasks) == 40 and {task.split for task in found.tasks} == {"train", "validation", "test"}


def test_tasks_are_kept_by_a_solvers_measured_success(tmp_path, model_folder):
    proposals, coin = iter([proposal("Rye?", "rye"), proposal("Fig?", "fig"), proposal("Tea, now?", "tea")]), count()

    def answer(body):
        if "tools" not in body:
            return chat_reply(next(proposals))
        guess = {"Rye?": 7, "Fig?": 1, "Tea, now?": 3 + next(coin) % 2}[body["messages"][0]["content"]]
        return chat_reply("", [("say", {"number": guess})])

    steps = [{"use": "propose", "model": "big", "count": 3}, {"use": "difficulty", "model": "big", "of": "proposals"}]
    found = made(tmp_path, answer, steps, model_folder("llama"))
    assert found.dropped == {"too easy": 1, "too hard": 1}
    assert [task.question for task in found.tasks] == ["What does tea cost?", "What does jam cost?", "Tea, now?"]


def test_no_model_is_asked_for_tasks_that_the_environment_cannot_check(tmp_path, monkeypatch):
    monkeypatch.delattr(Till, "as_reference")
    asked = []
    with pytest.raises(InputError, match="as_reference"):
        made(tmp_path, asked.append, [{"use": "propose", "model": "big", "count": 2}])
    assert not asked


def test_a_band_that_no_task_could_be_in_is_refused():
    with pytest.raises(InputError, match=r"synthesis\.steps\.0: no share of 1 tries"):
        synthesis_steps(Settings.read({"synthesis": {"steps": [{"use": "difficulty", "tries": 1}]}}))
