"""Training from episodes that exist already."""

import json
from contextlib import closing
from dataclasses import replace

import pytest

from tests.bench import Bench
from tests.clumsy import clumsily, step
from tests.rollout.test_explorers import episodes_of, stepped, text_of
from upturn.credit import credited_episodes
from upturn.envs.sql import SqlEnvironment
from upturn.errors import InputError
from upturn.loop import Loop
from upturn.project.check import check
from upturn.records import Group
from upturn.rollout.explorers.semi_online import _match
from upturn.rollout.recordings import Step
from upturn.store.tables import write_groups
from upturn.tools import ToolCall


@pytest.fixture(scope="module")
def earlier(bench, tmp_path_factory):
    """A run's folder, and its groups."""
    groups = clumsily(bench.loop(bench.settings("grpo"))).collect()
    write_groups((folder := tmp_path_factory.mktemp("run")) / "rounds/1/rollout", groups)
    return folder, groups


def without_environment(monkeypatch):
    monkeypatch.setattr(SqlEnvironment, "start", lambda *_: pytest.fail("the environment was started"))


@pytest.mark.parametrize("name", ["rejection_sampling", "dpo", "dmpo", "ui_s1"])
def test_an_earlier_runs_parquet_trains_with_no_environment(bench, earlier, monkeypatch, name):
    loop = bench.loop(bench.settings(name, **{"rl.explorer.source": str(earlier[0])}))
    loop = clumsily(loop) if name == "ui_s1" else loop
    without_environment(monkeypatch)
    taken = step(loop)
    assert taken.metrics["grad_norm"] > 0 and (name == "ui_s1") == bool(taken.metrics["tokens/sampled"])
    stored = {turn.sampled_ids for group in earlier[1] for episode in group.episodes for turn in episode.turns}
    assert name == "ui_s1" or {turn.sampled_ids for e in episodes_of(taken) for turn in e.turns} <= stored


def test_another_models_episodes_are_written_anew_in_this_ones_tokens_and_format(earlier, model_folder, tmp_path):
    other = Bench(model_folder("llama", "qwen2_5", max_position_embeddings=60_000), tmp_path)
    changes = {"rl.explorer.source": str(earlier[0] / "rounds/1/rollout/episodes.parquet"), "model.actions": "native"}
    loop = other.loop(other.settings("rejection_sampling", **changes))
    taken = step(loop)
    group = next(credited.group for credited in taken.advantages if credited.episodes)
    last = next(episode for episode in group.episodes if episode.outcome == "success").turns[-1]
    prompt, reply = text_of(loop, last.prompt_ids), text_of(loop, last.sampled_ids)
    assert "# Tools" in prompt and "<tool_response>" in prompt and "<schema>" not in prompt
    assert '"name": "submit"' in reply and taken.metrics["grad_norm"] > 0


def test_stored_episodes_of_held_out_tasks_are_dropped(bench, earlier, tmp_path, caplog):
    first, second, third = earlier[1]
    hinted = replace(first.episodes[0], id="hinted", hint="The answer is 4.")
    write_groups(
        tmp_path,
        [
            Group(first.task, (*first.episodes, hinted)),
            second,
            Group(replace(third.task, split="test"), third.episodes),
        ],
    )
    settings = bench.settings("dpo", **{"rl.explorer.source": str(tmp_path)})
    held_out = [replace(second.task, split="validation")]
    loop = Loop(settings, [first.task], bench.tasks(settings)[1], bench.folder / "start", held_out=held_out)
    assert [group.task for group in loop.collect()] == [first.task]
    assert "4 episodes of 1 tasks are kept; 8 dropped: of held-out tasks; 1 dropped: played with a hint" in caplog.text
    with pytest.raises(InputError, match="0 episodes of 0 tasks"):
        Loop(settings, [], tmp_path, bench.folder / "start", held_out=[*held_out, replace(first.task, split="test")])


def test_episodes_of_other_agents_are_followed_only_where_they_are_one_conversation(bench, tmp_path, caplog):
    for name, agent in {"a": {"use": "summary", "share": 0.0}, "b": {"use": "checked"}}.items():
        write_groups(tmp_path / name, clumsily(bench.loop(bench.settings("grpo", **{"rl.agent": agent}))).collect())
    changes = {"rl.explorer": {"use": "logged_prefixes", "source": str(tmp_path)}}
    _, taken = stepped(bench, "grpo", **changes)
    given = [turn for episode in episodes_of(taken) for turn in episode.turns if turn.given]
    assert given and all(turn.message["content"].startswith(("<", "Hm.")) for turn in given)
    assert "dropped: of several roles or attempts" in caplog.text


def test_a_stand_in_records_with_the_weights_that_rl_began_with(bench):
    changes = {"episode.max_reply_tokens": 6, "rl.rewards.even.use": "tests.own_parts:Even"}
    moved, unmoved = (
        bench.loop(bench.settings("dpo", **changes, **{"rl.learning_rate": rate})) for rate in (0.1, 1e-12)
    )
    assert step(moved).metrics["grad_norm"] > 0 and step(unmoved).groups and moved.collect() == unmoved.collect()


def test_a_logged_prefix_is_shared_context_and_may_end_in_false_feedback(bench):
    changes = {"rl.explorer": {"use": "logged_prefixes", "misleading": 1.0}, "episode.max_turns": 6}
    loop, taken = stepped(bench, "grpo", **changes)
    groups = [[episode for episode in group.episodes if not episode.aside] for group in taken.groups]
    assert all(len({e.turns[-1].prompt_ids for e in own}) == 1 for own in groups)
    assert all([not turn.given for turn in e.turns].count(True) == 1 for own in groups for e in own)
    misled = [own[0] for own in groups if len(own[0].turns) > 1]
    assert misled and all(episode.turns[-2].signals["misled"] for episode in misled)
    assert all(e.turns[-2].observation[0]["content"] in text_of(loop, e.turns[-1].prompt_ids) for e in misled)


def test_a_departure_is_trained_on_but_the_experts_turn_goes_into_the_history(bench):
    _, taken = stepped(bench, "ui_s1", **{"rl.explorer.patches": 1})
    episodes = episodes_of(taken)
    for episode in episodes:
        departures = [turn for turn in episode.turns if turn.signals.get("departed")]
        assert len(departures) <= 2 and (episode.outcome == "success") == all(
            t.signals.get("match") == 1 for t in episode.turns
        )
    departed, patch, following = next(e.turns for e in episodes if len(e.turns) > 2 and e.turns[1].given)[:3]
    assert patch.prompt_ids == departed.prompt_ids and patch.sampled_ids != departed.sampled_ids
    assert following.prompt_ids[: len(patch.prompt_ids + patch.sampled_ids)] == patch.prompt_ids + patch.sampled_ids
    assert {turn.signals.get("match") for episode in episodes for turn in episode.turns} >= {0, 1}
    recorded = Step(departed, "", [ToolCall("query", {"sql": "a"})])
    assert [_match([ToolCall(name, {"sql": "b"})], "", recorded, 0) for name in ("query", "submit")] == [0.5, 0]


def write_logs(path, *rows):
    talks = ([{"role": "user", "content": asked}, {"role": "assistant", "content": said}] for asked, said, _ in rows)
    path.write_text("\n".join(json.dumps({"messages": talk, **row[2]}) for talk, row in zip(talks, rows, strict=True)))
    return str(path)


def test_logs_that_open_alike_are_pairs_by_their_rewards(bench, tmp_path):
    source = write_logs(
        tmp_path / "a.jsonl", ("A fruit?", "Pear.", {"reward": 1}), ("A fruit?", "Leek.", {"reward": 0})
    )
    metrics = step(bench.loop(bench.settings("dpo", **{"rl.explorer.source": source}))).metrics
    assert metrics["pairs"] == 1 and metrics["grad_norm"] > 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"rl.recipe": "dpo", "rl.explorer.source": "nowhere"}, "rl.explorer: there is no file or folder nowhere"),
        ({"rl.recipe": "dpo", "rl.explorer.source": "."}, "holds this run's own data"),
        ({"rl.recipe": "dpo", "rl.explorer.source": "half"}, "tasks.parquet is missing"),
        ({"rl.recipe": "dpo", "rl.explorer.source": "single.jsonl"}, "one episode of each task"),
        (
            {"rl.recipe": "dpo", "rl.explorer.source": "bare.jsonl"},
            "rl.rewards.turn_cost and rl.rewards.verdict to null",
        ),
        ({"rl.explorer": {"use": "logged_prefixes", "source": "bare.jsonl"}}, "no episode of this project's"),
        ({"rl.library": {"use": "skills", "folder": "half"}}, "holds no skill"),
        ({"rl.agent.use": "both_seats", "sft.demonstrations": 0}, "env has only one"),
        ({"rl.recipe": "distill", "models.teacher": "other"}, "another vocabulary"),
    ],
)
def test_check_refuses_what_would_fail_after_the_cold_start(
    bench, model_folder, tmp_path, monkeypatch, changes, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "half").mkdir()
    (tmp_path / "half/episodes.parquet").write_text("")
    write_logs(tmp_path / "single.jsonl", ("A fruit?", "Pear.", {"reward": 1}))
    write_logs(tmp_path / "bare.jsonl", ("A fruit?", "Pear.", {}), ("A fruit?", "Leek.", {}))
    other = {"use": "local", "model": str(model_folder("llama", "qwen2_5"))}
    given = {key: other if value == "other" else value for key, value in changes.items()}
    with pytest.raises(InputError, match=message):
        check(bench.settings("grpo", **given, **{"env.databases": 12, "env.queries": 48}))


def test_a_logged_reply_is_rewritten_from_the_reaction_and_trained_without_it(bench, tmp_path):
    said = ["Name a fruit.", "Carrot.", "That is a vegetable!", "Sorry."]
    messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(said)]
    (path := tmp_path / "chats.jsonl").write_text(json.dumps({"messages": messages}))
    loop = bench.loop(bench.settings("rlhi", **{"rl.explorer.source": str(path), "episode.max_reply_tokens": 3000}))
    with closing(loop.runner.environment):
        taken = step(loop)
    assert all(said[2] in text_of(loop, e.turns[0].prompt_ids) for e in episodes_of(taken) if e.aside)
    trained = [entry.episode.turns[0] for entry in credited_episodes(taken.advantages)]
    assert trained[0].message["content"] == "Carrot." and taken.metrics["pairs"] > 0
    assert len({turn.prompt_ids for turn in trained}) == 1 and said[2] not in text_of(loop, trained[0].prompt_ids)
