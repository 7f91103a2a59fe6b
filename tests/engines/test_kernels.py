"""The fused kernels against PyTorch, with every set of instructions that this processor has."""

import pickle
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from tests.doubles import nudge, plain_logprobs, relative_error, sample_groups, take_gradient, with_advantages
from upturn.engines.kernels import library, stack
from upturn.engines.kernels.operations import Gate, Linear
from upturn.engines.policy import Policy
from upturn.errors import Diverged
from upturn.settings import RlSettings
from upturn.training.logprobs import logprobs_by_turn
from upturn.training.losses.clipped import Clipped
from upturn.training.trainer import Trainer

BEST = library.instructions(torch.float32)
HAS_BF16 = library.instructions(torch.bfloat16) and not torch.cpu._is_amx_tile_supported()
pytestmark = pytest.mark.skipif(not BEST or torch.cuda.is_available(), reason="the kernels are for x86 CPUs")
SETS = [pytest.param(flags, id=flags[-1]) for flags in {library.AVX2: 0, BEST or library.AVX2: 0}]
PRECISIONS = ["fp32", "bf16"] if HAS_BF16 else ["fp32"]
WIDE = {"head_dim": 64, "num_attention_heads": 6, "hidden_size": 42, "intermediate_size": 77}
MODELS = [
    ("llama", {"stored": "bfloat16", **WIDE}),
    ("llama", {"attention_bias": True, "mlp_bias": True, "sliding_window": 4}),  # Llama applies no window.
    ("qwen3", {"head_dim": 48, "num_key_value_heads": 4}),
    ("mistral", {}),
    ("qwen2", {"use_sliding_window": True, "sliding_window": 4, "max_window_layers": 1}),
]


def turns_of(groups):
    return [turn for group in groups for episode in group.episodes for turn in episode.turns]


def gradient_of(policy, groups):
    Trainer(policy, {"policy": Clipped()}, RlSettings()).accumulate(with_advantages(groups))
    return take_gradient(policy)


@pytest.fixture
def threads():
    yield torch.set_num_threads
    torch.set_num_threads(1)


@pytest.mark.parametrize("flags", SETS)
@given(st.integers(1, 230), st.integers(1, 70), st.integers(1, 70), st.booleans())
def test_a_linear_layer_of_any_shape(flags, rows, inputs, outputs, is_bf16):
    torch.manual_seed(0)
    layer, x = torch.nn.Linear(inputs, outputs).requires_grad_(False), torch.randn(rows, inputs, requires_grad=True)
    layer = layer.bfloat16().float() if is_bf16 else layer
    found, slope = Linear(library.load_library(flags, 64, 3), layer, torch.float32)(x), torch.randn(rows, outputs)
    assert torch.allclose(found, layer(x), atol=1e-5)
    assert torch.allclose(torch.autograd.grad(found, x, slope)[0], slope @ layer.weight, atol=1e-4)


def test_a_lack_of_memory_ends_the_process_with_its_cause(tmp_path):
    (source := tmp_path / "greedy.c").write_text(
        '#include "vectors.h"\nint main() { return !allocated(64, 1L << 60); }'
    )
    flags = [*library.AVX2, "-DLANES=8", "-I", library.SOURCES]
    subprocess.run(["cc", *flags, source, "-o", tmp_path / "greedy"], check=True)
    ended = subprocess.run([tmp_path / "greedy"], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert ended.returncode == -signal.SIGABRT and "out of memory; lower model.pass_tokens" in ended.stderr


def test_the_gate_over_the_whole_range():
    gates = torch.cat([torch.linspace(-120, 120, 4001), torch.tensor([1e30, torch.nan])])[None]
    found = Gate(library.load_library(BEST, 64, 3))(gates, torch.ones_like(gates))
    assert torch.allclose(found, torch.nn.functional.silu(gates), rtol=1e-6, atol=1e-30, equal_nan=True)


@pytest.mark.parametrize("flags", SETS)
@pytest.mark.parametrize(("architecture", "config"), MODELS)
def test_samples_and_gradients_are_the_models_own(make_policy, monkeypatch, threads, flags, architecture, config):
    monkeypatch.setattr(stack, "instructions", lambda _: flags)
    threads(3)
    fused, plain = (make_policy(architecture, config, kernels=own) for own in (True, False))
    assert fused.network.trains_with_kernels and not plain.network.trains_with_kernels
    for _ in range(2):  # What is kept from the first time must not hide the change of the trained weights.
        groups = sample_groups(fused, turns=3)
        for turn in turns_of(groups):
            assert turn.logprobs == pytest.approx(plain_logprobs(plain.module, turn).tolist(), abs=2e-4)
        assert relative_error(gradient_of(fused, groups), gradient_of(plain, groups)) < 1e-4
        nudge(fused), nudge(plain)


@pytest.mark.skipif(not HAS_BF16, reason="needs AVX-512's bf16 instructions")
@pytest.mark.parametrize("config", [{}, WIDE])
def test_bf16_is_nearer_to_fp32_than_pytorchs_is(make_policy, config):
    exact = make_policy(config=(config := config | {"stored": "bfloat16"}), kernels=False)
    expected = gradient_of(exact, groups := sample_groups(exact))
    fused, plain = (make_policy(config=config, precision="bf16", kernels=own) for own in (True, False))
    errors = [relative_error(gradient_of(policy, groups), expected) for policy in (fused, plain)]
    assert 0 < errors[0] < min(errors[1], 0.2)


@pytest.mark.parametrize("precision", PRECISIONS)
def test_the_trainer_has_the_samplers_bits_whatever_the_batch_and_threads(make_policy, threads, precision):
    policy = make_policy(config=WIDE, precision=precision, pass_tokens=37)
    turns = turns_of(sample_groups(policy, turns=3, temperature=0.8))
    threads(2)
    assert logprobs_by_turn(policy, [[turn] for turn in turns]) == {turn.id: turn.logprobs for turn in turns}


def test_whole_weights_are_sampled_with_kernels_and_trained_without(make_policy):
    policy = make_policy(tuning="full")
    for _ in range(2):
        for turn in turns_of(sample_groups(nudge(policy))):
            assert turn.logprobs == pytest.approx(plain_logprobs(policy.module, turn).tolist(), abs=1e-4)
    assert policy.network._library and not policy.network.trains_with_kernels


def test_a_copy_makes_its_own(make_policy):
    expected = sample_groups(policy := make_policy())
    assert sample_groups(policy.twin()) == sample_groups(pickle.loads(pickle.dumps(policy.twin()))) == expected


def test_weights_that_are_not_numbers_are_noticed(make_policy):
    sample_groups(policy := make_policy(precision=PRECISIONS[-1]))
    next(iter(policy.weights().values())).data[0, 0] = torch.nan
    with pytest.raises(Diverged):
        sample_groups(policy)


@pytest.mark.parametrize(("compiler", "cause"), [("no-such-cc", "no C compiler named"), ("false -x", "false failed")])
def test_without_a_compiler_it_says_so_and_goes_on(make_policy, monkeypatch, caplog, compiler, cause):
    monkeypatch.setenv("CC", compiler)
    monkeypatch.setattr(stack, "load_library", library.load_library.__wrapped__)
    assert sample_groups(make_policy()) == sample_groups(make_policy(kernels=False)) and cause in caplog.text


def test_a_cache_that_cannot_be_written_is_done_without(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert library.load_library.__wrapped__(BEST, 8, 1).linear


def test_of_two_that_compile_at_once_the_second_replaces_nothing(monkeypatch, tmp_path):
    built = Path(library.load_library(BEST, 64, 3)._name)

    def overtaken(_, path):
        path.write_text("too late")
        shutil.copytree(built.parent, tmp_path / "cache")

    monkeypatch.setattr(library, "_compile", overtaken)
    assert library._loaded([], tmp_path / "cache").linear
    assert [path.name for path in tmp_path.iterdir()] == ["cache"]


def test_a_model_that_computes_otherwise_is_left_to_transformers(make_policy, caplog):
    policy = Policy(make_policy().settings)
    policy.network.layers[0].mlp.register_forward_hook(lambda _, inputs, output: 2 * output)
    assert not policy.network.trains_with_kernels and "differ from the model's own" in caplog.text
