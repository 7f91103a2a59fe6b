"""The kernels as PyTorch operations with gradients. All take and give contiguous fp32, with a row for each node."""

import ctypes
from collections.abc import Sequence
from enum import IntEnum
from typing import Any

import numpy as np
import torch
from torch import Tensor, get_num_threads
from torch.utils.weak import WeakIdKeyDictionary

from upturn.engines.attention import Branch
from upturn.engines.linear import plain_adapter


class Kind(IntEnum):
    """As in linear.c."""

    FP32 = 0
    BF16_WIDENED = 1
    BF16 = 2


class Matrix(ctypes.Structure):
    """A copy of (outputs, inputs) weights, laid out for `linear`."""

    _fields_ = [("words", ctypes.c_void_p), *((name, ctypes.c_long) for name in ("inputs", "outputs", "kind"))]

    def __init__(self, library: Any, weights: Tensor, kind: Kind, scale: float = 1.0) -> None:
        super().__init__(None, weights.shape[1], weights.shape[0], kind)
        self.address, weights = ctypes.addressof(self), weights.detach().float()
        self._held = torch.empty(library.words_in(self.address), dtype=torch.int32)
        self.words = self._held.data_ptr()
        library.lay_out(self.address, weights.data_ptr(), *weights.stride(), scale, get_num_threads())


class Paths(ctypes.Structure):
    """What each node of a pass attends to."""

    _fields_ = [
        *((name, ctypes.c_void_p) for name in ("nodes", "starts", "lengths")),
        *((name, ctypes.c_long) for name in ("count", "longest")),
    ]

    def __init__(self, branches: Sequence[Branch], window: int | None) -> None:
        sizes = [len(branch.path) for branch in branches]
        depths = np.concatenate([np.arange(branch.start, len(branch.path)) for branch in branches]) + 1
        firsts = np.repeat(np.cumsum(sizes) - sizes, [len(branch.path) - branch.start for branch in branches])
        lengths = np.minimum(depths, window or max(sizes))
        self._held = np.concatenate([branch.path for branch in branches]), firsts + depths - lengths, lengths
        super().__init__(*(array.ctypes.data for array in self._held), len(lengths), lengths.max())
        self.address = ctypes.addressof(self)


class Operation:
    """With no gradient to keep, it goes around autograd, which costs more than a small pass's kernel."""

    library: Any

    def __call__(self, *tensors: Tensor) -> Tensor:
        return _tracked(self, *tensors) if torch.is_grad_enabled() else self.forward(*tensors)[0]

    def forward(self, *tensors: Any) -> tuple[Any, ...]:
        """The result, and then what `backward` needs."""
        raise NotImplementedError

    def backward(self, gradient: Tensor, *kept: Any) -> tuple[Tensor, ...]:
        raise NotImplementedError


class _Tracked(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, operation: Operation, *tensors: Tensor) -> Any:
        result, *kept = operation.forward(*tensors)
        context.operation = operation
        context.save_for_backward(*kept)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Any:
        return None, *context.operation.backward(gradient.contiguous(), *context.saved_tensors)


_tracked: Any = _Tracked.apply
_frozen = WeakIdKeyDictionary()  # The matrices of each weight that is not trained. A policy's twins share them.


class Linear(Operation):
    """A linear layer and its adapter, with the weights that they now have. Only the adapter gets a gradient."""

    def __init__(self, library: Any, layer: Any, dtype: torch.dtype) -> None:
        adapter = plain_adapter(layer)
        base = layer.base_layer if adapter else layer
        self.library, self.weight, self.bias = library, base.weight, base.bias
        self.kind = Kind.BF16 if dtype == torch.bfloat16 else Kind.FP32
        self.factors: tuple[Tensor, ...] = adapter[:2] if adapter else ()
        self.scale = adapter[2] if adapter else 1.0
        self._forwards = self._matrices(self._base(transposed=False), *self.factors)

    def __call__(self, *tensors: Tensor) -> Tensor:
        outputs = super().__call__(*tensors, *self.factors)
        return outputs if self.bias is None else outputs + self.bias

    def forward(self, inputs: Tensor, *factors: Tensor) -> tuple[Any, ...]:
        outputs, narrow = self._product(inputs, *self._forwards)
        return (outputs, inputs, narrow, *factors) if factors else (outputs,)

    def backward(self, gradient: Tensor, *kept: Tensor) -> tuple[Tensor, ...]:
        if not kept:
            return self._product(gradient, self._base(transposed=True))[:1]
        inputs, narrow, down, up = kept
        to_inputs, to_narrow = self._product(gradient, *self._matrices(self._base(transposed=True), up.T, down.T))
        return to_inputs, self._outer(to_narrow, inputs), self._outer(narrow, gradient).T

    def _outer(self, narrow: Tensor, wide: Tensor) -> Tensor:
        """narrow.T @ wide"""
        return self._product(narrow.T.contiguous(), Matrix(self.library, wide.T, self.kind))[0]

    def _matrices(self, base: Matrix, down: Tensor | None = None, up: Tensor | None = None) -> list[Matrix]:
        if down is None or up is None:  # They are never merged: in 16 bits, a small update would round to nothing.
            return [base]
        return [base, Matrix(self.library, down, self.kind, self.scale), Matrix(self.library, up, self.kind)]

    def _base(self, *, transposed: bool) -> Matrix:
        weight, kind = self.weight, self.kind
        known = {} if weight.requires_grad else _frozen.setdefault(weight, {})
        if (key := (self.library, kind, transposed)) not in known:
            if kind == Kind.FP32 and torch.equal(weight.bfloat16().float(), weight):  # As most models are published.
                kind = Kind.BF16_WIDENED
            known[key] = Matrix(self.library, weight.T if transposed else weight, kind)
        return known[key]

    def _product(self, inputs: Tensor, base: Matrix, *adapter: Matrix) -> tuple[Tensor, Any]:
        rows = inputs.shape[0]
        outputs = inputs.new_empty(rows, base.outputs)
        narrow = inputs.new_empty(rows, adapter[0].outputs) if adapter else outputs  # Without one, it is not written.
        down, up = (adapter[0].address, adapter[1].address) if adapter else (None, None)
        addresses = outputs.data_ptr(), narrow.data_ptr(), inputs.data_ptr()
        self.library.linear(*addresses, rows, base.address, down, up, get_num_threads())
        return outputs, narrow


class Norm(Operation):
    """RMSNorm over each run of as many numbers as it has weights."""

    def __init__(self, library: Any, layer: Any) -> None:
        self.library, self.weight, self.epsilon = library, layer.weight.detach().float(), layer.variance_epsilon
        self.width = len(self.weight)

    def forward(self, inputs: Tensor) -> tuple[Any, ...]:
        outputs = torch.empty_like(inputs)
        self.library.normalise(outputs.data_ptr(), *self._arguments(inputs))
        return outputs, inputs

    def backward(self, gradient: Tensor, inputs: Tensor) -> tuple[Tensor, ...]:
        to_inputs = torch.empty_like(inputs)
        self.library.normalise_back(to_inputs.data_ptr(), gradient.data_ptr(), *self._arguments(inputs))
        return (to_inputs,)

    def _arguments(self, inputs: Tensor) -> tuple[float, ...]:
        rows = inputs.numel() // self.width
        return inputs.data_ptr(), self.weight.data_ptr(), rows, self.width, self.epsilon, get_num_threads()


class Rotation(Operation):
    def __init__(self, library: Any, cosines: Tensor, sines: Tensor) -> None:
        self.library, self.cosines, self.sines = library, cosines.contiguous(), sines.contiguous()

    def forward(self, inputs: Tensor, direction: float = 1.0) -> tuple[Any, ...]:
        outputs, (rows, width) = torch.empty_like(inputs), self.cosines.shape
        addresses = outputs.data_ptr(), inputs.data_ptr(), self.cosines.data_ptr(), self.sines.data_ptr()
        self.library.rotate(*addresses, rows, inputs.shape[1] // width, direction, get_num_threads())
        return (outputs,)

    def backward(self, gradient: Tensor) -> tuple[Tensor, ...]:
        return self.forward(gradient, -1.0)


class Attention(Operation):
    def __init__(self, library: Any, paths: Paths, key_heads: int, scale: float) -> None:
        self.library, self.paths = library, paths
        self._arguments = paths.address, key_heads, scale

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Any, ...]:
        outputs = torch.empty_like(queries)
        addresses = outputs.data_ptr(), queries.data_ptr(), keys.data_ptr(), values.data_ptr()
        self.library.attend(*addresses, *self._arguments, get_num_threads())
        return outputs, queries, keys, values

    def backward(self, gradient: Tensor, queries: Tensor, keys: Tensor, values: Tensor) -> tuple[Tensor, ...]:
        to_queries, shares = torch.empty_like(queries), keys.new_zeros(get_num_threads(), 2, *keys.shape)
        addresses = (tensor.data_ptr() for tensor in (to_queries, shares, gradient, queries, keys, values))
        self.library.attend_back(*addresses, *self._arguments, len(shares))
        return to_queries, *shares.sum(0)


class Gate(Operation):
    """SwiGLU."""

    def __init__(self, library: Any) -> None:
        self.library = library

    def forward(self, gates: Tensor, inputs: Tensor) -> tuple[Any, ...]:
        outputs = torch.empty_like(inputs)
        self.library.gate(outputs.data_ptr(), gates.data_ptr(), inputs.data_ptr(), *inputs.shape, get_num_threads())
        return outputs, gates, inputs

    def backward(self, gradient: Tensor, gates: Tensor, inputs: Tensor) -> tuple[Tensor, ...]:
        back = torch.empty_like(gates), torch.empty_like(inputs)
        addresses = (tensor.data_ptr() for tensor in (*back, gradient, gates, inputs))
        self.library.gate_back(*addresses, *inputs.shape, get_num_threads())
        return back
