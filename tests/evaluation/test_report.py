"""The page in a real Chromium."""

import os
import shutil
from dataclasses import replace

import pytest

from tests.doubles import TASK, episode_of, turn_of
from tests.tiny_vision import noise
from upturn.evaluation.report import render
from upturn.evaluation.report.charts import charts_of
from upturn.evaluation.report.gallery import Gallery
from upturn.evaluation.report.rows import row_of
from upturn.evaluation.results import outcomes_of, results
from upturn.records import Group, Stop
from upturn.scores import Score

HTML = "</script><img src=x onerror=\"document.title='ran'\"><script>document.title='ran'</script><b>bold</b> &amp;"


def played(name, success, stop=Stop.DONE, text="plain"):
    turn = replace(turn_of(f"{name}/0", [1], [2]), message={"content": text}, observation=({"content": text},))
    return episode_of(name, [turn], success, stop)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        assert not os.environ.get("CI"), "Chromium is missing"
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    tasks = [replace(TASK, question=text, reference=text, tags=(text,), family=text, id="") for text in (HTML, "easy")]
    policies = {
        name: [Group(t, (played(f"{name}/{t.id}", t is tasks[1] or name == "rl", text=t.question),)) for t in tasks]
        for name in ("base", "sft", "rl")
    }
    rows = [row_of(name, group.task, group.episodes[0]) for name, groups in policies.items() for group in groups]
    for name, reward, stop in (("1/a", 1.5, Stop.DONE), ("1/b", 0.0, Stop.TURN_LIMIT), ("1/c", None, Stop.DONE)):
        score, advantages = Score({"verdict": reward}, reward, {"verdict": (reward,)}), {("1/a", "1/a/0"): 0.707}
        rows.append(row_of("step 1", replace(TASK, question=name), played(name, bool(reward), stop), score, advantages))
    gallery, seen = Gallery(), {"role": "user", "content": "", "images": [noise(1, (640, 480))]}
    shown = replace(played("2/a", False), opening=(seen,))
    rows.append(row_of("rl_blanked", replace(TASK, question="seen"), shown, gallery=gallery))
    training = {"steps": 2, "policy_step": 2, "findings": [{"step": 1, "message": HTML}]}
    metrics = {"split": "test", **results(policies), "training": training}
    charts = charts_of([("train_rl/success", 0.5, 1), ("train_rl/success", 0.75, 2), (f"train_rl/reward/{HTML}", 0, 1)])
    outcomes = {name: outcomes_of(groups) for name, groups in policies.items()}
    path = tmp_path_factory.mktemp("report") / "report.html"
    path.write_text(render(HTML, metrics, outcomes, charts, rows, 9, {HTML: HTML}, gallery.urls))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        opened = browser.new_page()
        opened.requested, opened.errors = [], []
        opened.on("request", lambda request: opened.requested.append(request.url))
        opened.on("pageerror", lambda error: opened.errors.append(error))
        opened.on("console", lambda message: opened.errors.append(message.text))
        opened.goto(path.as_uri())
        yield opened
        browser.close()


def listed(page):
    return [text.rpartition("\n")[2] for text in page.locator("#list button").all_inner_texts()]


def test_an_episodes_images_are_drawn(page):
    page.reload()
    page.select_option("#source", "rl_blanked")
    assert page.locator("#detail img").evaluate("async own => (await own.decode(), own.naturalWidth)") in (320, 640)


def test_html_shows_as_text_and_the_page_asks_for_nothing(page):
    page.reload()
    for place in ("h1", ".finding", "#detail h3", "#detail .reply", "#detail .observation"):
        assert HTML in page.locator(place).first.inner_text()
    assert page.locator("img").count() == page.locator("b", has_text="bold").count() == 0
    assert page.title() != "ran" and page.errors == [] and set(page.requested) == {page.url}


def test_before_and_after_on_one_task(page):
    page.reload()
    page.select_option("#outcome", "won")
    assert listed(page) == [HTML]
    assert page.locator(".pair h3").all_inner_texts() == ["sft: failure, done", "rl: success, done"]
    assert "+50.0" in page.locator("#results .all").inner_text() and page.locator("polyline").count() == 2


def test_filters_and_the_credit_of_each_turn(page):
    page.reload()
    page.select_option("#source", "all training steps")
    assert listed(page) == ["1/a", "1/b", "1/c"]
    page.select_option("#stop", "turn_limit")
    assert listed(page) == ["1/b"]
    page.select_option("#stop", "")
    page.fill("#least", "0")
    assert listed(page) == ["1/a", "1/b"]  # Unscored is not zero.
    page.fill("#least", "1")
    assert page.locator(".notes").all_inner_texts() == ["Turn 1 · 1 tokens · reward/verdict 1.5 · advantage 0.707"]
