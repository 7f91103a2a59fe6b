"""What is stored of use, and what is learned from it."""

import re
import shutil
from dataclasses import replace

import duckdb
import httpx
import pytest
import torch

from tests.clumsy import step
from tests.doubles import plain_logprobs
from tests.gateway.hosts import hosted, release_of, scripted
from upturn.errors import InputError
from upturn.rollout.explorers.served import Served
from upturn.serving.recorder import Recorder
from upturn.store.served import read_served


def say(host, *messages, **options):
    listed = [{"role": "user", "content": own} if isinstance(own, str) else own for own in messages]
    reply = httpx.post(f"{host.url}/v1/chat/completions", json={"model": "m", "messages": listed, **options}).json()
    return reply["id"], reply["choices"][0]["message"]


def rate(host, name, **feedback):
    httpx.post(f"{host.url}/v1/feedback", json={"id": name, **feedback}).raise_for_status()


def redact(text):
    if "boom" in text:
        raise ValueError(text)
    return None if "secret" in text else re.sub(r"\d{4}", "NUMBER", text)


def test_conversations_and_later_feedback_are_stored(model_folder, tmp_path):
    release = release_of(model_folder("llama"))
    with hosted(release, recorder=Recorder(tmp_path)) as host:
        scripted(host, lambda prompt: "Two." if "No" in prompt else "Three.")
        first, said = say(host, "1+1?")
        second, _ = say(host, "1+1?", said, "No.")
        say(host, "Other")
        rate(host, second, score=-1)
    with hosted(release, recorder=Recorder(tmp_path)) as host:
        rate(host, second, score=1, text="Right.")
        rate(host, first, text="Wrong.")
    (episode,), (other,) = (group.episodes for group in read_served(tmp_path))
    assert [message["content"] for message in episode.conversation] == [
        "1+1?",
        "Three.",
        "No.",
        "Wrong.",
        "Two.",
        "Right.",
    ]
    assert (episode.verdict.signals, other.verdict) == ({"feedback": 1}, None)
    assert duckdb.sql(f"SELECT count(*) FROM '{tmp_path}/*/*.calls.parquet' WHERE model = 'tiny'").fetchall() == [(3,)]
    waits = [{"least": 1}, {"least": 2}, {"below": 0.5}, {"ready": "answered", "least": 1}]
    assert [Served(source=str(tmp_path), **own).reason_to_wait()[:14] for own in waits] == [
        "",
        "1 conversation",
        "the mean score",
        "",
    ]


def test_what_the_hook_removes_is_in_no_column_not_even_as_ids(model_folder, tmp_path, caplog):
    with hosted(release_of(model_folder("llama")), recorder=Recorder(tmp_path, redact)) as host:
        typist = scripted(host, lambda prompt: "It is 4321." if "Repeat" in prompt else "Noted.")
        name, said = say(host, "My pin is 4321.")
        say(host, "My pin is 4321.", said, "Repeat it.")
        rate(host, name, score=1, text="4321 it is")
        for text in ("a secret", "boom 4321"):
            say(host, text)
    ((episode,),) = (group.episodes for group in read_served(tmp_path))
    kept, changed = episode.turns
    decoded = [typist.tokenizer.decode(turn.prompt_ids + turn.sampled_ids) for turn in episode.turns]
    assert "4321" not in str([decoded, episode.conversation, caplog.text]) and decoded[1].count("NUMBER") == 2
    assert (kept.given, bool(kept.logprobs), changed.given, changed.logprobs) == (False, True, True, None)
    assert "the redaction hook raised ValueError" in caplog.text


def test_the_keys_of_a_calls_arguments_are_redacted_too(model_folder, tmp_path):
    release = release_of(model_folder("llama", "qwen2_5"), model_settings={"actions": "native"})
    with hosted(release, recorder=Recorder(tmp_path, redact)) as host:
        scripted(
            host, lambda _: '<tool_call>\n{"name": "f", "arguments": {"4321": 4321, "role": "4321"}}\n</tool_call>'
        )
        say(host, "Hi", tools=[{"type": "function", "function": {"name": "f"}}])
    (call,) = read_served(tmp_path)[0].episodes[0].turns[0].message["tool_calls"]
    assert call["function"]["arguments"] == {"NUMBER": "NUMBER", "role": "NUMBER"}


def test_conversations_that_begin_alike_are_never_crossed(model_folder, tmp_path):
    tools = [{"type": "function", "function": {"name": "f"}}]
    with hosted(release_of(model_folder("llama")), recorder=Recorder(tmp_path)) as host:
        scripted(host, lambda prompt: "<f></f>" if "<f>" in prompt else "Hello.")
        for options in ({}, {"tools": tools}):
            replies = {name: say(host, "Hi", **options)[1] for name in ("Ann", "Bob")}
            for name, said in replies.items():
                say(host, "Hi", said, name, **options)
    episodes = [group.episodes[0] for group in read_served(tmp_path)]
    assert [len(episode.turns) for episode in episodes] == [1, 1, 1, 1, 2, 2]
    assert [episode.turns[0].observation[0]["content"] for episode in episodes[4:]] == ["Ann", "Bob"]


def test_records_outlast_a_folder_that_cannot_be_written(model_folder, tmp_path, caplog):
    from tests.project.helpers import wait_for

    with hosted(
        release_of(model_folder("llama")), recorder=Recorder(folder := tmp_path / "served", seconds=0.05)
    ) as host:
        shutil.rmtree(folder)
        folder.write_text("in the way")
        say(host, "Hi", max_tokens=2)
        wait_for(lambda: "is tried again" in caplog.text, 60)
        folder.unlink()
    assert len(read_served(folder)) == 1


@pytest.mark.parametrize("recipe", ["claw_r1", "areal2", "openclaw_rl"])
def test_a_liked_reply_becomes_likelier_than_a_disliked_one(bench, tmp_path, recipe):
    settings = bench.settings(recipe, **{"rl.explorer.source": str(tmp_path), "rl.learning_rate": 0.003})
    if recipe == "openclaw_rl":  # Its judge has random weights.
        settings = bench.settings(
            recipe,
            **{"rl.explorer.source": str(tmp_path), "rl.rewards.verdict.weight": 1e-6, "rl.learning_rate": 0.003},
        )
    with pytest.raises(InputError, match="no conversation in"):
        bench.loop(settings)
    with hosted(
        replace(release_of(bench.model), checkpoint=bench.folder / "start"), recorder=Recorder(tmp_path)
    ) as host:
        scripted(host, lambda prompt: "Yes." if "a?" in prompt else "No.")
        rate(host, say(host, "a?")[0], score=1)
        rate(host, say(host, "b?")[0], score=-1)
        say(host, "Nobody rates this.")
    loop, turns = bench.loop(settings), [group.episodes[0].turns[0] for group in read_served(tmp_path)[:2]]

    def margin():
        with torch.no_grad():
            liked, disliked = (plain_logprobs(loop.policy.module, turn).sum() for turn in turns)
        return liked - disliked

    before, taken = margin(), step(loop)
    assert margin() > before and taken.metrics["tokens/trained"] == sum(len(turn.sampled_ids) for turn in turns)
