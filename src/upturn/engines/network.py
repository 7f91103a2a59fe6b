"""A causal language model as the sampler and the trainer call it: hidden states first, logits only where needed."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from upturn.engines.attention import Indices, Piece, TreeLayout
from upturn.engines.cpu_sampling import CpuSampling
from upturn.engines.kernels.operations import Linear
from upturn.engines.kernels.stack import Stack
from upturn.engines.probing import proven_kernels, take_up_trees
from upturn.errors import InputError
from upturn.images import Image

if TYPE_CHECKING:
    from upturn.engines.imaging import Imaging
    from upturn.engines.sight import Sight

logger = logging.getLogger(__name__)


class Network:
    def __init__(
        self, model: Any, dtype: torch.dtype, imaging: "Imaging | None" = None, *, kernels: bool = True
    ) -> None:
        self.model, self.dtype = model, dtype
        self.wants_kernels, self._is_frugal = False, False
        self._sampling: tuple[Stack, Linear] | None = None
        self.body = model.get_decoder() if imaging else model.base_model  # The language model without its head.
        if self.body is model:  # Llama 4 gives the wrong name for it.
            self.body = model.model
        self.sight: Sight | None = None
        if imaging:
            from upturn.engines import sight

            self.sight = sight.Sight(model, imaging, dtype)
        self.config = model.config.get_text_config()
        self.max_tokens: int | None = getattr(self.config, "max_position_embeddings", None)
        self.flat_reason = take_up_trees(self)  # None if attention can take a tree.
        if self.flat_reason:
            logger.warning("Prefixes are not shared between episodes: %s.", self.flat_reason)
        self.wants_kernels = kernels and not self.flat_reason

    def __getstate__(self) -> dict[str, Any]:
        """A copy may be on another machine, and makes its own kernels."""
        made_here = {name for name, own in vars(Network).items() if isinstance(own, cached_property)}
        return {name: own for name, own in vars(self).items() if name not in made_here} | {"_sampling": None}

    @property
    def device(self) -> torch.device:
        return self.model.get_input_embeddings().weight.device

    @property
    def layers(self) -> list[Any]:
        """The blocks of attention and feed-forward layers."""
        kinds = set(self.model._no_split_modules or ())
        return [module for module in self.body.modules() if kinds & {own.__name__ for own in type(module).__mro__}]

    def checkpoint_activations(self) -> None:
        """Keep only each layer's input for the way back. transformers' own switch acts only with dropout on."""
        self._is_frugal = True
        for layer in self.layers:
            layer.forward = partial(_checkpointed, type(layer).forward, layer)

    def takes(self, tokens: int) -> bool:
        return not self.max_tokens or tokens <= self.max_tokens

    def autocast(self) -> AbstractContextManager[Any]:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)

    @contextmanager
    def sampling(self) -> Iterator[None]:
        """The weights must not change inside it."""
        with torch.inference_mode():
            if library := self.wants_kernels and self._library:
                self._sampling = Stack(library, self.body, self.dtype), Linear(library, self.head, self.dtype)
            try:
                with nullcontext() if library else self._quick_layers(), self.autocast():
                    yield
            finally:
                self._sampling = None

    @property
    def trains_with_kernels(self) -> bool:
        return self.wants_kernels and self._suits_kernels and self._library is not None

    def inputs(self, ids: Indices, pieces: Iterable[Piece], images: Mapping[int, Image]) -> dict[str, Any]:
        """`ids` are the computed parts of the `pieces`, which are read only if these have any `images`."""
        tensor = torch.from_numpy(ids).to(self.device)
        if not images:
            return {"input_ids": tensor}
        if not self.sight:
            raise InputError(f"a prompt has images, but {self.model.name_or_path} is loaded for text alone")
        return self.sight.inputs(tensor, pieces, images)

    def tree_states(self, layout: TreeLayout, shifts: Tensor | int = 0, **inputs: Any) -> Tensor:
        """(nodes, hidden), from `inputs` with a batch of one."""
        if self._sampling or self.trains_with_kernels:
            stack = self._sampling[0] if self._sampling else Stack(self._library, self.body, self.dtype)
            embedded = inputs["inputs_embeds"] if "inputs_embeds" in inputs else self.embedded(inputs["input_ids"])
            return stack(embedded[0], layout, frugal=self._is_frugal)
        return self.plain_tree_states(layout, shifts, **inputs)

    def plain_tree_states(self, layout: TreeLayout, shifts: Tensor | int = 0, **inputs: Any) -> Tensor:
        """By transformers' own code."""
        unused = torch.zeros(1, 1, 1, 1, device=self.device)  # Given four dimensions, transformers builds no mask.
        states: Tensor = self.body(
            **inputs, position_ids=layout.positions[None] + shifts, attention_mask=unused, use_cache=False, tree=layout
        ).last_hidden_state
        return states[0]

    def flat_states(self, shifts: Tensor | None = None, **inputs: Any) -> Tensor:
        """(rows * length, hidden). Rows are padded on the right, where a causal model never looks."""
        if shifts is not None:
            inputs["position_ids"] = torch.arange(shifts.shape[-1], device=self.device) + shifts
        states: Tensor = self.body(**inputs, use_cache=False).last_hidden_state
        return states.flatten(0, 1)

    def logits(self, states: Tensor) -> Tensor:
        if self._sampling or self.trains_with_kernels:
            head = self._sampling[1] if self._sampling else Linear(self._library, self.head, self.dtype)
            logits = head(states.float().contiguous())
        else:
            logits = self.head(states).float()
        scale = (getattr(self.config, "logit_scale", None) or 1) / (getattr(self.config, "logits_scaling", None) or 1)
        if scale != 1:
            logits = logits * scale
        if cap := getattr(self.config, "final_logit_softcapping", None):
            logits = torch.tanh(logits / cap) * cap
        return logits

    @property
    def head(self) -> Any:
        return self.model.get_output_embeddings()

    def embedded(self, ids: Tensor) -> Tensor:
        return self.model.get_input_embeddings()(ids)

    @cached_property
    def _quick_layers(self) -> Callable[[], AbstractContextManager[None]]:
        text = torch.nn.ModuleList([self.body, self.head])
        return CpuSampling(text, self.dtype) if self.device.type == "cpu" else nullcontext

    @cached_property
    def _suits_kernels(self) -> bool:
        """They give gradients to adapters alone. For a pass's many rows, PyTorch has AMX, and they have not."""
        trained = (name for name, weight in self.model.named_parameters() if weight.requires_grad)
        has_amx = self.dtype == torch.bfloat16 and torch.cpu._is_amx_tile_supported()
        return all(".lora_" in name for name in trained) and not has_amx

    @cached_property
    def _library(self) -> Any:
        return proven_kernels(self)


def _checkpointed(forward: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
    if not torch.is_grad_enabled():
        return forward(*arguments, **options)
    return checkpoint(partial(forward, **options), *arguments, use_reentrant=False)
