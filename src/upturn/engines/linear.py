"""A quicker forward function for linear layers with an adapter, where nearly all of a small model's time goes."""

from functools import partial
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import Tensor


def plain_adapter(layer: Any) -> tuple[Tensor, Tensor, float] | None:
    """A, B and the scale, if the layer is linear with one ordinary LoRA adapter."""
    if type(layer) is not LoraLinear or layer.lora_variant or layer.fan_in_fan_out or any(layer.lora_bias.values()):
        return None
    (name,) = layer.active_adapters
    if type(layer.base_layer) is not torch.nn.Linear or not isinstance(layer.lora_dropout[name], torch.nn.Identity):
        return None
    return layer.lora_A[name].weight, layer.lora_B[name].weight, layer.scaling[name]


def fuse_adapters(model: Any) -> None:
    """PEFT scales and adds an adapter's output at full width. Here one matrix product adds it in place."""
    for layer in model.modules():
        if adapter := plain_adapter(layer):
            (name,) = layer.active_adapters
            layer.forward = partial(_adapted, layer.base_layer, layer.lora_A[name], layer.lora_B[name], adapter[2])


def _adapted(base: Any, down: Any, up: Any, scale: float, inputs: Tensor) -> Tensor:
    """It takes the layers and not their weights, which FSDP replaces as it gathers them."""
    rows = inputs.reshape(-1, inputs.shape[-1])
    outputs = torch.nn.functional.linear(rows, base.weight, base.bias)
    outputs.addmm_(torch.nn.functional.linear(rows, down.weight) * scale, up.weight.T.to(outputs.dtype))
    return outputs.view(*inputs.shape[:-1], -1)
