"""Quicker forward functions for linear layers, where nearly all of a small model's time goes."""

import ctypes
import platform
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor

TRANSPOSE_UP_TO_ROWS = 128


def _plain_adapter(layer: Any) -> tuple[Tensor, Tensor, float] | None:
    """A, B and the scale, if the layer is linear with one ordinary LoRA adapter."""
    if type(layer) is not LoraLinear or layer.lora_variant or layer.fan_in_fan_out or any(layer.lora_bias.values()):
        return None
    (name,) = layer.active_adapters
    if type(layer.base_layer) is not torch.nn.Linear or not isinstance(layer.lora_dropout[name], torch.nn.Identity):
        return None
    return layer.lora_A[name].weight, layer.lora_B[name].weight, layer.scaling[name]


def fuse_adapters(model: torch.nn.Module) -> None:
    """PEFT scales and adds an adapter's output at full width. Here one matrix product adds it in place."""
    for layer in model.modules():
        if adapter := _plain_adapter(layer):
            layer.forward = partial(_adapted, layer.base_layer, *adapter)


def _adapted(base: Any, a: Tensor, b: Tensor, scale: float, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    outputs = torch.nn.functional.linear(rows, base.weight, base.bias)
    outputs.addmm_(torch.nn.functional.linear(rows, a) * scale, b.T.to(outputs.dtype))
    return outputs.view(*inputs.shape[:-1], -1)


@contextmanager
def merged_adapters(model: torch.nn.Module, dtype: torch.dtype) -> Iterator[None]:
    """For sampling on a CPU. The merged weights are copies, because merging in place cannot be undone exactly."""
    before: dict[Any, Any] = {}
    try:
        for layer in list[Any](model.modules()):
            if adapter := _plain_adapter(layer):
                a, b, scale = adapter
                weight = torch.addmm(layer.weight.float(), b, a, alpha=scale)
            elif type(layer) is torch.nn.Linear:
                weight = layer.weight
            else:
                continue
            before[layer] = layer.forward
            layer.forward = partial(_few_rows, weight.to(dtype), None if layer.bias is None else layer.bias.to(dtype))
        yield
    finally:
        for layer, forward in before.items():
            layer.forward = forward


def _few_rows(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    if len(rows) > TRANSPOSE_UP_TO_ROWS or weight.dtype != torch.float32:
        return torch.nn.functional.linear(inputs, weight, bias)
    # With the weight on the left, BLAS streams it once and does not repack it for every call. One row is doubled,
    # as the matrix-vector routine is slower than the product with two.
    columns = rows.repeat(2, 1).T if len(rows) == 1 else rows.T
    outputs = torch.mm(weight, columns).T[: len(rows)].contiguous().view(*inputs.shape[:-1], -1)
    return outputs if bias is None else outputs + bias


def keep_freed_memory() -> None:
    """Stop glibc from handing large tensors back to the kernel, which would have to zero them for the next pass."""
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_threshold = -1, -3  # From malloc.h.
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_threshold, 2**28)
        libc.mallopt(trim_threshold, 2**31 - 1)
