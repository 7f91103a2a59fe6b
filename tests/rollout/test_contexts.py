"""Agents that rewrite their context."""

from contextlib import closing
from dataclasses import replace

import pytest
import torch

from tests.clumsy import step
from tests.doubles import TASK, ScriptedSampler, plain_logprobs, runner_for
from upturn.engines.local import LocalSampler
from upturn.records import Stop
from upturn.rollout.agents.omitting import Omitting
from upturn.rollout.agents.summary import Summary
from upturn.rollout.agents.window import Window
from upturn.rollout.speakers import Relay
from upturn.training.logprobs import logprobs_by_turn

LIMIT = 600
LONG = {"env.game": {"use": "recall", "messages": 24, "chatter": 6}, "env.count": 8, "episode.max_turns": 30}
LONG |= {"episode.max_tokens": LIMIT, "episode.max_reply_tokens": 24, "rl.tasks_per_step": 1, "rl.group_size": 2}


class Reading(Relay):
    """Asks for each message, since a random model never would. All that is not an action is the policy's own."""

    async def __call__(self, play, request):
        from tests.doubles import turn_of
        from upturn.engines.sampler import Sample
        from upturn.tools import ToolCall

        if play.cue.example is not None:
            return await self.inner(play, request)
        ids = play.cue.chat.renderer.write(ToolCall("move", {"action": "next"}))
        sampler = self.inner.inner.sampler
        sampler.rest()
        with torch.no_grad():
            turn = turn_of("", request.prompt, ids, temperature=self.temperature)
            return Sample(ids, tuple(plain_logprobs(sampler.policy.module, turn).tolist()), sampler.policy.version)


@pytest.mark.parametrize(
    "agent", [{"use": "summary", "share": 0.7}, {"use": "summary", "share": 0.0}, {"use": "stores"}, {"use": "window"}]
)
def test_an_episode_outruns_the_context_and_each_token_is_trained_where_it_was_sampled(agent, bench):
    from upturn.rollout.explorers import Explorer

    class Led(Explorer):
        async def __call__(self, exploration):
            return await exploration.play(range(exploration.size), speaker=Reading(exploration.speaker))

    roomy = (
        {"episode.max_tokens": 2 * LIMIT, "env.game.messages": 48, "episode.max_turns": 60}
        if agent["use"] == "stores"
        else {}
    )
    changes = LONG | {"env.game": dict(LONG["env.game"]), "rl.agent": agent, "rl.credit.use": "immediate"} | roomy
    loop = bench.loop(bench.settings("grpo", "game", **changes, **{"rl.loss.kl.weight": 0.1}))
    loop.runner, limit = replace(loop.runner, explorer=Led()), loop.settings.episode.max_tokens
    assert isinstance(loop.runner.sampler, LocalSampler)
    with closing(loop.runner.environment):
        (group,) = loop.collect()
    for episode in group.episodes:
        seen = sum(len(loop.runner.renderer.bridge(turn.observation)) for turn in episode.turns if turn.observation)
        assert episode.stop is Stop.DONE and seen + episode.sampled_tokens > 4 * limit
        assert max(len(turn.prompt_ids) + len(turn.sampled_ids) for turn in episode.turns) <= limit
    found = logprobs_by_turn(loop.policy, [episode.turns for episode in group.episodes])
    for turn in (turn for episode in group.episodes for turn in episode.turns):
        assert found[turn.id] == pytest.approx(turn.logprobs, abs=1e-4)
    metrics = step(loop, [group]).metrics
    assert metrics["tokens/trained"] == metrics["tokens/sampled"] and metrics["sampler_gap"] < 1e-5


def prompts(tokenizer, agent, replies, **limits):
    said = iter(replies)
    runner = runner_for(tokenizer, ScriptedSampler(tokenizer, lambda *_: next(said)), **limits)
    (episode,) = replace(runner, agent=agent).collect([TASK], step=1, size=1, temperature=1.0)[0].episodes
    return episode, [tokenizer.decode(turn.prompt_ids) for turn in episode.turns]


def echo(text, times=1):
    return f'<repeat>{{"text": "{text}", "times": {times}}}</repeat>'


def test_a_window_forgets_old_turns_and_old_reasoning(tokenizer):
    replies = [f"<think>why {word}</think>{echo(word)}" for word in ("one", "two", "three")]
    _, seen = prompts(tokenizer, Window(turns=1, reasoning=False), replies, max_turns=3)
    assert echo("two") in seen[2] and "one" not in seen[2] and "why" not in seen[2] and TASK.question in seen[2]


def test_a_summary_takes_the_place_of_the_history(tokenizer):
    episode, seen = prompts(tokenizer, Summary(share=0.0), [echo("one"), "Gist.", "<finish></finish>"])
    assert "one" in seen[1] and Summary().request in seen[1] and "Notes:\nGist." in seen[2] and "one" not in seen[2]
    assert [turn.signals.get("summary") for turn in episode.turns] == [None, 1.0, None]


def test_a_turn_that_leaves_no_room_for_the_summary_follows_it(tokenizer):
    replies = [echo("a", 300), echo("b", 300), "Gist.", "<finish></finish>"]
    base = len(prompts(tokenizer, Summary(), ["<finish></finish>"])[0].turns[0].prompt_ids)
    episode, seen = prompts(tokenizer, Summary(share=1.0), replies, max_tokens=base + 620, max_reply_tokens=60)
    assert episode.stop is Stop.DONE and "b" * 300 not in seen[2] and "b" * 300 in seen[3] and "a" * 300 not in seen[3]


def test_an_omitted_result_leaves_the_context(tokenizer):
    replies = [echo("a", 99), "OMIT 1 7\n" + echo("b", 99), "<finish></finish>"]
    episode, seen = prompts(tokenizer, Omitting(), replies)
    assert "a" * 99 in seen[1] and "a" * 99 not in seen[2] and "b" * 99 in seen[2]
    assert episode.turns[0].signals["saved"] == 0 < episode.turns[1].signals["saved"]
