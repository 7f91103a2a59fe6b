"""Trees and fused kernels fail silently on a model that they do not suit, so each is first held against the model."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from upturn.engines.attention import IMPLEMENTATION, Branch, TreeLayout
from upturn.engines.kernels.library import NotCompiled
from upturn.engines.kernels.stack import Stack, library_for
from upturn.errors import InputError

if TYPE_CHECKING:
    from upturn.engines.network import Network

logger = logging.getLogger(__name__)
PLAIN_TOKEN = 300  # Common text in most vocabularies. On control tokens, bf16 can be far off.
PATHS = np.array([[0, 1, 2, 3], [0, 1, 4, 5]])


def take_up_trees(network: "Network") -> str | None:
    """Switch to tree attention if it is exact for this model, or else say why it is not."""
    ids, config = _small_tree(network)[1][0, PATHS], network.config
    with torch.no_grad(), network.autocast():
        expected = network.model(input_ids=ids, use_cache=False).logits.float()
        if not expected.isfinite().all():
            raise InputError("model.name: the model's logits are not finite; its weights are damaged or have diverged")
        if not _agree(network, network.logits(network.flat_states(input_ids=ids)), expected.flatten(0, 1)):
            raise InputError(f"model.name: {type(network.model).__name__} has an output head that is not supported")
        kinds = set(getattr(config, "layer_types", None) or ())
        if getattr(config, "sliding_window", None) and not kinds:
            _drop_idle_window(network, ids, expected)
    if others := kinds - {"full_attention", "sliding_attention"}:
        return f"the model has {', '.join(sorted(others))} layers, through which one branch would see another"
    if config._attn_implementation != "sdpa" or getattr(config, "attn_logit_softcapping", None):
        return "the model's attention is not plain scaled dot-product attention"
    attending = network.body if network.sight else network.model
    attending.set_attn_implementation(IMPLEMENTATION)
    windowed = "sliding_attention" in kinds if kinds else bool(getattr(config, "sliding_window", None))
    if reason := _fault_on_a_tree(network, expected, windowed):
        attending.set_attn_implementation("sdpa")
    return reason


def proven_kernels(network: "Network") -> Any:
    """Their library, or None."""
    body = network.body
    try:
        library = library_for(body, network.head, network.dtype) if network.device.type == "cpu" else None
    except NotCompiled as error:
        logger.warning("This runs slower without upturn's kernels, which did not compile: %s.", error)
        return None
    if not library:
        return None
    (layout, ids), outputs = _small_tree(network), []
    # One block only: in bf16, all of them together can blow a rounding up to the size of the result.
    watch = body.layers[0].register_forward_hook(lambda _, inputs, output: outputs.append(output[0]))
    with watch, torch.no_grad(), network.autocast():
        network.plain_tree_states(layout, input_ids=ids)
        found = Stack(library, body, network.dtype, depth=1)(network.embedded(ids)[0], layout)
        if _agree(network, found, body.norm(outputs[0])):
            return library
    logger.warning("This runs slower without upturn's kernels, whose results differ from the model's own.")
    return None


def _drop_idle_window(network: "Network", ids: Tensor, expected: Tensor) -> None:
    """A config may name a window that its model never applies, though transformers would cut its cache to it."""
    window, network.config.sliding_window = network.config.sliding_window, 2
    narrowed = network.model(input_ids=ids, use_cache=False).logits.float()
    network.config.sliding_window = None if torch.equal(narrowed, expected) else window


def _fault_on_a_tree(network: "Network", expected: Tensor, windowed: bool) -> str | None:
    layout, ids = _small_tree(network)
    embedded = network.embedded(ids).detach().requires_grad_()
    try:
        with torch.enable_grad(), network.autocast():
            logits = network.logits(network.plain_tree_states(layout, inputs_embeds=embedded))
        (influence,) = torch.autograd.grad(logits[-1].square().sum(), embedded)
    except (TypeError, ValueError, RuntimeError) as error:
        return f"the model fails on a tree ({error})"
    if influence[0, 2:4].any() or not _agree(network, logits, torch.cat([expected[0], expected[1, 2:]])):
        return "the model's results on a tree differ from those on separate sequences"
    if windowed and not any(layout.windows_seen):
        return "the model applies its sliding window through the mask alone"
    return None


def _small_tree(network: "Network") -> tuple[TreeLayout, Tensor]:
    layout = TreeLayout([Branch(PATHS[0], 0), Branch(PATHS[1], 2)], network.device)
    return layout, torch.arange(6, device=network.device)[None] + min(PLAIN_TOKEN, network.config.vocab_size - 6)


def _agree(network: "Network", found: Tensor, expected: Tensor) -> bool:
    tolerance = 1e-3 if network.dtype == torch.float32 else 0.1
    return bool((found - expected).norm() <= tolerance * expected.norm())
