import pytest
import torch

from tests.doubles import relative_error
from upturn.training.optimizers import Muon


def test_muon_follows_pytorchs_own():
    torch.manual_seed(0)
    shapes = [(4, 24), (24, 4), (4, 24)]
    ours, theirs = ([torch.zeros(shape, requires_grad=True) for shape in shapes] for _ in range(2))
    options = {"lr": 0.1, "momentum": 0.8, "weight_decay": 0.0, "adjust_lr_fn": "match_rms_adamw"}
    optimizers = Muon(ours, 0.1), torch.optim.Muon(theirs, **options)
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = torch.randn(a.shape)
            b.grad = a.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
    for a, b in zip(ours, theirs, strict=True):
        assert relative_error(a.detach(), b.detach()) < 0.05  # Theirs iterates in bf16.


def test_a_zero_gradient_moves_nothing():
    weight = torch.ones(2, 5, requires_grad=True)
    weight.grad = torch.zeros(2, 5)  # As that of a new adapter's A is.
    Muon([weight], 0.1).step()
    assert weight.flatten().tolist() == pytest.approx([1] * 10)


def test_a_vector_moves_along_its_gradient_by_about_the_usual_size():
    weight = torch.zeros(6, requires_grad=True)
    weight.grad = torch.arange(6.0)
    Muon([weight], 0.1).step()
    assert torch.cosine_similarity(weight, -weight.grad, 0).item() == pytest.approx(1)
    assert 0.01 < weight.square().mean().sqrt() < 0.03
