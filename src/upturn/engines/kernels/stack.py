"""The blocks of a Llama-like model, as fused kernels over a prefix tree."""

from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from upturn.engines.attention import TreeLayout
from upturn.engines.kernels.library import instructions, load_library
from upturn.engines.kernels.operations import Attention, Gate, Linear, Norm, Paths, Rotation
from upturn.engines.linear import plain_adapter

BODIES = {"LlamaModel", "MistralModel", "Qwen2Model", "Qwen3Model"}


def library_for(body: Any, head: Any, dtype: torch.dtype) -> Any:
    """None if the kernels are not made for this model or this processor."""
    if type(body).__name__ not in BODIES or body.config.hidden_act != "silu" or not (flags := instructions(dtype)):
        return None
    parts = [part for layer in body.layers for part in (layer.self_attn, layer.mlp)]
    linears = [head, *(own for part in parts for name, own in part.named_children() if name.endswith("_proj"))]
    attention = body.layers[0].self_attn
    if attention.head_dim % 8 or not all(type(own) is torch.nn.Linear or plain_adapter(own) for own in linears):
        return None
    return load_library(flags, attention.head_dim, attention.num_key_value_groups)


class Block:
    def __init__(self, library: Any, layer: Any, dtype: torch.dtype) -> None:
        own, mlp = layer.self_attn, layer.mlp
        linear, norm = partial(Linear, library, dtype=dtype), partial(Norm, library)
        self.query, self.key, self.value, self.output = map(linear, (own.q_proj, own.k_proj, own.v_proj, own.o_proj))
        self.opening, self.up, self.down = map(linear, (mlp.gate_proj, mlp.up_proj, mlp.down_proj))
        self.first_norm, self.second_norm = norm(layer.input_layernorm), norm(layer.post_attention_layernorm)
        self.head_norms = (norm(own.q_norm), norm(own.k_norm)) if hasattr(own, "q_norm") else None
        self.gate, self.name = Gate(library), own.layer_idx
        self.window: int | None = getattr(own, "sliding_window", getattr(own.config, "sliding_window", None))

    def __call__(self, states: Tensor, tree: TreeLayout, rotate: Rotation, attend: Attention) -> Tensor:
        normed = self.first_norm(states)
        queries, keys, values = self.query(normed), self.key(normed), self.value(normed)
        if self.head_norms:
            queries, keys = self.head_norms[0](queries), self.head_norms[1](keys)
        keys, values = tree.with_earlier(self.name, rotate(keys), values)
        states = states + self.output(attend(rotate(queries), keys, values))
        normed = self.second_norm(states)
        return states + self.down(self.gate(self.opening(normed), self.up(normed)))


class Stack:
    """It copies the trained weights, so one serves only until they change."""

    def __init__(self, library: Any, body: Any, dtype: torch.dtype, depth: int | None = None) -> None:
        self.library, self.body = library, body
        self.blocks = [Block(library, layer, dtype) for layer in body.layers[:depth]]
        self.norm = Norm(library, body.norm)

    def __call__(self, embedded: Tensor, tree: TreeLayout, *, frugal: bool = False) -> Tensor:
        """(nodes, hidden). `frugal` computes each block again on the way back."""
        states, scale = embedded.float().contiguous(), self.body.layers[0].self_attn.scaling
        cosines, sines = self.body.rotary_emb(states, tree.positions[None])
        rotate, heads = Rotation(self.library, cosines[0], sines[0]), self.body.config.num_key_value_heads
        windows = {block.window for block in self.blocks}
        attention = {own: Attention(self.library, Paths(tree.branches, own), heads, scale) for own in windows}
        for block in self.blocks:
            run = partial(checkpoint, block, use_reentrant=False) if frugal and torch.is_grad_enabled() else block
            states = run(states, tree, rotate, attention[block.window])
        return self.norm(states)
