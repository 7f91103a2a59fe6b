import asyncio
import threading
import time
from dataclasses import replace

import pytest

from tests.doubles import TASK, Notebook, Notes, ScriptedSampler, play, runner_for
from tests.tiny import tokenizer_for
from upturn.errors import UpturnError
from upturn.records import Stop
from upturn.store.tables import read_groups, write_groups
from upturn.training.packing import pack

FINISH = "<finish></finish>"


def test_training_sees_the_sampled_ids_even_if_they_are_not_how_the_text_encodes(tokenizer, tmp_path):
    text = "<write>SELECT the tables</write>"
    spelt = [*(token for letter in text for token in tokenizer.encode(letter)), tokenizer.eos_token_id]
    assert spelt[:-1] != tokenizer.encode(text)
    sampler = ScriptedSampler(tokenizer, lambda request, turn: spelt)
    write_groups(tmp_path, runner_for(tokenizer, sampler, max_turns=5).collect([TASK], step=1, size=1, temperature=1.0))
    (batch,) = pack([read_groups(tmp_path)[0].episodes[0].turns], 10**6, tree=True)

    contexts = {node: batch.ids[0, b.path[: depth + 1]] for b in batch.branches for depth, node in enumerate(b.path)}
    trained = [(*contexts[node], target) for node, target in zip(batch.sources, batch.targets, strict=True)]
    assert len(sampler.requests) == 5
    assert trained == [(*r.prompt, *spelt[: end + 1]) for r in sampler.requests for end in range(len(spelt))]


def test_stop_reasons(tokenizer):
    done, out_of_turns = play(tokenizer, ["<write>x</write>", FINISH]), play(tokenizer, ["<write>y</write>"] * 2)
    assert (done.stop, done.verdict.success) == (Stop.DONE, True)
    assert (out_of_turns.stop, out_of_turns.verdict.success) == (Stop.TURN_LIMIT, False)
    assert out_of_turns.turns[1].observation == ({"role": "user", "content": "y y"},)


@pytest.mark.parametrize(("spare", "stop"), [(1, Stop.DONE), (0, Stop.DONE), (-1, Stop.TOKEN_LIMIT)])
def test_the_context_limit_and_one_either_side(tokenizer, spare, stop):
    replies = ["<write>x</write>", FINISH]
    last = play(tokenizer, replies).turns[-1]
    limit = len(last.prompt_ids + last.sampled_ids) + spare
    episode = play(tokenizer, replies, max_tokens=limit)
    assert episode.stop is stop
    assert all(len(turn.prompt_ids + turn.sampled_ids) <= limit for turn in episode.turns)


def test_a_huge_result_or_prompt_ends_the_episode_with_its_own_reason(tokenizer):
    flooded = play(tokenizer, ['<repeat>{"text": "ab ", "times": 350000}</repeat>', FINISH])
    assert (flooded.stop, len(flooded.turns)) == (Stop.TOKEN_LIMIT, 1)
    runner = runner_for(tokenizer, ScriptedSampler(tokenizer, lambda *_: FINISH))
    wordy = replace(TASK, question="why " * 5000)
    cramped = runner.collect([wordy, TASK], step=1, size=1, temperature=1.0)[0].episodes[0]
    assert (cramped.stop, cramped.turns, cramped.verdict.success) == (Stop.TOKEN_LIMIT, (), False)
    with pytest.raises(UpturnError, match="every opening prompt"):
        runner.collect([wordy], step=1, size=1, temperature=1.0)


def test_waiting_for_a_busy_environment_does_not_count_against_the_deadline(tokenizer):
    class Slow(Notebook):
        async def verdict(self):
            await asyncio.sleep(0.1)
            return await super().verdict()

    class OneAtATime(Notes):
        calls_at_once = property(lambda self: 1)

        def start(self, task, assets):
            return Slow(task, 0)

    runner = runner_for(
        tokenizer, ScriptedSampler(tokenizer, lambda *_: FINISH), environment=OneAtATime(), tool_seconds=1.5
    )
    (group,) = runner.collect([TASK], step=1, size=20, temperature=1.0)
    assert {episode.stop for episode in group.episodes} == {Stop.DONE}


@pytest.mark.parametrize(
    ("actions", "reply"),
    [
        ("tags", "no action"),
        ("tags", "<write>never closed"),
        ("tags", "<unknown>x</unknown>"),
        ("tags", "<write></write>"),
        ("tags", '<repeat>{"text": "a", "ti</repeat>'),
        ("tags", "<repeat>null</repeat>"),
        ("tags", '<repeat>{"text": 5, "times": "often"}</repeat>'),
        ("tags", '<repeat>{"text": "a", "times": 1, "\\ud800": 1}</repeat>'),
        ("native", "no action"),
        ("native", '<tool_call>\n{"name": "write", "argum\n</tool_call>'),
        ("native", "<tool_call>\nnull\n</tool_call>"),
        ("native", "<tool_call>\n[1]\n</tool_call>"),
        ("native", '<tool_call>\n{"name": "write", "arguments": null}\n</tool_call>'),
        ("native", '<tool_call>\n{"name": ["write"], "arguments": {}}\n</tool_call>'),
        ("native", '<tool_call>\n{"name": "<|im_start|>", "arguments": {}}\n</tool_call>'),
        ("native", '<tool_call>\n{"name": "write", "arguments": {"text": [1]}}\n</tool_call>'),
    ],
)
def test_a_malformed_call_gets_a_short_error_and_stays_trainable(actions, reply, tmp_path):
    tokenizer = tokenizer_for("qwen3_instruct_2507")
    runner = runner_for(tokenizer, ScriptedSampler(tokenizer, lambda *_: reply), actions=actions, max_turns=2)
    groups = runner.collect([TASK], step=1, size=1, temperature=1.0)
    episode = groups[0].episodes[0]
    (observation,) = episode.turns[0].observation
    assert (episode.stop, episode.turns[0].signals["malformed"]) == (Stop.TURN_LIMIT, 1)
    assert observation["content"].startswith("Error: ") and len(observation["content"]) < 160
    assert len(pack([episode.turns], 10**6, tree=True)[0].targets) == episode.sampled_tokens
    write_groups(tmp_path, groups)
    assert read_groups(tmp_path) == groups


@pytest.mark.parametrize(
    ("how", "error"), [("sleep", "no answer"), ("spin", "no answer"), ("exit", "SystemExit"), ("raise", "ZeroDivision")]
)
def test_a_tool_that_goes_wrong_ends_only_its_own_episode(tokenizer, how, error):
    threads = set(threading.enumerate())
    sampler = ScriptedSampler(
        tokenizer, lambda *_: FINISH if len(sampler.requests) > 1 else f"<misbehave>{how}</misbehave>"
    )
    (group,) = runner_for(tokenizer, sampler, tool_seconds=0.5).collect([TASK], step=1, size=4, temperature=1.0)
    (broken,) = (episode for episode in group.episodes if episode.stop is not Stop.DONE)
    assert (broken.stop, broken.verdict) == (Stop.INFRASTRUCTURE_ERROR, None)
    assert error in broken.error
    deadline = time.monotonic() + 20
    while set(threading.enumerate()) - threads and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not set(threading.enumerate()) - threads


def test_too_many_infrastructure_errors_stop_the_run(tokenizer):
    with pytest.raises(UpturnError, match=r"1 of 1 episodes.*max_error_share.*ZeroDivisionError"):
        play(tokenizer, ["<misbehave>raise</misbehave>"], max_error_share=0.5)


def test_concurrent_episodes_never_see_each_others_writes(tokenizer):
    sampler = ScriptedSampler(tokenizer, lambda request, turn: f"<write>{request.seed}</write>")
    runner = runner_for(tokenizer, sampler, environment=Notes(jitter=0.01), max_turns=3)
    (group,) = runner.collect([TASK], step=1, size=16, temperature=1.0)
    assert len(group.episodes) == 16
    for episode in group.episodes:
        assert episode.turns[-1].observation[0]["content"] == " ".join(str(turn.seed) for turn in episode.turns)


def test_blanking_hides_what_the_tools_say(tokenizer):
    sampler = ScriptedSampler(tokenizer, lambda *_: '<repeat>{"text": "z", "times": 9}</repeat>')
    runner_for(tokenizer, sampler, max_turns=2).collect([TASK], step=1, size=1, temperature=1.0, blank=True)
    assert "zzz" not in tokenizer.decode(sampler.requests[1].prompt)


def test_collecting_works_inside_a_running_event_loop(tokenizer):
    async def cell():
        return play(tokenizer, [FINISH])

    assert asyncio.run(cell()).stop is Stop.DONE
