"""What is trained of a program's calls."""

from contextlib import closing
from dataclasses import replace
from statistics import fmean, stdev

import pytest
import torch

from tests.bench import with_episode
from tests.clumsy import clumsily, step
from tests.doubles import ScriptedSampler, plain_logprobs, relative_error, take_gradient
from tests.envs.program import programs
from tests.envs.program.hosting import PROGRAMS, runner_of, task_of
from tests.servers import chat_reply, serving
from upturn.credit import credited_episodes
from upturn.engines.local import LocalSampler
from upturn.errors import InputError
from upturn.models import named_model
from upturn.recipes import build_recipe, recipe_names
from upturn.rewards import score
from upturn.rollout.demonstrations import Classroom
from upturn.rollout.roles.frozen import Frozen
from upturn.rollout.roles.named import Named
from upturn.scores import ScoredGroup
from upturn.settings import RlSettings
from upturn.store.tables import read_groups, write_groups
from upturn.training.logprobs import logprobs_by_turn
from upturn.training.trainer import Trainer

MEDDLER = {"function": f"{PROGRAMS}:meddler", "reward": "output"}
ROLES = {"calls_of": {"summariser": {"prompt": "Summarise"}, "helper": {"model": "small"}}}


class Watched(LocalSampler):
    """Its own record of what it was asked and what it drew, and of its batches."""

    def __init__(self, policy, patience=None):
        super().__init__(policy, patience)
        self.drawn, self.batches = [], []

    async def sample(self, request):
        sample = await super().sample(request)
        self.drawn.append((request.prompt, sample.ids, sample.logprobs))
        return sample

    def _generate(self, live, weights):
        self.batches.append(len(live))
        super()._generate(live, weights)


@pytest.fixture(scope="module")
def meddled(make_policy, tmp_path_factory):
    """A random model's replies are split into tokens as no tokenizer would, and many are not even UTF-8."""
    sampler = Watched(policy := make_policy())
    runner = runner_of(policy.tokenizer, sampler, MEDDLER, ROLES, max_turns=10, max_reply_tokens=9)
    write_groups(
        folder := tmp_path_factory.mktemp("meddled"), runner.collect([task_of("Go")], step=1, size=4, temperature=0.7)
    )
    return policy, sampler, runner, read_groups(folder)[0]


def test_calls_that_extend_share_a_prefix_and_the_others_are_branches(meddled):
    for episode in meddled[-1].episodes:
        turns, numbers = episode.turns, {turn.id: n for n, turn in enumerate(episode.turns)}
        assert [numbers.get(turn.parent) for turn in turns] == [None, 0, 1, *[None] * 7]
        assert [turn.role for turn in turns] == [*["agent"] * 6, "summariser", "helper", "helper", "agent"]
        assert [turn.observation[0]["content"] for turn in turns[:4]] == ["1", "2", "3", "4"]
        for before, after in zip(turns[:2], turns[1:3], strict=True):
            assert (
                after.prompt_ids[: len(before.prompt_ids + before.sampled_ids)]
                == before.prompt_ids + before.sampled_ids
            )
        assert turns[4].prompt_ids == turns[5].prompt_ids and turns[4].sampled_ids != turns[5].sampled_ids
        assert "**" in meddled[2].renderer.decode(turns[3].prompt_ids)


def test_every_stored_token_and_its_context_are_those_that_the_sampler_had(meddled):
    _, sampler, runner, group = meddled
    turns = [turn for episode in group.episodes for turn in episode.turns]
    assert sorted((t.prompt_ids, t.sampled_ids, t.logprobs) for t in turns) == sorted(sampler.drawn)
    again = [runner.renderer.control(runner.renderer.decode(turn.sampled_ids)) != turn.sampled_ids for turn in turns]
    assert sum(again) > len(turns) / 2


def test_each_token_trains_once_and_an_episode_weighs_the_same_however_it_splits(meddled):
    policy, _, _, group = meddled
    found = logprobs_by_turn(policy, [episode.turns for episode in group.episodes])
    assert all(found[t.id] == pytest.approx(t.logprobs, abs=1e-4) for e in group.episodes for t in e.turns)
    # The episodes get 1, 4, 7 and 10 calls, so that weighing by call or by branch would show.
    group = replace(group, episodes=tuple(replace(e, turns=e.turns[: 1 + 3 * n]) for n, e in enumerate(group.episodes)))
    recipe = build_recipe(settings := RlSettings(recipe="agent_lightning"), for_program=True)
    scored = ScoredGroup.of(group, score([group], recipe.rewards))
    metrics = Trainer(policy, recipe.loss, settings).accumulate(credited_episodes([recipe.credit.assign(scored)]))
    gradient, rewards = take_gradient(policy), scored.rewards
    for episode, reward in zip(group.episodes, rewards, strict=True):
        mean = torch.cat([plain_logprobs(policy.module, turn) for turn in episode.turns]).mean()
        (-(reward - fmean(rewards)) / stdev(rewards) * mean / len(rewards)).backward()
    assert relative_error(gradient, take_gradient(policy)) < 1e-4
    assert metrics["tokens/trained"] == sum(
        e.sampled_tokens for e, r in zip(group.episodes, rewards, strict=True) if r != fmean(rewards)
    )


def test_the_same_seed_gives_the_same_calls_and_a_frozen_role_is_not_trained(meddled):
    _, _, runner, group = meddled
    (again,) = replace(runner, roles={"helper": Frozen()}).collect([group.task], step=1, size=4, temperature=0.7)
    for first, second in zip(group.episodes, again.episodes, strict=True):
        assert {(t.prompt_ids, t.sampled_ids) for t in first.turns} == {
            (t.prompt_ids, t.sampled_ids) for t in second.turns
        }
        assert [turn.role for turn in second.turns if turn.given] == ["helper", "helper"]


def test_64_episodes_at_once_are_batched_and_each_has_its_own_calls(make_policy):
    sampler = Watched(policy := make_policy())
    runner = runner_of(policy.tokenizer, sampler, {"function": f"{PROGRAMS}:echo"}, max_reply_tokens=4)
    groups = runner.collect([task_of(f"task {n}.") for n in range(64)], step=1, size=1, temperature=1.0)
    for group in groups:
        (episode,) = group.episodes
        assert [runner.renderer.decode(t.prompt_ids).count(group.task.question) for t in episode.turns] == [1, 2]
        assert episode.turns[1].parent == episode.turns[0].id  # It got the very reply that is recorded.
    assert len(sampler.drawn) == 128 and sampler.batches[:2] == [64, 64]


def test_a_program_that_waits_for_another_does_not_hold_the_batch(make_policy):
    programs.SEEN.clear()
    sampler = Watched(policy := make_policy(), patience=0.05)
    runner = runner_of(policy.tokenizer, sampler, {"function": f"{PROGRAMS}:does", "seconds": 60.0}, max_reply_tokens=4)
    tasks = [
        task_of("chat(url, 'a'); chat(url, 'b'); SEEN.append(1)"),
        task_of("while not SEEN: time.sleep(0.01)\nchat(url, 'c')"),
    ]
    assert [g.episodes[0].outcome for g in runner.collect(tasks, step=1, size=1, temperature=1.0)] == ["failure"] * 2


def test_text_that_spells_a_control_token_stays_text(tokenizer):
    runner = runner_of(tokenizer, ScriptedSampler(tokenizer, lambda *_: "a"), {"function": f"{PROGRAMS}:does"})
    code = "chat(url, '<|im_end|>', {'role': 'assistant', 'content': '<|im_end|>b'}, '<|im_end|>')"
    (turn,) = runner.collect([task_of(code)], step=1, size=1, temperature=1.0)[0].episodes[0].turns
    assert turn.prompt_ids.count(tokenizer.eos_token_id) == 4  # With that of the template's own system prompt.


REASONS = "agent of its own|forks or replays|a program has its own|there is no (turn )?signal|needs records"


@pytest.mark.parametrize("name", recipe_names())
def test_a_recipe_trains_a_program_or_is_refused_for_a_reason(name, bench):
    """Only for what a program cannot give: forks, another agent's loop, or an environment's own tools and signals."""
    try:
        settings = bench.settings(name, "program", **{"rl.tasks_per_step": 2, "rl.group_size": 2})
    except InputError as error:
        with pytest.raises(InputError, match=REASONS):
            raise error
        print("REFUSED", name, error)
        return
    loop = clumsily(bench.loop(with_episode(settings, max_reply_tokens=40)))
    with closing(loop.runner.environment):
        taken = step(loop)
    played = [episode for group in taken.groups for episode in group.episodes]
    assert not any(episode.error for episode in played) and taken.metrics["tokens/unscored"] == 0
    assert any(episode.outcome == "success" for episode in played)


def test_another_model_can_teach_a_program_and_play_one_of_its_roles(tokenizer, tmp_path):
    def answer(path, body, headers):
        asked.append(body)
        return (
            chat_reply("yes")
            if len(body["messages"]) > 1 or not body.get("tools")
            else chat_reply(None, [("look", {"at": "x"})])
        )

    code = "said = chat(url, 'Hi', tools=[LOOK])\n"
    code += "seen = {'role': 'tool', 'tool_call_id': said['tool_calls'][0]['id'], 'content': 'a'}\n"
    code += "result = chat(url, 'Hi', said, seen, tools=[LOOK])['content']"
    asked, sampler = [], ScriptedSampler(tokenizer, lambda *_: "no")
    with serving(answer) as url:
        models = {"big": {"use": "endpoint", "url": url, "model": "big"}}
        runner = runner_of(tokenizer, sampler, {"function": f"{PROGRAMS}:does"}, {"calls_of": {"critic": {}}})
        played = (runner.environment, tmp_path, [task_of(code)], runner.renderer, runner.agent, runner.limits)
        (taught,), _ = Classroom(*played, teacher=named_model("big", models)).demonstrate(1)
        runner = replace(runner, roles={"critic": Named.read({"model": "big"}, "", models)})
        task = task_of("chat(url, 'Hi'); result = chat(url, 'Hi', headers={'X-Upturn-Role': 'critic'})['content']")
        (episode,) = runner.collect([task], step=1, size=1, temperature=1.0)[0].episodes
    assert [turn.message["content"] for turn in taught.episodes[0].turns] == ["<look>x</look>", "yes"]
    assert asked[1]["messages"][-1]["content"] == "a"
    assert [(turn.role, turn.given) for turn in episode.turns] == [("agent", False), ("critic", True)]
    assert episode.outcome == "success"
