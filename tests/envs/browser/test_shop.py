"""The embedded shop and its tasks."""

import asyncio
import json
from collections import Counter
from contextlib import closing

import pytest

from tests.envs.browser.sites import TOOLS, call
from tests.envs.playing import played
from tests.envs.promises import taught
from upturn.envs import build_environment
from upturn.envs.browser.shop_tasks import PHRASINGS
from upturn.envs.contract import check_contract, passes_by_doing_nothing


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    with closing(build_environment({"name": "browser", "count": 700, "tools": TOOLS})) as environment:
        tasks = environment.tasks(assets := tmp_path_factory.mktemp("assets")).tasks
        yield environment.world(assets), tasks, {task.tags[0]: task for task in tasks}


def test_it_keeps_the_contract(embedded):
    world, _, kinds = embedded
    asyncio.run(check_contract(world, [kinds["settle"]]))
    assert not asyncio.run(passes_by_doing_nothing(world, kinds["route"]))


def test_the_teacher_solves_every_kind_in_few_words_and_no_port_shows(embedded):
    world, _, kinds = embedded

    async def lessons():
        return await asyncio.gather(*(taught(world, task) for task in kinds.values()))

    assert kinds.keys() == PHRASINGS.keys()
    for attempt, won in asyncio.run(lessons()):
        texts = [attempt.opening[-1]["content"], *(seen.text for _, seen in attempt.history)]
        assert won and 2 <= len(attempt.history) <= 4 and max(map(len, texts)) < 200
        assert not any(letter.isdigit() for letter in "".join(texts) + json.dumps(attempt.task.input))


def test_no_one_script_solves_many_tasks(embedded):
    references = [task.reference for task in embedded[1]]
    scripts = Counter(json.dumps([own.get("answer"), [a["text"] for a in own["actions"]]]) for own in references)
    assert max(scripts.values()) < 0.03 * len(references)


def test_typed_text_stays_text_and_a_wrong_change_is_not_undone(embedded):
    world, _, kinds = embedded
    right = [f"{own['tool']} {own['text']}" for own in kinds["send"].reference["actions"]]
    words = ["goto /changes", "back", right[0], "type City: <a href=/>x</a>", "press Enter", "click Orders", *right]
    attempt, verdict = played(world, kinds["send"], *((own.name, own.arguments) for own in map(call, words)))
    texts = [seen.text for _, seen in attempt.history]
    assert texts[0] == "Not found" and texts[4] == "sent to <A Href=/>X</A> link [Orders]"
    assert [seen.signals["new_page"] for _, seen in attempt.history[:6]] == [1, 0, 1, 0, 0, 0]
    assert texts[-1].startswith("sent to") and not verdict.success


def test_on_screenshots_the_teacher_aims_at_pixels_and_sees_the_same_again(tmp_path):
    with closing(build_environment({"name": "browser", "count": 7, "view": "screenshot", "image_side": 160})) as own:
        task = next(task for task in own.tasks(tmp_path).tasks if "send" in task.tags)
        (first, won), (second, _) = (asyncio.run(taught(own.world(tmp_path), task)) for _ in range(2))
        blind, _ = played(own.world(tmp_path), task, ("click", {"name": task.reference["actions"][0]["text"]}))
    images = [*first.opening[-1]["images"], *(image for _, seen in first.history for image in seen.images)]
    assert won and (first.opening, first.history) == (second.opening, second.history)
    assert len(set(images)) == 4 and {image.size for image in images} == {(160, 160)}
    assert first.opening[-1]["content"] == task.question and not any(seen.text for _, seen in first.history)
    assert first.calls[1].arguments["entry"].startswith("700,650: ")
    assert blind.history[0][1].text == "Error: write x,y"
