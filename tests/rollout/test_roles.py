"""Agents with several roles, and the weights that speak for them."""

import json
from contextlib import closing
from dataclasses import replace

import pytest
import torch
from transformers import AutoModelForCausalLM

from tests.clumsy import clumsily, step
from tests.doubles import TASK, ScriptedSampler, nudge, plain_logprobs
from tests.rollout.test_contexts import prompts
from upturn.engines.policy import Policy
from upturn.evaluation.briefs import briefs_of
from upturn.evaluation.policies import evaluate
from upturn.evaluation.results import summarise
from upturn.export import export
from upturn.models import named_model
from upturn.records import Stop
from upturn.rewards.judge import Judge
from upturn.rollout.agents.checked import Checked
from upturn.rollout.agents.delegating import Delegating
from upturn.rollout.agents.graded import Graded
from upturn.rollout.agents.reflecting import Reflecting
from upturn.rollout.agents.workflow import Workflow
from upturn.rollout.demonstrations import Classroom
from upturn.training.verifier import margins

RIGHT, WRONG, FINISH = "<write>x</write><finish></finish>", "<write>y</write><finish></finish>", "<finish></finish>"
EVEN = {"rl.rewards.even.use": "tests.own_parts:Even", "episode.max_reply_tokens": 6}


def test_a_checker_sends_an_answer_back_and_is_scored_against_the_truth(tokenizer):
    episode, seen = prompts(tokenizer, Checked(attempts=3), [WRONG, "WRONG", RIGHT, "So: RIGHT."])
    marks = [(turn.role, turn.signals.get("right"), turn.signals.get("true_check")) for turn in episode.turns]
    assert marks == [("agent", 0, None), ("checker", None, 1), ("agent", 1, None), ("checker", None, 1)]
    assert episode.verdict.success and WRONG in seen[1] and Checked().again in seen[2]


def test_a_checker_that_doubts_a_right_answer_undoes_it(tokenizer):
    episode, _ = prompts(tokenizer, Checked(), [RIGHT, "WRONG", WRONG])
    assert not episode.verdict.success and episode.turns[1].signals["true_check"] == 0


def test_an_answer_stands_if_the_checker_runs_out_of_context(tokenizer):
    room = len(prompts(tokenizer, Checked(), [RIGHT, "RIGHT"])[0].turns[0].prompt_ids) + 60
    episode, _ = prompts(tokenizer, Checked(instruction="Check. " * 200), [RIGHT], max_tokens=room)
    assert episode.stop is Stop.TOKEN_LIMIT and episode.verdict.success


def test_a_checkers_own_calls_are_taken_back(tokenizer):
    episode, _ = prompts(tokenizer, Checked(tests=2), [WRONG, "<write>x</write>", FINISH, "RIGHT"])
    assert episode.turns[1].observation[0]["content"] == "x" and not episode.verdict.success


def test_a_checkers_word_is_a_signal_whatever_the_truth(tokenizer):
    for answer, word in ((WRONG, "RIGHT"), (RIGHT, "WRONG"), (RIGHT, "Hm.")):
        episode, _ = prompts(tokenizer, Graded(tests=1), [answer, "<write>x</write>", word])
        assert [turn.signals.get("approved") for turn in episode.turns] == [None, None, word == "RIGHT"]
        assert episode.verdict.success == (answer == RIGHT)


def test_helpers_with_a_cache_see_what_is_done_and_do_nothing_twice(tokenizer):
    replies = ["<delegate>a</delegate><delegate>b</delegate><delegate>a</delegate>", RIGHT, WRONG, FINISH]
    episode, seen = prompts(tokenizer, Delegating(cache=True), replies)
    assert [turn.role for turn in episode.turns] == ["agent", "helper", "helper", "agent"]
    assert f"Done: a\n{RIGHT}\nYour part: b" in seen[2] and seen[3].count(f"Helper: {RIGHT}") == 2


def test_each_attempt_has_a_fresh_environment_and_no_word_of_the_truth(tokenizer):
    first, second = (prompts(tokenizer, Reflecting(attempts=2), [own, "Hm.", FINISH]) for own in (RIGHT, WRONG))
    assert [turn.signals.get("right") for turn in first[0].turns] == [1, None, 0]
    assert first[1][2].replace(RIGHT, WRONG) == second[1][2]


def test_a_helper_has_its_own_context_and_cannot_end_the_episode(tokenizer):
    replies = ["<delegate>a</delegate><delegate>b</delegate>", "<write>secret</write>", RIGHT, FINISH]
    episode, seen = prompts(tokenizer, Delegating(helpers=1), replies)
    assert [turn.role for turn in episode.turns] == ["agent", "helper", "helper", "agent"]
    assert "Your part: a" in seen[1] and "<delegate>" not in seen[1] and not episode.verdict.success
    assert f"Helper: {RIGHT}" in seen[3] and "no helper is left" in seen[3] and "secret" not in seen[3]


def test_a_workflow_follows_its_routes_and_recalls_the_planner_in_trouble(tokenizer):
    nodes = [
        {"role": "planner", "routes": {"AGAIN": "planner"}},
        {"role": "agent", "acts": 9, "finishes": True, "on_trouble": "planner", "sees": "messages"},
    ]
    replies = ["AGAIN", "Plan A.", "<write>x</write>", "<nonsense></nonsense>", "Plan B.", FINISH]
    episode, seen = prompts(tokenizer, Workflow.read({"nodes": nodes}), replies)
    assert [turn.role[0] for turn in episode.turns] == list("ppaapa") and episode.verdict.success
    assert "planner: Plan A." in seen[2] and "agent: <write>x</write>" in seen[4] and "<write>" not in seen[0]


def test_simultaneous_roles_hear_of_each_other_only_after_the_round(tokenizer):
    nodes = [{"role": "one", "acts": 1}, {"role": "two", "acts": 1, "finishes": True}]
    replies = ['<repeat>{"text": "ping", "times": 2}</repeat>', "<write>x</write>", FINISH, FINISH]
    episode, seen = prompts(tokenizer, Workflow.read({"nodes": nodes, "simultaneous": True}), replies)
    assert "ping" not in seen[1] and "pingping" in seen[3] and episode.stop is Stop.DONE
    assert [turn.signals.get("round") for turn in episode.turns] == [None, 1, None, None]


@pytest.mark.parametrize("game", ["nim", "Nim-v0"])
def test_self_play_has_opposite_rewards_and_evaluation_meets_the_fixed_opponent(bench, game):
    loop = clumsily(bench.loop(bench.settings("spiral", **{"env.game": game})))
    with closing(loop.runner.environment):
        episodes = [episode for group in loop.collect() for episode in group.episodes]
        examined = loop.runner.collect(loop.tasks, step="evaluation", size=1, temperature=0.0)
    ended = [e.verdict.signals for e in episodes if "partner_return" in e.verdict.signals]
    signs = {(own["return"] > 0, own["partner_return"] > 0) for own in ended if own["return"]}
    assert signs == {(True, False), (False, True)}
    opening = next(t.prompt_ids for e in episodes for t in e.turns if t.role == "partner")
    assert "pile" in loop.runner.renderer.decode(opening)
    assert {turn.role for group in examined for turn in group.episodes[0].turns} == {"agent"}


def test_in_self_play_a_reply_that_is_cut_costs_as_much_as_a_bad_move(bench):
    loop = bench.loop(bench.settings("spiral", **{"rl.tasks_per_step": 1, "rl.group_size": 1}))
    rewards = []
    for reply in ("<move>z 9</move>", "z" * 5000):
        sampler = ScriptedSampler(loop.policy.tokenizer, lambda *_, reply=reply: reply)
        loop.runner = replace(loop.runner, sampler=sampler)
        rewards += [score.reward for score in loop.score(loop.collect()).values()]
    assert rewards == [-1.5, -1.5]


def test_the_cold_start_teaches_the_user_who_alone_knows_the_facts(bench):
    loop = bench.loop(bench.settings("trained_user"))
    runner = loop.runner
    room = Classroom(
        runner.environment, runner.assets, loop.tasks, runner.renderer, runner.agent, runner.limits, roles=runner.roles
    )
    episodes = [group.episodes[0] for group in room.demonstrate(3)[0]]
    spoken = [turn for episode in episodes for turn in episode.turns if turn.role == "partner"]
    assert spoken and all(turn.signals["faithful"] == 1 and not turn.given for turn in spoken)
    for turn in (turn for episode in episodes for turn in episode.turns):
        assert ("You are a customer" in runner.renderer.decode(turn.prompt_ids)) == (turn.role == "partner")


def differs(first, second):
    return not all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("tuning", ["lora", "full"])
def test_each_role_is_sampled_and_trained_with_its_own_weights(bench, tmp_path, tuning):
    from upturn.loop import Loop
    from upturn.training.checkpoints import save_checkpoint

    nodes = [{"role": "a"}, {"role": "b"}, {"role": "agent", "acts": 1, "finishes": True}]
    changes = {"rl.agent.nodes": nodes, "rl.roles": {"planner": None, "a": {"use": "own"}, "b": {"use": "frozen"}}}
    changes |= {"model.tuning": tuning, "rl.optimizer": "adamw", "sft.optimizer": "adamw", "rl.update.epochs": 2}
    settings = bench.settings("planner_executor", **changes, **EVEN)
    save_checkpoint(tmp_path / "start", nudge(Policy(settings.model)))
    loop = Loop(settings, *bench.tasks(settings), tmp_path / "start")
    start = loop.policy.copy_of_weights()
    step(loop)
    sets = [loop.policy.weights(), loop.policy.roles["a"], start]
    assert all(map(differs, sets, sets[1:] + sets[:1])) and not differs(loop.policy.roles["b"], start)

    groups = loop.collect()
    for turn in groups[0].episodes[0].turns:
        with torch.no_grad(), loop.policy.wearing(turn.role):
            assert plain_logprobs(loop.policy.module, turn).tolist() == pytest.approx(turn.logprobs, abs=1e-4)
        assert turn.given == (turn.role == "b")
    assert step(loop, groups).metrics["sampler_gap"] < 1e-5
    loop.save_agent(tmp_path / "end")
    assert not differs(Policy(settings.model, tmp_path / "end").roles["a"], loop.policy.roles["a"])

    export(settings, tmp_path / "end", loop.tasks[0], loop.runner.assets, tmp_path / "out")
    with torch.no_grad(), loop.policy.wearing("a"):
        exported = AutoModelForCausalLM.from_pretrained(tmp_path / "out/roles/a")
        assert plain_logprobs(exported, turn) == pytest.approx(plain_logprobs(loop.policy.module, turn), abs=1e-3)


@pytest.mark.parametrize("loss", ["labels", "pairs"])
def test_a_verifier_learns_picks_the_best_sample_and_serves_as_a_judge(bench, tmp_path, loss):
    changes = {"rl.annotate.v": {"use": "verifier", "loss": loss}, "rl.update.use": "none", "rl.tasks_per_step": 1}
    settings = bench.settings("grpo", **changes, **{"evaluation.samples": 2, "evaluation.temperature": 1.0})
    loop = clumsily(bench.loop(settings))
    loop.tasks = loop.tasks[:1]
    groups = loop.collect()
    first, *_, last = (step(loop, groups).metrics for _ in range(12))
    assert last["v/loss"] < 0.9 * first["v/loss"]
    loop.save_agent(tmp_path)
    episode, start = groups[0].episodes[0], str(tmp_path / "roles/verifier")
    model = named_model("v", {"v": {"use": "local", "model": settings.model.name, "start": start, "precision": "fp32"}})
    chance = torch.tensor(margins(loop.policy, [episode])).sigmoid().item()
    assert Judge(model=model, top=1, show_reference=False)(TASK, episode) == pytest.approx(chance, abs=1e-4)

    short = settings.model_copy(update={"episode": settings.episode.model_copy(update={"max_reply_tokens": 3})})
    (examined,) = evaluate(short, tmp_path, loop.tasks, loop.runner.assets, label="rl")
    assert all("verifier" in own.verdict.signals for own in examined.episodes)
    scored = [
        replace(e, verdict=replace(e.verdict, signals={"verifier": float(e.verdict.success)}))
        for e in groups[0].episodes
    ]
    figures = summarise(briefs_of([replace(groups[0], episodes=tuple(scored))]))
    assert figures["success"] < figures["verified"] == figures["verified_high"] == 1
    assert "verifier" not in json.dumps(summarise(briefs_of(groups)))
