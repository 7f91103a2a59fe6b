"""What each explorer does to a group. `test_recipe_steps.py` trains on all of them."""

from contextlib import closing
from dataclasses import replace

import pytest
import torch

from tests.clumsy import Clumsy, clumsily, step, wrong
from tests.doubles import TASK, ScriptedSampler, episode_of, plain_logprobs, runner_for, turn_of
from upturn.credit import credited_episodes
from upturn.engines.sampler import Sample
from upturn.rollout.explorers.best_first import BestFirst
from upturn.rollout.explorers.contrasting_tails import efforts
from upturn.rollout.explorers.uct_tree import UctTree
from upturn.rollout.explorers.uncertain_tree import UncertainTree
from upturn.rollout.explorers.unsettling import Unsettling
from upturn.rollout.script import Script


def stepped(bench, name, steps=1, **changes):
    loop = clumsily(bench.loop(bench.settings(name, **changes)))
    with closing(loop.runner.environment):
        return loop, [step(loop) for _ in range(steps)][-1]


def episodes_of(taken):
    return [episode for group in taken.groups for episode in group.episodes]


def text_of(loop, ids):
    return loop.runner.renderer.decode(ids)


@pytest.mark.parametrize("name", ["tree_grpo", "at2po", "refuel", "sight"])
def test_a_tree_has_the_groups_size_and_samples_fewer_tokens_than_it_holds(bench, name):
    _, taken = stepped(bench, name, **{"rl.group_size": 6})
    assert [len(group.episodes) for group in taken.groups] == [6] * 3 and taken.metrics["tokens/reused"] > 0


def path(name, *surprises, shared=(), success=False):
    turns = [*shared]
    for surprise in surprises:
        turns.append(turn_of(f"{name}/{len(turns)}", [1], [2], [-surprise], parent=turns[-1].id if turns else None))
    return episode_of(name, turns, success)


def test_where_each_tree_forks():
    first = path("a", 0.1, 0.5, 9.0)
    episodes = [first, path("b", 0.3, 1.0, success=True), path("c", 0.48, 0.1, shared=first.turns[:1])]

    def chosen(tree, count):
        return [(episode.id, turn) for episode, turn in tree.choose(episodes, count, None)]

    assert chosen(UncertainTree(), 3) == [("a", 1), ("c", 1), ("b", 0)]
    assert chosen(UncertainTree(last_turns=True), 1) == [("a", 2)]
    assert chosen(BestFirst(width=2), 2) == [("c", 2), ("a", 2)]
    assert chosen(UctTree(), 1) == [("b", 1)]


def test_thoughts_stay_only_before_the_steps_that_raise_the_policys_success(bench):
    loop = bench.loop(bench.settings("long_short", "sql", **{"env.teacher_tries": 0, "rl.group_size": 2}))
    calls = loop.context.taught(task := loop.tasks[0])[1]

    class KnowsAllButTheLastStep(Script):
        async def __call__(self, play, request):
            last = len(play.log) >= len(calls) - 1
            said = "Hm." if play.cue.example else wrong(calls[-1]) if last else calls[len(play.log)]
            return Sample(ids := play.cue.chat.renderer.write(said), (-1.0,) * len(ids), 0)

    runner = replace(loop.runner, sampler=KnowsAllButTheLastStep())
    with closing(runner.environment):
        (group,) = runner.collect([task], step=1, size=2, temperature=1.0, training=loop.context)
    (kept,) = (episode for episode in group.episodes if not episode.aside)
    thoughts = [turn.message["content"] for turn in kept.turns if turn.role == "long"]
    assert kept.outcome == "success" and len(group.episodes) == 2 + 2 * len(calls)
    assert thoughts[0] == "Go on." and thoughts[-1].startswith("submit SELECT")


def test_branpo_tries_hardest_at_hard_tasks_and_sets_agreeing_tails_aside(bench):
    cases = [(1, True, False), (0.25, False, False), (0.75, True, True), (0.75, True, False), (0.9, True, False)]
    assert [efforts(*case) for case in cases] == [[1], [1, 1, 2, 2, 3, 3], [2] * 5, [1, 1, 2, 2], []]
    _, taken = stepped(bench, "branpo")
    every = {episode.id: episode for episode in episodes_of(taken)}
    tails = [episode for episode in every.values() if episode.root]
    assert {tail.aside for tail in tails} == {True, False}
    assert all(tail.outcome == every[tail.root].outcome for tail in tails if tail.aside)
    assert not any(entry.episode.aside for entry in credited_episodes(taken.advantages))


class Sure(ScriptedSampler):
    async def sample(self, request):
        drawn = await super().sample(request)
        return Sample(drawn.ids, (-1.0 - 0.1 * len(self.requests),) * len(drawn.ids), 0)


def test_thinking_that_has_settled_is_closed_by_tokens_that_are_no_targets(tokenizer):
    replies = iter(["<think>" + "well " * 30 + "</think><write>y</write>", "<write>x</write><finish></finish>"])
    runner = runner_for(tokenizer, Sure(tokenizer, lambda *_: next(replies)))
    (episode,) = (
        replace(runner, explorer=Unsettling(window=12)).collect([TASK], step=1, size=1, temperature=1)[0].episodes
    )
    thought, action = episode.turns
    assert len(thought.sampled_ids) == len(thought.logprobs) == 13 and episode.verdict.success
    assert (
        tokenizer.decode(action.prompt_ids) == tokenizer.decode(thought.prompt_ids + thought.sampled_ids) + "</think>"
    )


@pytest.mark.parametrize(("change", "requests"), [(0.05, 2), (0.15, 3), (0.9, 4)])
def test_a_turn_as_sure_as_the_last_is_drawn_again_before_the_environment_sees_it(tokenizer, change, requests):
    sampler = Sure(tokenizer, lambda *_: f"<write>{len(sampler.requests)}</write>")
    runner = replace(runner_for(tokenizer, sampler, max_turns=2), explorer=Unsettling(change=change))
    (episode,) = runner.collect([TASK], step=1, size=1, temperature=1)[0].episodes
    assert episode.turns[1].observation[0]["content"] == f"1 {requests}"
    assert len({request.seed for request in sampler.requests}) == requests


def test_only_a_group_that_fails_is_guided_and_the_guide_is_never_a_target(bench):
    from upturn.rollout.script import Script

    class Finishing(Script):
        """It can only finish a last reply that has been begun."""

        async def __call__(self, play, request):
            whole = play.cue.chat.renderer.write(loop.context.taught(play.task)[1][-1])
            begun, is_easy = len(request.prompt) - len(play.cue.chat.prompt), play.task is loop.tasks[0]
            knows = (begun > len(whole) // 2 or is_easy) and play.name[-1] in "02"
            ids = whole[begun:] if knows else play.cue.chat.renderer.write("Hm.")
            return Sample(ids, (-1.0,) * len(ids), 0)

    loop = bench.loop(bench.settings("pope", **{"rl.explorer.shares": [0.1, 0.8, 0.9]}))
    loop.runner = replace(loop.runner, sampler=Finishing())
    taken = step(loop)
    assert sorted(sum(group.task is task for group in taken.groups) for task in loop.tasks) == [1, 3, 3]
    assert taken.metrics["success_unaided"] == pytest.approx(1 / 6) and len(taken.advantages) == 5
    trained = [turn for entry in credited_episodes(taken.advantages) for turn in entry.episode.turns]
    assert not any(turn.given for turn in trained) and any(t.given for e in episodes_of(taken) for t in e.turns)


@pytest.mark.parametrize("plays", ["start", "end"])
def test_a_guide_plays_the_start_or_the_end(bench, plays):
    _, taken = stepped(bench, "rlgf", **{"rl.explorer.plays": plays, "episode.max_turns": 6})
    patterns = {"".join("g" if t.given else "p" for t in e.turns) for e in episodes_of(taken) if not e.aside}
    wanted, never = ("gp", "pg") if plays == "start" else ("pg", "gp")
    assert any(wanted in own for own in patterns) and not any(never in own for own in patterns)


def test_an_earlier_policys_turn_has_its_log_probabilities_and_an_importance_weight(bench):
    changes = {"rl.explorer": {"use": "earlier_policies", "every": 9}, "episode.max_reply_tokens": 6}
    loop = bench.loop(bench.settings("grpo", **changes, **{"rl.rewards.even.use": "tests.own_parts:Even"}))
    step(loop)
    groups = loop.collect()
    turns = [turn for group in groups for episode in group.episodes for turn in episode.turns]
    assert {turn.policy_version for turn in turns} == {0, 1}
    for turn in turns:
        with (
            torch.no_grad(),
            loop.policy.holding(loop.policy.copy_of_weights() if turn.policy_version else loop.context.start_weights),
        ):
            assert plain_logprobs(loop.policy.module, turn).tolist() == pytest.approx(turn.logprobs, abs=1e-4)
    assert "truncated_share" in step(loop, groups).metrics


def test_the_second_of_a_chain_starts_with_the_firsts_functions(bench):
    loop, taken = stepped(bench, "sage")
    paid = [episode for episode in episodes_of(taken) if episode.verdict.signals["skill"]]
    seconds = [episode for episode in paid if episode.turns[0].given]
    assert len(paid) == 2 * len(seconds) > 0 and {episode.outcome for episode in paid} == {"success"}
    assert "def do_schema" in text_of(loop, seconds[0].turns[0].sampled_ids)
    assert all(a.task.family != b.task.family for a, b in zip(taken.groups[::2], taken.groups[1::2], strict=True))


def test_a_mended_attempt_is_trained_without_its_critique(bench):
    loop, taken = stepped(bench, "rltf")
    entries = credited_episodes(taken.advantages)
    written = [entry for entry in entries if entry.episode.turns[0].logprobs is None]
    assert written and all(entry.episode.outcome == "success" and entry.advantages[0] > 0 for entry in written)
    assert not any("earlier attempt" in text_of(loop, t.prompt_ids) for e in entries for t in e.episode.turns)
    assert all("earlier attempt" in text_of(loop, e.turns[0].prompt_ids) for e in episodes_of(taken) if e.aside)


@pytest.mark.parametrize("name", ["agent_r", "mucode"])
def test_a_failures_beginning_is_context_for_a_successs_end(bench, name):
    loop, taken = stepped(bench, name, **{"rl.group_size": 8, "episode.max_turns": 6})
    spliced = [e for e in episodes_of(taken) if e.turns[-1].logprobs is None and e.turns[0].given and not e.aside]
    assert spliced and {episode.outcome for episode in spliced} == {"success"}
    assert taken.metrics["success_unaided"] < taken.metrics["success"]
    trained = {entry.episode.id: entry.episode.turns for entry in credited_episodes(taken.advantages)}
    for episode in spliced:
        assert trained[episode.id] == tuple(turn for turn in episode.turns if not turn.given)
        said = text_of(loop, trained[episode.id][0].sampled_ids)
        assert name == "mucode" or said.partition("\n")[0] in loop.recipe.explorer.reflections


class Mumbling(Clumsy):
    def _action(self, play, request, calls, done):
        return f"Hm {request.seed % 1000}."


def test_a_paused_episode_goes_on_with_the_new_weights_and_each_turn_is_trained_on_once(bench):
    changes = {"rl.explorer.use": "continuing", "rl.explorer.after": "malformed", "rl.tasks_per_step": 2}
    changes |= {"rl.rewards.format.use": "turn_signal", "rl.rewards.format.name": "malformed"}
    loop = bench.loop(bench.settings("grpo", **changes, **{"episode.max_turns": 3, "rl.group_size": 2}))
    loop.runner = replace(loop.runner, sampler=Mumbling(loop, False))
    with closing(loop.runner.environment):
        steps = [step(loop) for _ in range(4)]
    tasks = [[group.task.id for group in taken.groups] for taken in steps]
    assert tasks[0] == tasks[1] == tasks[2] and len(tasks[3]) == 2
    for number, taken in enumerate(steps):
        for episode in episodes_of(taken):
            assert [turn.policy_version for turn in episode.turns] == [*[None] * (number % 3), number]
            assert episode.turns[-1].signals.get("paused", 0) == (number != 2)
            assert taken.scores[episode.id].parts["format"] == 1
        assert [len(entry.episode.turns) for entry in credited_episodes(taken.advantages)] == [1] * 4
    for first, last in zip(episodes_of(steps[0]), episodes_of(steps[2]), strict=True):
        begun = first.turns[0].prompt_ids + first.turns[0].sampled_ids
        assert last.turns[-1].prompt_ids[: len(begun)] == begun
