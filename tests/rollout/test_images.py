"""Images in episodes: in the context, on disk, and before other models."""

import subprocess
import sys
from dataclasses import replace
from itertools import pairwise

import duckdb
import pytest

from tests.doubles import runner_for
from tests.servers import chat_reply, serving
from tests.tiny_vision import SLIDES_TASK, Slides, noise
from upturn.engines.policy import load_renderer
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.errors import InputError
from upturn.images import images_of
from upturn.models import named_model
from upturn.rewards.judge import Judge
from upturn.rollout.agents.stores import Stores
from upturn.rollout.agents.summary import Summary
from upturn.rollout.agents.workflow import Node, Workflow
from upturn.rollout.script import Script
from upturn.settings import ModelSettings
from upturn.store.tables import read_groups, write_groups
from upturn.threads import run_to_end
from upturn.tools import Observation, ToolCall, speech


def played(renderer, speaker=None, blank=False, **limits):
    runner = runner_for(renderer, speaker or Script(), environment=Slides(), **{"max_turns": 4} | limits)
    return runner.collect([SLIDES_TASK], step=1, size=2, temperature=1.0, blank=blank)


def in_view(renderer, groups):
    return [renderer.imaging.collapsed(turn.prompt_ids)[1] for turn in groups[0].episodes[0].turns]


def test_the_oldest_images_leave_the_context_and_stay_in_the_record(seeing):
    every = in_view(seeing, whole := played(seeing))
    assert [len(own) for own in every] == [2, 3, 5, 8]
    assert in_view(seeing, played(seeing, max_images=2)) == [own[:2] + own[2:][-2:] for own in every]
    groups = played(seeing, max_images=2, keep_opening_images=False)
    assert in_view(seeing, groups) == [own[-2:] for own in every]
    assert groups[0].episodes[0].conversation == whole[0].episodes[0].conversation
    assert "From (image removed) to <fake" in seeing.decode(groups[0].episodes[0].turns[1].prompt_ids)


@pytest.mark.parametrize(
    "agent",
    [
        Stores(),
        Summary(share=0.0),
        Workflow(nodes=[Node(role="a", acts=1, finishes=True), Node(role="b", acts=1, finishes=True)]),
    ],
    ids=lambda agent: type(agent).__name__,
)
def test_an_agent_with_several_contexts_acts_on_the_newest_images(seeing, agent):
    runner = replace(runner_for(seeing, Script(), environment=Slides(), max_turns=3), agent=agent)
    turns = runner.collect([SLIDES_TASK], step=1, size=1, temperature=1.0)[0].episodes[0].turns
    acted = [turn for turn in turns if turn.observation]
    assert len(acted) == 3
    for before, turn in pairwise(acted):
        newest = list(images_of(before.observation[0]))
        assert seeing.imaging.collapsed(turn.prompt_ids)[1][-len(newest) :] == newest
        assert "From <fake" in (text := seeing.decode(turn.prompt_ids)) and "\ufffc" not in text


def test_a_hints_image_is_put_in_as_a_message_would_have_it(seeing):
    def prompt(text, *images):
        return seeing.opening([{"role": "user", "content": text, "images": list(images)}])[1]

    assert seeing.decode(told := seeing.told(prompt("Q"), "See", [noise(1)])) == seeing.decode(
        prompt("Q\nSee\ufffc", noise(1))
    )
    assert seeing.imaging.collapsed(told)[1] == [noise(1)]


def test_a_restart_shows_the_first_images_again(tmp_path):
    environment = build_environment({"name": "zoom", "count": 1, "wrappers": [{"use": "retry", "restart": True}]})

    async def play():
        async with Attempt(environment.world(tmp_path), environment.tasks(tmp_path).tasks[0]) as attempt:
            assert (await attempt.call(speech("none"))).images == images_of(attempt.opening[-1]) != ()

    run_to_end(play())


def test_an_image_that_does_not_fit_ends_the_episode_and_is_not_cut(seeing):
    second = played(seeing)[0].episodes[0].turns[1].prompt_ids
    inside = len(second) - second[::-1].index(noise(11, (16, 32)).token) - 2
    episode = played(seeing, max_tokens=inside)[0].episodes[0]
    assert (episode.stop.value, len(episode.turns)) == ("token_limit", 1)


@pytest.mark.parametrize(("blank", "text"), [("images", "Next."), (True, "")])
def test_blanked_images_are_grey_and_as_large(seeing, blank, text):
    groups = played(seeing, blank=blank)
    assert in_view(seeing, groups) == [[image.blanked() for image in own] for own in in_view(seeing, played(seeing))]
    assert groups[0].episodes[0].turns[0].observation[0]["content"] == text


def test_each_image_is_stored_once_and_other_programs_can_find_it(seeing, tmp_path):
    write_groups(tmp_path, groups := played(seeing))
    shown = {image for message in groups[0].episodes[0].conversation for image in images_of(message)}
    assert {file.stem: file.read_bytes() for file in (tmp_path / "images").iterdir()} == {i: i.png for i in shown}
    query = (
        f"SELECT DISTINCT printf('%016x', ~id) FROM (SELECT unnest(prompt_rest) AS id FROM '{tmp_path}/turns.parquet')"
    )
    assert {name for (name,) in duckdb.sql(f"{query} WHERE id < 0").fetchall()} < shown
    (tmp_path / f"images/{noise(0)}.png").unlink()
    with pytest.raises(InputError, match=f"{noise(0)}.png is missing"):
        read_groups(tmp_path)


def test_an_image_in_a_tools_result_is_shown_in_the_native_format(vision_folder):
    renderer = load_renderer(ModelSettings(name=str(vision_folder("qwen3_vl")), actions="native"))
    ids = renderer.bridge(renderer.actions.observe([(ToolCall("look", {}), Observation("Here.", images=(noise(1),)))]))
    assert "<tool_response>\n<|vision_start|><|image_pad|>" in renderer.decode(ids) and noise(1).token in ids


def test_an_endpoint_that_plays_or_judges_is_sent_the_images(seeing):
    asked = []

    def urls(body):
        parts = (part for m in body["messages"] if isinstance(m.get("content"), list) for part in m["content"])
        return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]

    with serving(lambda path, body, headers: asked.append(body) or chat_reply("SCORE: 5")) as url:
        model = named_model("m", {"m": {"use": "endpoint", "url": url, "model": "m"}})
        groups = played(seeing, model, max_turns=2)
        assert urls(asked[-1]) == [image.url for image in in_view(seeing, groups)[1]]
        assert [part["type"] for part in asked[0]["messages"][0]["content"]] == ["text", "image_url"] * 2 + ["text"]
        episode = groups[0].episodes[0]
        for count, expected in ((0, []), (2, [noise(0), images_of(episode.turns[-1].observation[0])[0]])):
            assert Judge(model=model, images=count)(SLIDES_TASK, replace(episode)) == 0.5
            assert urls(asked[-1]) == [image.url for image in expected]
        results = [{"role": "tool", "content": "", "images": [noise(n)]} for n in (1, 2)]
        model.chat(results)
        assert [m["role"] for m in asked[-1]["messages"]] == ["tool", "tool", "user"] and len(urls(asked[-1])) == 2


def test_text_alone_loads_nothing_for_images(model_folder):
    code = f"""
import sys
import upturn.cli, upturn.store.tables, upturn.store.conversations, upturn.recipes, upturn.evaluation.report.rows
assert not {{"PIL", "av", "playwright"}} & set(sys.modules)
from upturn.engines.policy import Policy
from upturn.settings import ModelSettings
Policy(ModelSettings(name={str(model_folder("llama"))!r})).renderer()
assert not {{"upturn.engines.sight", "upturn.engines.imaging", "upturn.images.reading", "av"}} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
