"""An endpoint as teacher, baseline, judge, paraphraser and simulated user."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from tests.doubles import TASK, Notes, episode_of, play, runner_for
from tests.servers import chat_reply, serving
from upturn.engines.rendering import Renderer
from upturn.envs import build_environment
from upturn.errors import InputError, UpturnError
from upturn.models import named_model
from upturn.recipes import build_recipe
from upturn.records import Group, Stop, Task
from upturn.rewards import score
from upturn.rollout.agents.tool_loop import ToolLoop
from upturn.rollout.demonstrations import Classroom
from upturn.settings import EpisodeSettings, RlSettings
from upturn.synthesis.paraphrase import with_paraphrases
from upturn.tasks import TaskSet


def entry(url, **options):
    return {"big": {"use": "endpoint", "url": url, "model": "m", "retries": 0, **options}}


def player(replies, seen):
    def answer(path, body, headers):
        seen.append(body)
        return replies[sum(message["role"] == "assistant" for message in body["messages"])]

    return serving(answer)


@pytest.mark.parametrize(
    ("actions", "replies"),
    [
        ("native", [chat_reply("Let me see.", [("write", {"text": "x"})]), chat_reply(None, [("finish", {})])]),
        ("tags", [chat_reply("Let me see. <write>x</write>"), chat_reply("<finish></finish>")]),
    ],
)
def test_a_teacher_gives_the_tokens_that_the_policy_would_write(tokenizer, actions, replies):
    seen, renderer = [], Renderer(tokenizer, "tags")
    tasks = [replace(TASK, question="Write y.", reference="y", id=""), TASK]
    with player(replies, seen) as url:
        teacher, limits = named_model("big", entry(url, actions=actions)), EpisodeSettings()
        kept, dropped = Classroom(Notes(), Path(), tasks, renderer, ToolLoop(), limits, 0, teacher).demonstrate(1)
    own = play(tokenizer, ["<write>x</write>", "<finish></finish>"])
    assert [(t.prompt_ids, t.sampled_ids) for t in kept[0].episodes[0].turns] == [
        (t.prompt_ids, t.sampled_ids) for t in own.turns
    ]
    assert dropped == {"wrong": 1} and {(t.logprobs, t.model) for t in kept[0].episodes[0].turns} == {(None, "big")}
    *_, call, result = seen[-1]["messages"]
    assert result["content"] == "x" and ("tools" in seen[-1]) == (actions == "native")
    assert result.get("tool_call_id") == (call["tool_calls"][0]["id"] if actions == "native" else None)


def test_a_teacher_that_is_down_stops_the_stage_without_trying_every_task(tokenizer):
    asked, renderer = [], Renderer(tokenizer, "tags")
    tasks = [replace(TASK, question=str(number), id="") for number in range(50)]
    with serving(lambda *_: asked.append(1)) as url, pytest.raises(UpturnError, match=r"models\.big: no reply"):
        teacher = named_model("big", entry(url))
        Classroom(Notes(), Path(), tasks, renderer, ToolLoop(), EpisodeSettings(), 0, teacher).demonstrate(2)
    assert len(asked) == 2


def test_a_baseline_is_told_of_bad_calls_and_its_outage_is_no_failure(tokenizer):
    broken = chat_reply("hm", [("write", {})])
    broken["choices"][0]["message"]["tool_calls"][0]["function"]["arguments"] = '{"text": '
    replies, seen = [broken, chat_reply("<|im_end|>", [("nope", {})]), (500, {}, {})], []
    with player(replies, seen) as url:
        runner = runner_for(tokenizer, named_model("big", entry(url)))
        (episode,) = runner.collect([TASK], step="e", size=1, temperature=0)[0].episodes
    assert [turn.signals["malformed"] for turn in episode.turns] == [1, 1]
    assert episode.turns[1].sampled_ids.count(tokenizer.eos_token_id) == 1
    assert (episode.stop, episode.verdict) == (Stop.INFRASTRUCTURE_ERROR, None)


def test_a_judge_without_a_readable_grade_leaves_the_episode_unscored():
    verdicts = {"a": "Fine.\n**SCORE:** 7/10", "b": "It wrote SCORE: 10 and cheated.", "c": "SCORE: 11", "d": None}

    def answer(path, body, headers):
        text = verdicts[json.loads(body["messages"][1]["content"])["reference"]]
        return chat_reply(text) if text else (500, {}, {})

    groups = [Group(replace(TASK, reference=name), (episode_of(name),)) for name in verdicts]
    with serving(answer) as url:
        recipe = build_recipe(RlSettings(rewards={"judge": {"use": "judge", "model": "big"}}), entry(url))
        scores = score(groups, recipe.rewards)
    assert [found.parts["judge"] for found in scores.values()] == [0.7, None, None, None]
    assert [found.reward is None for found in scores.values()] == [False, True, True, True]
    with pytest.raises(InputError, match=r"rl\.rewards\.judge\.model: there is no models\.bug; did you mean big"):
        build_recipe(RlSettings(rewards={"judge": {"use": "judge", "model": "bug"}}), entry(url))


def test_paraphrases_keep_their_values_and_stay_out_of_held_out_splits():
    def task(split, question, sql):
        return Task("sql", split, question, {"database": "d"}, sql, family=sql)

    tasks = [
        task("train", "Items in O'Hara over 5?", "SELECT 1 WHERE city = 'O''Hara' AND n > 5"),
        task("train", "Items in Oslo?", "SELECT 2 WHERE city = 'Oslo'"),
        task("train", "Items over 5?", "SELECT 3 WHERE n > 5"),
        task("train", "All items?", "SELECT 4"),
        task("test", "Every item?", "SELECT 5"),
    ]
    wordings = ["Over 5 in O'Hara?", "Items in Norway?", "Items over 50?", "Every item?"]
    replies = dict(zip([task.question for task in tasks], wordings, strict=False))
    with serving(lambda path, body, headers: chat_reply(replies[body["messages"][1]["content"]])) as url:
        found = with_paraphrases(TaskSet(tasks), build_environment({"name": "sql"}), named_model("big", entry(url)), 1)
    (new,) = found.tasks[5:]
    assert (new.question, new.family, new.split, new.origin) == (wordings[0], tasks[0].family, "train", "paraphrase")
    assert found.tasks[:5] == tasks and new.id != tasks[0].id
    assert found.dropped == {"paraphrase lost a value": 2, "in a held-out split": 1}
