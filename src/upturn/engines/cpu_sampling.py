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
        if (packed := self._packed[base]) is not None:
            factors = ((adapter[0] * adapter[2]).T.contiguous(), adapter[1].T.contiguous()) if adapter else None
            yield layer, partial(_half_width, packed, factors)
            return
        weight = base.weight
        if adapter:  # Into a copy, because merging in place cannot be undone exactly.
            weight = torch.addmm(weight.float(), adapter[1], adapter[0], alpha=adapter[2])
        yield layer, partial(_few_rows, weight.to(self.dtype), None if base.bias is None else base.bias.to(self.dtype))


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


def _half_width(packed: Any, factors: tuple[Tensor, Tensor] | None, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    outputs: Tensor = torch.ops.quantized.linear_dynamic_fp16(rows, packed)
    if factors:
        outputs.addmm_(rows @ factors[0], factors[1])
    return outputs.view(*inputs.shape[:-1], -1)


def _few_rows(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    rows = inputs.reshape(-1, inputs.shape[-1])
    if not 1 < len(rows) <= TRANSPOSE_UP_TO_ROWS or weight.dtype != torch.float32:
        return torch.nn.functional.linear(inputs, weight, bias)
    # With the weight on the left, BLAS streams it once and does not repack it for every call.
    outputs = torch.mm(weight, rows.T).T.contiguous().view(*inputs.shape[:-1], -1)
    return outputs if bias is None else outputs + bias
