from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from peft import PeftConfig, PeftModel
from transformers import AutoModelForCausalLM, PreTrainedModel

from tests.doubles import plain_logprobs, turn_of
from tests.tiny import put_in_hub_cache
from upturn.engines.policy import Policy, load_tokenizer
from upturn.errors import InputError
from upturn.settings import ModelSettings
from upturn.training.checkpoints import save_checkpoint

TURN = turn_of("t", [5, 6, 7], [8, 9, 10])


def logprobs(model):
    return pytest.approx(plain_logprobs(model, TURN).tolist(), abs=1e-4)


def test_a_saved_adapter_loads_in_plain_peft(make_policy, tmp_path):
    policy = make_policy()
    policy.save(tmp_path)
    base = AutoModelForCausalLM.from_pretrained(policy.settings.name)
    assert plain_logprobs(base, TURN).tolist() != logprobs(policy.module)
    assert plain_logprobs(PeftModel.from_pretrained(base, tmp_path), TURN).tolist() == logprobs(policy.module)


@pytest.mark.parametrize("later", ["lora", "full"])
@pytest.mark.parametrize("earlier", ["lora", "full"])
def test_a_run_can_start_from_any_earlier_policy(make_policy, tmp_path, earlier, later):
    first = make_policy(tuning=earlier)
    save_checkpoint(tmp_path / "first", first)
    settings = first.settings.model_copy(update={"tuning": later, "start": str(tmp_path / "first")})
    second = Policy(settings)
    assert plain_logprobs(second.module, TURN).tolist() == logprobs(first.module)
    assert all(("lora_" in name) == (later == "lora") for name in second.weights())
    save_checkpoint(tmp_path / "second", second)
    assert plain_logprobs(Policy(settings, tmp_path / "second").module, TURN).tolist() == logprobs(first.module)


def test_a_new_adapter_depends_on_the_seed_and_not_on_the_global_generator(make_policy):
    settings = make_policy().settings

    def first_weight(seed, global_seed):
        torch.manual_seed(global_seed)
        return next(iter(Policy(settings, seed=seed).weights().values()))

    assert torch.equal(first_weight(0, 1), first_weight(0, 2))
    assert not torch.equal(first_weight(0, 1), first_weight(1, 1))


def test_weights_that_are_not_numbers_are_refused_as_such(make_policy, tmp_path):
    [*(policy := make_policy()).weights().values()][-1].data.fill_(torch.nan)
    save_checkpoint(tmp_path, policy)
    with pytest.raises(InputError, match="not finite"):
        Policy(policy.settings, tmp_path)


def test_asking_for_a_gpu_that_is_not_there(make_policy):
    with pytest.raises(InputError, match="no GPU"):
        make_policy(device="cuda")


def test_a_cached_model_keeps_its_name_and_half_of_one_is_not_taken(model_folder, tokenizer, tmp_path, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    settings = ModelSettings(name=put_in_hub_cache(model_folder("llama"), tmp_path))
    (policy := Policy(settings)).save(tmp_path / "adapter")
    assert policy.tokenizer.get_vocab() == tokenizer.get_vocab()
    assert PeftConfig.from_pretrained(tmp_path / "adapter").base_model_name_or_path == settings.name
    for name in ("tokenizer.json", "chat_template.jinja"):
        next(tmp_path.rglob(name)).unlink()
    with pytest.raises(InputError, match="cannot be downloaded"):
        load_tokenizer(settings)


def test_models_that_load_on_several_threads_at_once_are_whole_and_leave_transformers_as_it_was(model_folder):
    settings = ModelSettings(name=str(model_folder("gemma2")), precision="bf16", lora_rank=4)  # Its output is tied.
    alone, tie = Policy(settings).module.state_dict(), PreTrainedModel.tie_weights
    with ThreadPoolExecutor(4) as pool:
        policies = list(pool.map(Policy, [settings] * 8))
    assert (PreTrainedModel.tie_weights, torch.get_default_dtype()) == (tie, torch.float32)
    for policy in policies:
        torch.testing.assert_close(policy.module.state_dict(), alone, rtol=0, atol=0)
