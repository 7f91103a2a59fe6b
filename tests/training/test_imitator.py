"""Side models that learn to answer requests, and then stand in for what they have learnt from."""

import json
from contextlib import closing
from dataclasses import replace

import pytest
import torch

from tests.clumsy import clumsily, step
from tests.doubles import plain_logprobs, turn_of
from tests.servers import chat_reply, serving
from upturn.annotators.apprentice import Apprentice
from upturn.errors import InputError
from upturn.models import ChatModel, Exchange, named_model
from upturn.recipes import environment_of, recipe_of
from upturn.recipes.fit import require_fit_to
from upturn.rewards.judge import Judge
from upturn.scores import ScoredGroup
from upturn.training.imitator import Imitator

ASKED = [{"role": "user", "content": "Well?"}]


def saved_as_model(loop, name, folder):
    loop.save_agent(folder)
    start = str(folder / "roles" / name)
    return {"use": "local", "model": loop.settings.model.name, "start": start, "precision": "fp32"}


@pytest.mark.parametrize("pass_tokens", [64, 4096])
def test_the_loss_is_the_weighted_cross_entropy_of_the_replies_and_the_policy_stays(bench, pass_tokens):
    loop = bench.loop(bench.settings("grpo", **{"model.pass_tokens": pass_tokens}))
    renderer, before = loop.runner.renderer, loop.policy.copy_of_weights()
    exchanges = [Exchange(ASKED, {"yes": 0.25, "no, never": 0.75}), Exchange([{**ASKED[0], "content": "So"}], {"a": 1})]
    rows = [(renderer.opening(e.messages)[1], renderer.write(t), w) for e in exchanges for t, w in e.replies.items()]
    with torch.no_grad():
        total = sum(w * plain_logprobs(loop.policy.module, turn_of("", *ids)).sum().item() for *ids, w in rows)
    imitator = Imitator("apprentice", loop.context, None)
    assert imitator.fit(exchanges)["loss"] == pytest.approx(-total / sum(w * len(ids) for _, ids, w in rows))
    assert all(
        torch.equal(weight, before[key]) and weight.grad is None for key, weight in loop.policy.weights().items()
    )
    assert imitator.fit([]) == imitator.fit([Exchange([{**ASKED[0], "content": "z " * 70_000}], {"a": 1})]) == {}


def test_a_simulator_learns_from_the_very_requests_that_the_desk_would_make(bench, tmp_path):
    loop = clumsily(bench.loop(bench.settings("diaggym", **{"rl.tasks_per_step": 1, "rl.update.use": "none"})))
    groups = loop.collect()
    first, *_, last = (step(loop, groups).metrics for _ in range(4))
    assert first["simulator/requests"] == 8 and last["simulator/loss"] < first["simulator/loss"]

    task, asked = groups[0].task, []
    known = {json.dumps(own.messages): min(own.replies) for own in loop.runner.environment.simulation(task)}
    with serving(lambda _, body, __: asked.append(body) or chat_reply(known[json.dumps(body["messages"])])) as url:
        changes = {"models.m": {"use": "endpoint", "url": url, "model": "m"}, "env.simulator": "m"}
        desk = environment_of(bench.settings("diaggym", **changes))._desk(task.input, loop.runner.assets)
        assert {name: desk.test(name) for name in task.input["readings"]} == task.input["readings"] and len(asked) == 8

    changes["models.m"] = saved_as_model(loop, "simulator", tmp_path) | {"max_reply_tokens": 3}
    again = clumsily(bench.loop(bench.settings("diaggym", **changes)))
    with closing(again.runner.environment):
        assert all(episode.verdict for group in again.collect() for episode in group.episodes)


def test_an_apprentice_learns_the_rubric_and_each_grade_once(bench):
    def expert(_, body, __):
        return chat_reply("SCORE: 1, 0" if "Grade" in body["messages"][0]["content"] else "Be right.\nBe brief.")

    with serving(expert) as url:
        changes = {"models.expert": {"use": "endpoint", "url": url, "model": "m"}, "rl.tasks_per_step": 1}
        loop = clumsily(bench.loop(bench.settings("rubric_judge", **changes)))
        (group,) = loop.collect()
        twice = replace(group, episodes=(group.episodes[0], replace(group.episodes[0], id="twin")))
        found = loop.recipe.annotate["apprentice"].exchanges([ScoredGroup.of(twice, loop.score([twice]))], loop.context)
    assert [{text for text, weight in own.replies.items() if weight} for own in found] == [
        {"SCORE of number 1: 1", "SCORE of number 2: 0"},
        {"Be right.\nBe brief."},
    ]


class Constant(ChatModel):
    grade: float

    def chat(self, *_, **__):
        raise AssertionError

    def grades(self, messages, count, top):
        return [self.grade] * count


@pytest.mark.parametrize("grade", [0.1, 0.9])
def test_an_apprentice_comes_to_grade_as_its_master_does(bench, tmp_path, grade):
    loop = clumsily(bench.loop(bench.settings("rubric_judge", **{"rl.tasks_per_step": 1, "rl.group_size": 2})))
    loop.recipe.annotate["apprentice"] = Apprentice(reward=Judge(model=Constant(grade=grade), top=1))
    (group,) = loop.collect()
    group = replace(group, episodes=(group.episodes[0], replace(group.episodes[0], id="twin")))
    for _ in range(20):
        step(loop, [group])
    model = named_model("m", {"m": saved_as_model(loop, "apprentice", tmp_path)})
    assert Judge(model=model, top=1)(group.task, group.episodes[0]) == pytest.approx(grade, abs=0.15)


def test_a_side_model_with_nothing_to_learn_from_is_refused(bench):
    with pytest.raises(InputError, match=r"rl\.annotate\.a\.reward: it asks no model"):
        recipe_of(bench.settings("grpo", **{"rl.annotate.a": {"use": "apprentice", "reward": "verdict"}}))
    with pytest.raises(InputError, match=r"rl\.annotate\.s needs records"):
        settings = bench.settings("grpo", "service", **{"rl.annotate.s.use": "simulator"})
        require_fit_to(environment_of(settings), recipe_of(settings), settings)
