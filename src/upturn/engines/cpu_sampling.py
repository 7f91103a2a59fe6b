"""Linear layers for sampling on a CPU. A pass has few rows, so its time goes on reading the weights from memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from upturn.engines.linear import plain_adapter

Forward = Callable[[Tensor], Tensor]
TRANSPOSE_UP_TO_ROWS = 128
HALF_OF_LEAST_FP16 = 2.0**-25


class CpuSampling:
    """While one of its contexts is open, the model's linear layers take the quickest exact form that they have."""

    def __init__(self, model: torch.nn.Module, dtype: torch.dtype) -> None:
        self.model, self.dtype = model, dtype
        self._packed: dict[torch.nn.Linear, Any] = {}

    @contextmanager
    def __call__(self) -> Iterator[None]:
        before: dict[Any, Forward] = {}
        try:
            for layer, forward in self._forwards(self.model):
                before[layer], layer.forward = layer.forward, forward
            yield
        finally:
            for layer, forward in before.items():
                layer.forward = forward

    def _forwards(self, layer: Any) -> Iterator[tuple[Any, Forward]]:
        adapter = plain_adapter(layer)
        base = layer.base_layer if adapter else layer
        if type(base) is not torch.nn.Linear:
            for child in layer.children():
                yield from self._forwards(child)
            return
        if base not in self._packed:
            self._packed[base] = _in_half_width(base) if self.dtype == torch.float32 else None
        weight, bias = base.weight.to(self.dtype), None if base.bias is None else base.bias.to(self.dtype)
        packed = self._packed[base]
        forward = partial(_few_rows, weight, bias) if packed is None else partial(_half_width, packed)
        if not adapter:
            yield layer, forward
            return
        a, b, scale = adapter
        if packed is None and self.dtype == torch.float32:  # A copy: merging in place cannot be undone exactly.
            yield layer, partial(_few_rows, torch.addmm(weight, b, a, alpha=scale), bias)
        else:  # Merged into 16 bits, a small update would round to nothing.
            down, up = (factor.T.to(self.dtype).contiguous() for factor in (a * scale, b))
            yield layer, partial(_unmerged, forward, down, up)


def _in_half_width(layer: torch.nn.Linear) -> Any:
    """The frozen layer as FBGEMM stores it, in 16 bits, or None if that would round it. The arithmetic stays fp32.

    Most models are published in bf16, whose values fp16 holds exactly, but for those that are all but zero.
    """
    if torch.backends.quantized.engine not in ("x86", "fbgemm") or not hasattr(
        torch.ops.quantized, "linear_prepack_fp16"
    ):
        return None
    if any(weight.requires_grad for weight in layer.parameters()):
        return None
    if not layer.weight.half().float().sub_(layer.weight).abs_().max() <= HALF_OF_LEAST_FP16:
        return None
    return torch.ops.quantized.linear_prepack_fp16(layer.weight, layer.bias)


def _half_width(packed: Any, inputs: Tensor) -> Tensor:
    outputs: Tensor = torch.ops.quantized.linear_dynamic_fp16(inputs, packed)
    return outputs


def _unmerged(base: Forward, down: Tensor, up: Tensor, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    return base(rows).addmm_(rows @ down, up).view(*inputs.shape[:-1], -1)


def _few_rows(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    if not 1 < len(rows) <= TRANSPOSE_UP_TO_ROWS or weight.dtype != torch.float32:
        return torch.nn.functional.linear(inputs, weight, bias)
    # With the weight on the left, BLAS streams it once and does not repack it for every call.
    outputs = torch.mm(weight, rows.T).T.contiguous().view(*inputs.shape[:-1], -1)
    return outputs if bias is None else outputs + bias
