import pytest
import torch

from upturn.envs import build_environment
from upturn.errors import InputError
from upturn.settings import Settings
from upturn.training import sft
from upturn.training.cold_start import cold_start

ENV = {"name": "sql", "databases": 6, "queries": 60}


@pytest.fixture
def start(model_folder, tmp_path):
    tasks = build_environment(ENV).tasks(tmp_path / "assets").tasks

    def run(template="smollm2", actions="tags", demonstrations=8, work="work", **episode):
        values = {
            "env": ENV,
            "model": {"name": str(model_folder("llama", template)), "actions": actions, "precision": "fp32"},
            "episode": {"max_reply_tokens": 250, "max_tokens": 4000} | episode,
            "sft": {"demonstrations": demonstrations, "batch": 2, "checkpoint_every": 1},
        }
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
    expected, calls, pack = start(work="unbroken"), [], sft.pack

    def fail_once(*arguments, **options):
        calls.append(1)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return pack(*arguments, **options)

    monkeypatch.setattr(sft, "pack", fail_once)
    with pytest.raises(KeyboardInterrupt):
        start()
    resumed = start()
    assert len(calls) == 5
    assert resumed.report == expected.report
    assert all(torch.equal(w, expected.policy.weights()[name]) for name, w in resumed.policy.weights().items())
