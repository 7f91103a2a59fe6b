"""A user's table of tasks, and the verdicts on their site."""

import asyncio
import json
from random import Random

import pytest

from tests.envs.browser.sites import call, site
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.browser.reference import Check
from upturn.errors import InputError

ORIGINS = {"origins": ["http://site.test"]}
ROW = {
    "question": "Add tea. What does it cost?",
    "start": "/shop",
    "setup": {"cart": ["jam"]},
    "answer": "1,200",
    "checks": [
        {"page": "url", "equals": "/add"},
        {"page": "text", "contains": "Added", "lacks": "Sorry"},
        {"element": "#count", "equals": 2},
        {"route": "/api", "key": "cart.1", "equals": "tea"},
        {"route": "/api", "key": "cart", "contains": "jam"},
    ],
    "actions": [{"click": "Add"}],
}


def tasks_of(folder, rows, **options):
    (path := folder / "tasks.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return build_environment({"name": "browser", "source": str(path), **options}).tasks(folder)


def test_the_page_the_server_and_the_answer_decide_and_each_episode_has_its_own_state(tmp_path):
    carts = {}

    def cart(headers):
        return carts[headers["Cookie"].removeprefix("upturn_episode=")]

    pages = {
        "/reset": lambda body, headers: carts.update({headers["X-Upturn-Episode"]: body["cart"]}) or {},
        "/shop": "<a href=/add>Add</a><script>document.write(localStorage.seen); localStorage.seen = 1</script>",
        "/add": lambda _, headers: cart(headers).append("tea") or f"Added <b id=count>{len(cart(headers))}</b>",
        "/api": lambda _, headers: {"cart": cart(headers)},
    }
    (task,) = tasks_of(tmp_path, [ROW], **ORIGINS, reset="/reset").tasks

    async def play(world):
        async with Attempt(world, task) as taught, Attempt(world, task) as other:
            await taught.follow(world.teacher(task, Random(0)))
            assert "undefined" in other.opening[-1]["content"]
            verdicts = [await taught.instance.verdict(), await other.instance.verdict()]
            await other.replay([call("click Add"), call("answer 12")])
            return [*verdicts, await other.instance.verdict()]

    with site(pages, reset="/reset") as world:
        verdicts = asyncio.run(play(world))
    assert [(own.success, own.signals["partial"]) for own in verdicts] == [(True, 1), (False, 0), (False, 0.8)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"start": "http://other.test/"}, "line 1: start: http://other.test/ is not at one of env.origins"),
        ({"checks": [{"route": "//other.test/", "equals": 1}]}, "checks: //other.test/ is not at one of env.origins"),
        ({"checks": [{"page": "url"}]}, "checks.0: it needs equals, contains or lacks"),
        ({"checks": [{"equals": 1}]}, "it needs one of page, element and route"),
        ({"checks": "done"}, "checks should be JSON such as"),
        ({"actions": [{"tap": "x"}]}, "each has one of click"),
        ({"actions": [{"goto": "/"}]}, "goto is not among env.tools"),
        ({"actions": [{"type": "x"}]}, "Field: text"),
        ({"setup": {"a": 1}}, "name that as env.reset"),
        ({"answer": None}, "no answer and nothing to check"),
    ],
)
def test_a_bad_row_is_named(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        tasks_of(tmp_path, [{"question": "Go.", "answer": "x"} | change], **ORIGINS)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"origins": ["localhost:8000"]}, "an origin such as"),
        ({"origins": ["http://*.site.test"]}, "an origin such as"),
        ({"origins": ["http://site.test/app"]}, "an origin such as"),
        (ORIGINS, "needs a table of tasks"),
        ({"source": "tasks.jsonl"}, "these tasks need their site"),
        (ORIGINS | {"reset": "http://other.test/"}, "reset should be a path on your site"),
        ({"chromium": "no-such-browser"}, "there is no such program"),
    ],
)
def test_bad_options_are_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        (environment := build_environment({"name": "browser", **options})).check()
        environment.tasks(tmp_path)


def test_what_is_not_there_lacks_nothing_and_numbers_count_by_value():
    on_page, in_json = Check(element="#cart", lacks="tea"), Check(route="/cart", key="items", lacks="tea")
    assert on_page.holds("jam") and in_json.holds('{"items": []}')
    assert not (on_page.holds(None) or in_json.holds("<html>Log in") or in_json.holds("null"))
    assert Check(route="/cart", key="total", equals=12).holds('{"total": 12.0}')
