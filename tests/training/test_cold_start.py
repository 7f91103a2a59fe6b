import pytest
import torch

from tests.logs import CHAT, calling, reply, user, write_log
from tests.servers import chat_reply, serving
from upturn.envs import build_environment
from upturn.errors import InputError
from upturn.settings import Settings
from upturn.store.tables import read_groups, write_groups
from upturn.training import sft
from upturn.training.cold_start import cold_start

ENV = {"name": "sql", "databases": 6, "queries": 60}


@pytest.fixture
def tasks(tmp_path):
    return build_environment(ENV).tasks(tmp_path / "assets").tasks


@pytest.fixture
def start(model_folder, tmp_path, tasks):
    def run(template="smollm2", actions="tags", demonstrations=8, work="work", teacher=None, logs=(), **episode):
        values = {
            "env": ENV,
            "model": {"name": str(model_folder("llama", template)), "actions": actions, "precision": "fp32"},
            "episode": {"max_reply_tokens": 250, "max_tokens": 4000} | episode,
            "sft": {"demonstrations": demonstrations, "batch": 2, "checkpoint_every": 1, "logs": list(logs)},
        }
        if teacher:
            values["sft"]["teacher"] = "big"
            values["models"] = {"big": {"use": "endpoint", "url": teacher, "model": "m"}}
        return cold_start(Settings.read(values), tasks, tmp_path / "assets", tmp_path / work)

    return run


@pytest.mark.parametrize(("template", "actions"), [("smollm2", "tags"), ("qwen3_instruct_2507", "native")])
def test_the_teacher_really_plays_and_its_turns_say_that_they_were_not_sampled(start, template, actions):
    result = start(template, actions)
    assert len({group.task.family for group in result.demonstrations}) == 8
    for group in result.demonstrations:
        (episode,) = group.episodes
        assert episode.verdict.success
        assert "->" in episode.turns[0].observation[0]["content"]
        assert {(turn.logprobs, turn.policy_version) for turn in episode.turns} == {(None, None)}
    assert len(result.report["steps"]) == 4


def test_demonstrations_that_are_too_long_are_counted_and_never_cut(start):
    result = start(max_reply_tokens=48)
    assert result.report["dropped"]["token_limit"] > 0
    ends = {turn.sampled_ids[-1] for group in result.demonstrations for turn in group.episodes[0].turns}
    assert ends == {result.policy.tokenizer.eos_token_id}


def test_nothing_to_train_on_is_an_error(start):
    with pytest.raises(InputError, match=r"no token to train on.*token_limit"):
        start(max_tokens=20)


def test_the_cold_start_can_be_skipped(start):
    weights = start(demonstrations=0).policy.weights()
    assert not any(weight.any() for name, weight in weights.items() if "lora_B" in name)


def test_an_interrupted_run_resumes_to_the_same_weights(start, monkeypatch):
    expected, calls, pack = start(work="unbroken"), [], sft.passes_of

    def fail_once(*arguments, **options):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return pack(*arguments, **options)

    monkeypatch.setattr(sft, "passes_of", fail_once)
    with pytest.raises(KeyboardInterrupt):
        start()
    resumed = start()
    assert len(calls) == 5
    assert resumed.report == expected.report
    assert all(torch.equal(w, expected.policy.weights()[name]) for name, w in resumed.policy.weights().items())


def test_a_teacher_models_episodes_are_kept_by_their_verdict(start, tasks):
    known = {task.question: task.reference for task in tasks[::2]}

    def answer(path, body, headers):
        asked = body["messages"][-1]["content"]
        query = next((query for question, query in known.items() if question in asked), "SELECT 'no idea'")
        return chat_reply("Here it is.", [("submit", {"sql": query})])

    with serving(answer) as url:
        result = start(teacher=url, demonstrations=6)
    assert all(group.task.question in known for group in result.demonstrations)
    assert {turn.model for group in result.demonstrations for turn in group.episodes[0].turns} == {"big"}
    assert (result.report["demonstrations"], len(result.report["steps"])) == (6, 3)
    assert result.report["dropped"]["wrong"] > 0


def test_logs_are_trained_on_beside_the_demonstrations_and_can_be_stored(start, tasks, tmp_path):
    leak = [user(next(task.question for task in tasks if task.split == "test")), reply("7")]
    own = [user("How many?"), calling({"sql": "SELECT 1"}, name="submit")]
    result = start(demonstrations=2, logs=[write_log(tmp_path / "a.jsonl", CHAT, leak), write_log(tmp_path / "b", own)])
    assert result.report["logs"]["dropped"] == {"has a held-out question": 1}
    assert len(result.report["steps"]) == 2
    tools = {group.task.question: group.episodes[0].tools for group in result.logs}
    assert tools["How many?"] == result.demonstrations[0].episodes[0].tools != tools["Rain?"]
    write_groups(tmp_path / "logs", result.logs)
    assert read_groups(tmp_path / "logs") == result.logs
