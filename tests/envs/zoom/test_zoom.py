"""Synthesised tasks and the ways to look at them."""

from contextlib import closing
from random import Random

import numpy as np
import pytest

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.contract import check_contract, passes_by_doing_nothing
from upturn.envs.zoom.answers import is_right
from upturn.threads import run_to_end
from upturn.tools import ToolCall, speech


def made(folder, **options):
    environment = build_environment({"name": "zoom", "count": 1} | options)
    return environment.world(folder), environment.tasks(folder).tasks


def play(world, task, *calls):
    async def played():
        async with Attempt(world, task) as attempt:
            await (attempt.replay(calls) if calls else attempt.follow(world.teacher(task, Random(0))))
            return attempt.opening, [seen for _, seen in attempt.history], await attempt.instance.verdict()

    return run_to_end(played())


def pixels(image):
    return np.asarray(image.picture(), dtype=int)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"zoom_by": "box", "grid": 10, "must_zoom": True, "plain_share": 0.5},
        {"zoom_by": "point", "grid": None},
        {"zoom_by": None, "python": True},
        {"synthesis": "clips"},
        {"synthesis": "streams", "count": 6},
    ],
    ids=str,
)
def test_it_keeps_the_contract_and_its_teacher_sees_the_evidence(options, tmp_path):
    world, tasks = made(tmp_path, **options)
    with closing(world.environment):
        world.environment.check()
        run_to_end(check_contract(world, tasks[:1]))
        assert not run_to_end(passes_by_doing_nothing(world, tasks[0]))
        for task in tasks[: 1 if options.get("python") else None]:
            _, seen, verdict = play(world, task)
            assert verdict.success and seen[0].images
            assert options.get("python") or task.tags in (("plain",), ("stream",)) or seen[0].signals["found"]


def test_a_number_is_a_speck_in_the_first_view_and_plain_in_its_tile(tmp_path, monkeypatch):
    """The same board with other numbers, however large a first view is allowed."""

    def views(folder):
        world, (task, *_) = made(folder, view_side=4096)
        opening, (tile, _), _ = play(world, task)
        return pixels(opening[-1]["images"][0]), pixels(tile.images[0])

    class Others(Random):
        def randint(self, low, high):
            return 109 - super().randint(low, high) if high == 99 else super().randint(low, high)

    before = views(tmp_path / "a")
    monkeypatch.setattr("upturn.envs.zoom.environment.Random", Others)
    small, sharp = (np.abs(a - b).max(axis=2) for a, b in zip(before, views(tmp_path / "b"), strict=True))
    assert small.shape == (128, 128) and not (small > 100).any() and (sharp > 200).sum() > 50


def test_no_first_frame_of_a_clip_shows_a_number(tmp_path):
    world, tasks = made(tmp_path, synthesis="clips", count=3)
    for task in tasks:
        opening, (frames, _), _ = play(world, task)
        assert all(len(image.picture().getcolors()) == 1 for image in opening[-1]["images"])
        assert sum(len(image.picture().getcolors(2**16)) > 1 for image in frames.images) == 1


def test_tiles_are_numbered_row_by_row_and_cost_their_area(tmp_path):
    world, tasks = made(tmp_path, max_zooms=2)
    calls = [ToolCall("zoom", {"tile": own}) for own in ("0", "ten", 6, "1", "1")]
    _, seen, verdict = play(world, tasks[5], *calls, speech("no"))
    assert [own.text for own in seen[:5]] == [
        *["Error: write a number from 1 to 9"] * 2,
        "",
        "",
        "Error: no look is left; answer",
    ]
    assert (seen[2].signals["found"], seen[3].signals["found"]) == (1, 0)
    assert verdict.signals == pytest.approx(
        {"answered": 1, "zooms": 2, "zoomed": 1, "total_cost": 2 / 9, "partial": 0.5}
    )


def test_a_forced_zoom_takes_any_first_reply_and_the_whole_image_finds_nothing(tmp_path):
    world, (task, *_) = made(tmp_path, zoom_by="box", must_zoom=True)
    answer = ToolCall("answer", {"text": task.reference["answers"][0]})
    for first, cost in ((answer, 1), (speech("[0, 0, 1000, 1000]"), 1), (speech("at 0,0,500,1"), 1 / 32)):
        _, (seen,), verdict = play(world, task, first)
        assert seen.signals["cost"] == pytest.approx(cost) and not (seen.done or verdict.signals["partial"])


def test_a_speck_of_the_evidence_is_not_found(tmp_path):
    world, (task, *_) = made(tmp_path, zoom_by="box")
    x, y = (round((edge + 100) * 1000 / 1536) for edge in task.reference["evidence"][:2])
    assert not play(world, task, ToolCall("zoom", {"box": f"{x - 2},{y - 2},{x + 2},{y + 2}"}))[1][0].signals["found"]


def test_python_shows_images_and_its_faults_are_told(tmp_path):
    world, (task, *_) = made(tmp_path, python=True)
    codes = ["print(image.size)\nfor n in range(9): show(image.rotate(n))", "1/0", "open('shown0','w').write('x')"]
    _, (many, failed, forged), _ = play(world, task, *(ToolCall("python", {"code": code}) for code in codes))
    assert many.text == "(1536, 1536)" and [image.size for image in many.images] == [(512, 512)] * 4
    assert "ZeroDivisionError" in failed.text and "not an image" in forged.text
    assert failed.signals == forged.signals == {"tool_error": 1.0}


def test_a_stream_is_failed_by_alerts_that_the_user_has_called_off(tmp_path):
    world, tasks = made(tmp_path, synthesis="streams", count=8)
    for task in tasks:
        calls = (ToolCall("alert" if colour in task.question else "wait", {}) for colour in task.input["colours"])
        assert not play(world, task, *calls)[2].success


@pytest.mark.parametrize(
    ("given", "wanted", "right"),
    [
        ("The Red one.", "red one", True),
        ("1,200.0", "1200", True),
        ("a", "A", True),
        ("35", "3.5", False),
        ("5", "-5", False),
        ("10", "1", False),
        ("5 m", "-5 m", False),
        ("41 42", "42", False),
        ("", "", False),
        ("+", "-", False),
        ("1,000 m", "1000m", True),
        ("well-known", "Well known", True),
        *((a, b, False) for a, b in [("<5", ">5"), (".5 kg", "5 kg"), ("-$5", "5"), ("C", "C++"), ("B-", "B+")]),
        ("type", "type A", False),
    ],
)
def test_answers(given, wanted, right):
    assert is_right(given, [wanted]) == right
