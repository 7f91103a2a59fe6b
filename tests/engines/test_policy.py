import pytest
import torch
from peft import PeftModel
from transformers import AutoModelForCausalLM

from tests.doubles import plain_logprobs, turn_of
from upturn.engines.policy import Policy
from upturn.errors import InputError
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


def test_asking_for_a_gpu_that_is_not_there(make_policy):
    with pytest.raises(InputError, match="no GPU"):
        make_policy(device="cuda")
