import asyncio
from collections import Counter
from dataclasses import replace
from random import Random
from typing import get_args

import pytest

from tests.envs.playing import played
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.contract import check_contract, passes_by_doing_nothing
from upturn.envs.gui.app import App, State
from upturn.envs.gui.options import Kind
from upturn.errors import InputError

KINDS = list(get_args(Kind))


def gui(**options):
    environment = build_environment({"name": "gui", "count": 60, "pixels": 128} | options)
    return environment.world(None), environment.tasks(None).tasks


def taught(world, task):
    async def play():
        async with Attempt(world, task) as attempt:
            await attempt.follow(world.teacher(task, Random(0)))
            return attempt, await attempt.instance.verdict()

    return asyncio.run(play())


def calls_of(world, task):
    return [(call.name, call.arguments) for call in taught(world, task)[0].calls]


def shown(attempt):
    return {*attempt.opening[-1]["images"], *(image for _, seen in attempt.history for image in seen.images)}


def from_home(tasks, moves):
    return next(
        task
        for task in tasks
        if task.split == "train"
        and not task.input["start"][0]
        and [move.split()[0] for move in task.reference.split(", ")] == moves.split()
    )


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"grid": None, "regions": True, "looks": 3, "interruptions": 0.5, "spare_moves": 0},
        {"grid": 1000, "pointer": True, "depth": 3, "sections": 13, "pages": 12, "layouts": 2},
        {"sections": 3, "fleeting_codes": True, "recording": True, "pointer": True},
    ],
)
def test_the_teacher_solves_every_kind_by_a_shortest_way_and_the_contract_holds(options):
    world, tasks = gui(kinds=KINDS, count=14, **options)
    for task in tasks:
        attempt, verdict = taught(world, task)
        moves = [seen.signals for call, seen in attempt.history if call.name != "look"]
        assert attempt.done and verdict.success and verdict.signals["partial"] == 1 and not verdict.signals["detours"]
        assert len(moves) == (len(task.reference.split(", ")) if "route" in task.tags else 1)
        assert all(own["on_path"] == own.get("hit", 1) == own.get("nearer", 1) == 1 for own in moves)
        assert {name for _, seen in attempt.history for name in seen.signals} <= world.environment.known_turn_signals()
        assert not asyncio.run(passes_by_doing_nothing(world, task))
    asyncio.run(check_contract(world, tasks[::7]))


def test_every_split_has_routes_that_type_scroll_and_go_back():
    _, tasks = gui(count=200)
    found = {(task.split, tag) for task in tasks for tag in task.tags}
    assert found >= {(split, tag) for split in ("train", "validation", "test") for tag in ("type", "scroll", "back")}
    assert gui(count=60)[1] == tasks[: len(gui(count=60)[1])] != gui(count=60, seed=1)[1]


def test_no_training_episode_can_show_a_screen_of_a_held_out_section():
    world, tasks = gui(kinds=KINDS, count=36, layouts=2, interruptions=0.3, spare_moves=99)
    instances = {task.id: world.start(task) for task in tasks}
    display = instances[tasks[0].id].display
    apps = [replace(display.app, layout=layout, split="test") for layout in (0, 1)]
    held_out = {
        replace(display, app=app).shot(state)
        for app in apps
        for state in app.states()
        if app.split_of(state.trail) != "train"
    }
    for task in tasks:
        assert bool(shown(taught(world, task)[0]) & held_out) <= (task.split != "train")
        app = instances[task.id].display.app  # Nor can any other moves reach one.
        assert task.split != "train" or {app.split_of(state.trail) for state in app.states()} == {"train"}
    assert any(shown(taught(world, task)[0]) & held_out for task in tasks if task.split == "test")
    task = from_home(tasks, "click click")
    display = instances[task.id].display
    closed = display.app.controls(State())[display.app.children(())[0]]
    ((_, seen),) = played(world, task, ("click", {"point": display.view.spelt(closed.centre)}))[0].history
    assert (seen.text, seen.images, seen.signals["tool_error"]) == ("Nothing happened.", (), 1)


def test_only_the_screenshot_says_where_a_control_is():
    apps = [App(0, 6, 8, 2, layout) for layout in range(6)]
    for label in apps[0].children(()):
        assert len({app.controls(State())[label][:2] for app in apps}) == 6
    world, tasks = gui(count=300, kinds=["point"])
    clicks = Counter(calls_of(world, task)[0][1]["point"] for task in tasks)
    assert len(clicks) == 6 and max(clicks.values()) < 0.25 * len(tasks)
    world, tasks = gui()
    attempt, _ = taught(world, from_home(tasks, "click scroll click"))
    assert [seen.text for _, seen in attempt.history] == ["", "", "Done."]


def test_a_detour_is_labelled_and_can_be_mended_within_the_spare_moves():
    world, tasks = gui()
    task = from_home(tasks, "click click")
    display, right = world.start(task).display, calls_of(world, task)
    other = next(own for own in display.app.children(())[2:] if own not in task.question)
    wrong = ("click", {"point": display.view.spelt(display.app.controls(State())[other].centre)})
    attempt, verdict = played(world, task, wrong, ("back", {}), *right)
    assert verdict.success and verdict.signals == {"partial": 1, "moves": 4, "detours": 1}
    first, *_ = signals = [seen.signals for _, seen in attempt.history]
    assert [(own["on_path"], own["nearer"]) for own in signals] == [(0, -1), (1, 1), (1, 1), (1, 1)]
    assert (first["right_tool"], first["hit"]) == (1, 0) and sum(own["progress"] for own in signals) == 1
    attempt, verdict = played(world, task, wrong, ("scroll", {"direction": "up"}), *right)
    assert attempt.done and len(attempt.history) == 2 and not verdict.success
    assert played(world, task, right[0])[1].signals["partial"] == 0.5


def test_a_wrong_code_opens_nothing_and_a_bad_call_costs_no_move():
    world, tasks = gui()
    *way, typing = calls_of(world, task := from_home(tasks, "click click type"))
    bad = [("click", {"point": own}) for own in ("3", "3,11", "-1,2", "x")]
    bad += [("scroll", {"direction": "left"}), ("type", {"text": " "}), ("look", {"corners": "1,1,2,2"}), "Hello."]
    attempt, verdict = played(world, task, *bad, *way, ("type", {"text": "0"}), typing)
    assert all(seen.signals == {"malformed": 1} for _, seen in attempt.history[: len(bad)])
    assert attempt.history[-2][1].text == "Nothing happened." and verdict.success and verdict.signals["moves"] == 4


def test_a_fleeting_code_is_only_in_the_recording():
    frames = {}
    for recording in (False, True):
        world, tasks = gui(fleeting_codes=True, recording=recording)
        attempt, _ = taught(world, task := from_home(tasks, "click click type"))
        frames[recording] = attempt.history[1][1].images
        assert task.input["code"] not in task.question
    assert len(set(frames[True])) == 2 and frames[True][1:] == frames[False]


def test_after_an_interruption_only_the_new_goal_counts():
    world, tasks = gui(interruptions=1.0)
    task = from_home(tasks, "click click")
    assert f"Open {' > '.join(task.input['instead'][0])}." in taught(world, task)[0].history[0][1].text
    unchanged = replace(task, input={key: value for key, value in task.input.items() if key != "instead"})
    assert not played(world, task, *calls_of(world, unchanged))[1].success


def test_a_region_is_marked_once_before_a_move():
    world, tasks = gui(regions=True)
    look, *_ = calls_of(world, task := from_home(tasks, "click click"))
    first, second = (seen for _, seen in played(world, task, look, look)[0].history)
    assert first.signals["overlap"] == 1 and second.signals == {"malformed": 1}


@pytest.mark.parametrize(
    ("kind", "spoil"),
    [
        ("point", lambda numbers: [4.5, 1]),
        ("box", lambda numbers: [0, 0, 10, 10]),
        ("drag", lambda numbers: numbers[2:] + numbers[:2]),
        ("swipe", lambda numbers: numbers[2:] + numbers[:2]),
        ("swipe", lambda numbers: [*numbers[:3], numbers[1] + (numbers[3] - numbers[1]) / 3]),
    ],
)
def test_a_spoilt_gesture_fails(kind, spoil):
    world, (task, *_) = gui(kinds=[kind], count=1)
    ((name, arguments),) = calls_of(world, task)
    spoilt = {key: ",".join(map(str, spoil([*map(int, text.split(","))]))) for key, text in arguments.items()}
    attempt, verdict = played(world, task, (name, spoilt))
    assert attempt.done and not verdict.success and verdict.signals["partial"] < 1


def test_looks_change_the_pixels_and_not_the_way():
    world, (task, *_) = gui(looks=4)
    attempts = [taught(world, replace(task, input=task.input | {"look": look}))[0] for look in range(4)]
    assert len({own.opening[-1]["images"][0] for own in attempts}) == 4
    assert all(own.calls == attempts[0].calls for own in attempts)


@pytest.mark.parametrize(
    ("options", "message"),
    [({"kinds": ["swipe"], "pages": 6}, "set pages to 7"), ({"grid": 15}, "grid"), ({"kinds": ["rout"]}, "route")],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        gui(**options)
