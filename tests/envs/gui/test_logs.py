"""Logged screenshot trajectories, for the cold start and for semi-online RL."""

import json
from dataclasses import replace

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.clumsy import clumsily, step
from tests.doubles import plain_logprobs, turn_of
from tests.tiny_vision import noise
from upturn.engines.sampler import Sample
from upturn.envs.gui import GuiEnvironment
from upturn.errors import InputError
from upturn.images import images_among
from upturn.records import Task
from upturn.rollout.explorers.semi_online import _match
from upturn.rollout.recordings import Step
from upturn.rollout.script import Script
from upturn.settings import Settings
from upturn.store.tables import write_groups
from upturn.tools import ToolCall
from upturn.training.logs import import_logs
from upturn.training.stored import stored_groups

SCREENS = [noise(1), noise(2)]
CLICKS = [ToolCall("click", {"point": point}) for point in ("120,340", "400,80")]


def conversation(first, second):
    calls = [{"id": "a", "function": {"name": call.name, "arguments": json.dumps(call.arguments)}} for call in CLICKS]
    return [
        {"role": "user", "content": first},
        {"role": "assistant", "tool_calls": calls[:1]},
        {"role": "tool", "tool_call_id": "a", "content": second},
        {"role": "assistant", "tool_calls": calls[1:]},
    ]


def in_parts(places):
    first, second = ({"type": "image_url", "image_url": {"url": place}} for place in places)
    return {"messages": conversation([first, {"type": "text", "text": "Turn the sound off."}], [second])}


def in_a_column(cells):
    return {"messages": conversation("<image>Turn the sound off.", "<image>"), "images": list(cells)}


def logged(folder, row):
    (folder / "shots").mkdir(parents=True)
    for number, screen in enumerate(SCREENS):
        (folder / f"shots/{number}.png").write_bytes(screen.png)
    (folder / "log.jsonl").write_text(json.dumps(row))
    return str(folder)


def imported(source, renderer):
    return import_logs(Settings.read({"sft": {"logs": [source]}}), renderer)


def screens_before(turn):
    return list(images_among(turn.prompt_ids).values())


PATHS = ["shots/0.png", "shots/1.png"]


def test_a_held_out_question_is_found_right_after_an_image(seeing, tmp_path):
    question = "Turn the sound off and dim the screen a little."
    row = {"messages": conversation(f"<image>{question}", "<image>"), "images": PATHS}
    settings = Settings.read({"sft": {"logs": [logged(tmp_path, row)]}})
    with pytest.raises(InputError, match="has a held-out question"):
        import_logs(settings, seeing, [Task("gui", "test", question, {}, None, "f")])


class Shaky(Script):
    """Each sibling's clicks are 8 further from the log's than the last one's."""

    def __init__(self, policy):
        super().__init__()
        self.policy = policy

    async def __call__(self, play, request):
        x, y = map(int, CLICKS[len(play.log)].arguments["point"].split(","))
        ids = play.cue.chat.renderer.write(ToolCall("click", {"point": f"{x + 8 * int(play.name[-1])},{y}"}))
        exact = plain_logprobs(self.policy.module, turn_of("", request.prompt, ids), self.policy.imaging)
        return Sample(ids, tuple(exact.tolist()), self.policy.version)


@pytest.mark.parametrize("layout", [in_parts, in_a_column])
def test_a_log_with_screenshots_trains_semi_online(bench, tmp_path, monkeypatch, layout):
    changes = {"rl.explorer.source": logged(tmp_path, layout(PATHS)), "rl.explorer.within": 10}
    loop = bench.loop(bench.settings("ui_s1", "gui", **changes))
    loop.runner = replace(loop.runner, sampler=Shaky(loop.policy))
    monkeypatch.setattr(GuiEnvironment, "start", lambda *_: pytest.fail("the environment was started"))
    taken = step(loop)
    episodes = taken.groups[0].episodes
    assert [episode.outcome for episode in episodes] == ["success", "success", "failure", "failure"]
    assert all(screens_before(episode.turns[-1]) == SCREENS for episode in episodes) and taken.metrics["grad_norm"] > 0


def test_a_runs_stored_screenshots_train_semi_online(bench, tmp_path, monkeypatch):
    groups = clumsily(bench.loop(bench.settings("grpo", "gui", **{"env.pixels": 128}))).collect()
    write_groups(tmp_path / "rounds/1/rollout", groups)
    settings = bench.settings("ui_s1", "gui", **{"rl.explorer.source": str(tmp_path), "env.pixels": 128})
    loop = clumsily(bench.loop(settings))
    monkeypatch.setattr(GuiEnvironment, "start", lambda *_: pytest.fail("the environment was started"))
    taken = step(loop)
    before, after = (
        {image for group in own for e in group.episodes for turn in e.turns for image in screens_before(turn)}
        for own in (groups, taken.groups)
    )
    assert len(taken.groups) < len(after) and after <= before and taken.metrics["grad_norm"] > 0
    blind = bench.loop(text := bench.settings("grpo")).runner.renderer
    with pytest.raises(InputError, match="dropped: with images, which the model cannot see"):
        stored_groups(str(tmp_path), text, blind, [], replayed=True)


@pytest.mark.parametrize(
    "row",
    [
        in_parts(PATHS),
        in_parts(screen.url for screen in SCREENS),
        in_a_column(PATHS),
        in_a_column(screen.url for screen in SCREENS),
        in_parts([None, None]) | {"images": PATHS},
    ],
    ids=["parts", "parts with data", "column", "column with data", "parts and a column"],
)
def test_the_cold_start_reads_every_layout(seeing, tmp_path, row):
    (group,) = imported(logged(tmp_path, row), seeing).groups
    assert [screens_before(turn) for turn in group.episodes[0].turns] == [SCREENS[:1], SCREENS]
    assert group.task.question == "Turn the sound off."


def test_images_may_be_bytes_in_parquet(seeing, tmp_path):
    row = in_a_column({"bytes": screen.png, "path": None} for screen in SCREENS)
    pq.write_table(pa.Table.from_pylist([row]), path := tmp_path / "log.parquet")
    assert screens_before(imported(str(path), seeing).groups[0].episodes[0].turns[-1]) == SCREENS


def test_old_screenshots_leave_a_log_as_they_leave_an_episode(seeing, tmp_path):
    limits = {"max_images": 1, "keep_opening_images": False}
    settings = Settings.read({"sft": {"logs": [logged(tmp_path, in_parts(PATHS))]}, "episode": limits})
    turns = import_logs(settings, seeing).groups[0].episodes[0].turns
    assert [screens_before(turn) for turn in turns] == [SCREENS[:1], SCREENS[1:]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        (in_parts(["../outside.png", PATHS[1]]), "message 1: .*outside.png is outside"),
        (in_parts([PATHS[0], "shots/9.png"]), "message 3: .*9.png: there is no such image file"),
        (in_parts([PATHS[0], "shots/text.png"]), "text.png: this is not an image"),
        (in_parts([PATHS[0], "shots/half.png"]), "half.png: the image is damaged"),
        (in_parts([PATHS[0], "data:image/png;base64,@"]), "not valid base64"),
        (in_parts([PATHS[0], "https://shots.invalid/1.png"]), "is not fetched"),
        (in_parts([PATHS[0], None]), "images have run out"),
        (in_a_column(PATHS * 2), "2 of its images have no <image>"),
        (in_a_column(PATHS[:1]), "message 3: .*images have run out"),
    ],
)
def test_an_image_that_cannot_be_used_is_named(seeing, tmp_path, row, message):
    source = logged(folder := tmp_path / "logs", row)
    (tmp_path / "outside.png").write_bytes(SCREENS[0].png)
    (folder / "shots/text.png").write_text("Not found")
    (folder / "shots/half.png").write_bytes(SCREENS[0].png[:60])
    with pytest.raises(InputError, match=message):
        imported(source, seeing)


@pytest.mark.parametrize("layout", [in_parts, in_a_column])
def test_a_model_that_cannot_see_is_not_taught_to_click_blindly(make_policy, tmp_path, layout):
    with pytest.raises(InputError, match="1 dropped: a message is not text"):
        imported(logged(tmp_path, layout(PATHS)), make_policy().renderer())


def test_without_a_column_of_images_a_placeholder_is_text(seeing, make_policy, tmp_path):
    source = logged(tmp_path, {"messages": conversation("What is <image> in SVG?", "A tag.")})
    for renderer in (seeing, make_policy().renderer()):
        assert imported(source, renderer).groups[0].task.question == "What is <image> in SVG?"


def test_only_a_place_can_be_near():
    def match(said, logged):
        calls = [[ToolCall("act", arguments)] for arguments in (said, logged)]
        return _match(calls[0], "", Step(None, "", calls[1]), 5)

    assert match({"x": 14, "y": 20}, {"y": 22, "x": 10}) == match({"at": [14, 20]}, {"at": [10, 22]}) == 1
    assert match({"x": 16, "y": 20}, {"x": 10, "y": 20}) == match({"text": "41"}, {"text": "42"}) == 0.5
    assert match({"action": "tap", "at": [14, 20]}, {"action": "tap", "at": [10, 22]}) == 1
    assert match({"action": "hold", "at": [10, 22]}, {"action": "tap", "at": [10, 22]}) == 0.5
    assert match({"text": "room 1, seat 2"}, {"text": "room 1, seat 3"}) == 0.5
