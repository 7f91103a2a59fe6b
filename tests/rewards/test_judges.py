import json
import shutil
from dataclasses import replace

import pytest
import torch
import transformers

from tests.groups import episode_with, task_named
from tests.servers import chat_reply, serving
from upturn.errors import InputError
from upturn.models import named_model
from upturn.parts import build_part
from upturn.records import Group
from upturn.rewards import Reward

TASK = task_named("t")
STAGES = [[{"text": "a", "weight": 3, "required": True}, "b"], ["c"]]
JUDGES = [
    {"use": "judge"},
    {"use": "turn_judge"},
    {"use": "checklist", "stages": STAGES},
    {"use": "rubric"},
    {"use": "ranking"},
    {"use": "useful_calls"},
]


def said(name, *texts, success=True):
    episode = episode_with(name, len(texts), success=success, opening=({"role": "user", "content": "Go."},))
    messages = ({"role": "assistant", "content": text} for text in texts)
    return replace(episode, turns=tuple(replace(t, message=m) for t, m in zip(episode.turns, messages, strict=True)))


def judged(spec, answer, *episodes, task=TASK):
    """`answer` is the reply, or makes it from the instruction and the case."""

    def respond(path, body, headers):
        system, user = (message["content"] for message in body["messages"])
        reply = answer(system, json.loads(user)) if callable(answer) else answer
        return chat_reply(reply) if isinstance(reply, str) else reply

    with serving(respond) as url:
        models = {"j": {"use": "endpoint", "url": url, "model": "m", "retries": 0}}
        reward = build_part(Reward, spec | {"model": "j"}, "", models)
        return list(reward.of_groups([Group(task, episodes or (said("e", "x", "y", "z"),))]).values())


@pytest.mark.parametrize("spec", JUDGES, ids=lambda spec: spec["use"])
@pytest.mark.parametrize(
    "reply", [(500, {}, {}), "", "Good.", "SCORE: 11, 11, 11", "SCORE: 1, 1, 1, 1, 1", "SCORE: -1"]
)
def test_a_judges_failure_is_unscored(spec, reply):
    assert judged(spec, reply) == [None]


def test_a_grade_for_each_turn():
    assert judged({"use": "turn_judge"}, "Well.\nSCORE: 10, 0, 5") == [[1, 0, 0.5]]
    assert judged({"use": "turn_judge", "top": 2, "average": True}, "**Scores:** [2, 2, 2]") == [[1 / 3] * 3]


@pytest.mark.parametrize(("reply", "earned"), [("1, 0, 1", (0.75 + 1) / 2), ("0, 1, 1", 0.25 / 2)])
def test_a_checklist_stops_at_a_required_item(reply, earned):
    assert judged({"use": "checklist", "stages": STAGES}, f"SCORE: {reply}") == [earned]


def test_a_task_can_bring_its_own_checklist():
    spec = {"use": "checklist", "key": "list", "stages": STAGES}
    assert judged(spec, "SCORE: 1, 0", task=task_named("t", input={"list": [["x", "y"]]})) == [0.5]
    with pytest.raises(InputError, match="the checklist under list of the task 't'"):
        judged(spec, "SCORE: 1", task=task_named("t", input={"list": "x"}))


def test_siblings_are_held_to_one_rubric():
    written = []

    def answer(instruction, case):
        if "items" not in case:
            return written.append(case) or "1. Is polite\n- Is right\n\n- Is right"
        assert case["items"] == {"1": "Is polite", "2": "Is right"}
        return "SCORE: 1, 1" if "good" in str(case["conversation"]) else "SCORE: 1, 0"

    episodes = said("a", "good"), said("b", "bad")
    assert judged({"use": "rubric"}, answer, *episodes) == [1, 0.5] and len(written) == 1
    assert judged({"use": "rubric", "all_or_nothing": True}, answer, *episodes) == [1, 0]


def test_a_ranking_sees_equal_episodes_once_and_in_an_order_of_its_own():
    def by_place(instruction, case):
        return "SCORE: " + ", ".join(case["attempts"])

    episodes = [said(str(n), text) for n, text in enumerate("abca")]
    found = judged({"use": "ranking"}, by_place, *episodes)
    assert found[0] == found[3] and sorted(found[:3]) == [0.1, 0.2, 0.3]
    assert judged({"use": "ranking"}, by_place, *episodes[::-1]) == found[::-1]


def test_redundant_calls_cost_a_success_and_useful_ones_earn_a_failure_a_little():
    episodes = said("won", *"abcde"), said("lost", *"abcde", success=False)
    assert judged({"use": "useful_calls"}, "SCORE: 1, 1, 1, 0", *episodes) == [0.75, 0.4 * 2 / 8]


def test_a_closed_gate_asks_no_judge():
    with serving(lambda *_: (401, {}, {})) as url:
        spec = {"use": "gate", "when": "verdict", "then": {"use": "judge", "model": "j"}}
        gate = build_part(Reward, spec, "", {"j": {"use": "endpoint", "url": url, "model": "m"}})
        assert gate(TASK, said("e", "x", success=False)) == 0


def test_a_local_judges_grade_is_the_mean_under_its_probabilities(model_folder):
    folder = str(model_folder("llama"))
    judge = named_model("j", {"j": {"use": "local", "model": folder, "precision": "fp32"}})
    messages = [{"role": "system", "content": "Grade."}, {"role": "user", "content": "x"}]
    model, tokenizer = (
        k.from_pretrained(folder) for k in (transformers.AutoModelForCausalLM, transformers.AutoTokenizer)
    )
    prompt = tokenizer.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)

    def likelihood(grade):
        ids = torch.tensor([tokenizer.encode(f"{prompt}SCORE: {grade}<|im_end|>", add_special_tokens=False)])
        return -model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)

    expected = torch.tensor([likelihood(grade) for grade in range(11)]).softmax(0) @ torch.arange(11.0)
    assert judge.grades(messages, 1, 10) == [pytest.approx(expected.item(), abs=1e-2)]
    assert judge.chat(messages) == judge.chat(messages)


def test_an_episode_too_long_for_a_local_judge_is_unscored(model_folder):
    models = {"j": {"use": "local", "model": str(model_folder("llama"))}}
    judge = build_part(Reward, {"use": "judge", "model": "j"}, "", models)
    assert 0 < judge(TASK, said("e", "x")) < 1 and judge(TASK, said("e", "q " * 5000)) is None


@pytest.mark.parametrize("labels", [1, 2])
def test_a_reward_model_scores_as_transformers_does(model_folder, tmp_path, labels):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(model_folder("llama"), num_labels=labels)
    tokenizer = transformers.AutoTokenizer.from_pretrained(model_folder("llama"))
    for own in (model, tokenizer):
        own.save_pretrained(tmp_path)
    reward = build_part(Reward, {"use": "reward_model", "model": str(tmp_path), "precision": "fp32"}, "")
    episode = said("e", "x")
    logits = model(**tokenizer.apply_chat_template(episode.conversation, return_tensors="pt")).logits[0]
    expected = logits.sigmoid()[0] if labels == 1 else logits.softmax(0)[1]
    assert reward.weights_digest() and reward(TASK, episode) == pytest.approx(expected.item(), abs=1e-5)
    assert reward(TASK, said("e", "q " * 5000)) is None


@pytest.mark.parametrize(
    ("use", "labels", "spoil", "message"),
    [
        ("reward_model", None, None, "the reward model: .* no sequence classifier; use a chat model as a `judge`"),
        ("reward_model", 3, None, "has 3 labels"),
        ("judge", 1, None, r"models\.j: .* use it as a `reward_model`"),
        ("judge", None, "model.safetensors", r"models\.j: .* has no weights"),
        ("judge", None, "chat_template.jinja", r"models\.j: .* has no chat template"),
    ],
)
def test_a_model_that_cannot_serve_is_refused_before_it_is_loaded(model_folder, tmp_path, use, labels, spoil, message):
    folder = shutil.copytree(model_folder("llama"), tmp_path / "m")
    if labels:
        transformers.AutoModelForSequenceClassification.from_pretrained(folder, num_labels=labels).save_pretrained(
            folder
        )
    if spoil:
        (folder / spoil).unlink()
    models = {"j": {"use": "local", "model": str(folder)}}
    reward = build_part(Reward, {"use": use, "model": "j" if use == "judge" else str(folder)}, "", models)
    with pytest.raises(InputError, match=message):
        [member.weights_digest() for member in reward.members()]


def test_damaged_weights_are_blamed_on_the_judge(model_folder, tmp_path):
    (shutil.copytree(model_folder("llama"), tmp_path / "m") / "model.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match=r"^models\.j: "):
        named_model("j", {"j": {"use": "local", "model": str(tmp_path / "m")}}).grades([], 1, 1)
