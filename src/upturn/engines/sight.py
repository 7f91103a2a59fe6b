"""Images into a language model. It is called with embeddings, so a tree of prefixes may hold any images."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
import torch
import transformers
from torch import Tensor

from upturn.engines.attention import Indices, Piece
from upturn.engines.features import Features
from upturn.engines.imaging import Imaging
from upturn.errors import UpturnError
from upturn.hashing import digest
from upturn.images import Image

Images = Mapping[int, Image]  # By their tokens.


class Sight:
    def __init__(self, model: Any, imaging: Imaging, dtype: torch.dtype) -> None:
        self.model, self.imaging, self.dtype, self.features = model, imaging, dtype, Features()
        self._offsets: dict[tuple[int, ...], Indices] = {}
        self._digest = ""
        for weight in self._encoder_weights():
            weight.requires_grad_(False)

    def inputs(self, ids: Tensor, pieces: Iterable[Piece], images: Images) -> dict[str, Any]:
        """For the language model. `ids` are the computed parts of the pieces, one after another, in any shape.

        `shifts` is for the caller: (3, *ids.shape) how far each token's position is from its place in its sequence.
        """
        pieces = list(pieces)
        inputs: dict[str, Any] = {"inputs_embeds": self.model.get_input_embeddings()(ids.clamp(min=0))}
        rows = []
        for piece in pieces:
            for image, places in self._found(piece.ids, images):
                if places[-1] < piece.start:
                    continue
                if not self.imaging.is_at(piece.ids, int(places[0]), image):  # type: ignore[arg-type]
                    raise UpturnError(f"a prompt has the image {image} in another model's tokens; see image_tiles")
                rows.append(self._encoded(image)[:, int((places < piece.start).sum()) : len(places)])
        if rows:
            first, *deeper = torch.cat(rows, dim=1).to(inputs["inputs_embeds"].dtype)
            inputs["inputs_embeds"] = inputs["inputs_embeds"].masked_scatter((ids < 0)[..., None], first)
            inputs |= {"visual_pos_masks": ids < 0, "deepstack_visual_embeds": deeper} if deeper else {}
        if hasattr(self.model.base_model, "get_rope_index"):
            shifts = np.concatenate([self._shifts(piece.ids, images)[:, piece.start :] for piece in pieces], axis=1)
            inputs["shifts"] = torch.from_numpy(shifts).to(ids.device).view(-1, *ids.shape)
        return inputs

    def _found(self, ids: Indices, images: Images) -> Iterator[tuple[Image, Indices]]:
        """Each image, with the places of its tokens."""
        places = np.flatnonzero(ids < 0)
        while len(places):
            count = self.imaging.shape(image := images[int(ids[places[0]])]).count
            own, places = places[:count], places[count:]
            yield image, own

    def _shifts(self, ids: Indices, images: Images) -> Indices:
        shifts = np.zeros((3, len(ids)), dtype=np.int64)
        for image, places in self._found(ids, images):
            offsets = self._offsets_of(image)
            shifts[:, places] += offsets[:, : len(places)]
            shifts[:, places[-1] + 1 :] += offsets[:, -1:]
        return shifts

    def _offsets_of(self, image: Image) -> Indices:
        """(3, tokens + 1) The model's own, for the image and the token after it."""
        ids, count, grid = self.imaging.shape(image)
        assert grid
        if grid not in self._offsets:
            tokens, grids = torch.tensor([[*ids, 0]]), torch.tensor([grid])
            kinds = (tokens == self.imaging.placeholder).int()
            positions, _ = self.model.base_model.get_rope_index(tokens, mm_token_type_ids=kinds, image_grid_thw=grids)
            self._offsets[grid] = positions[:, 0].numpy() - np.arange(count + 1)
        return self._offsets[grid]

    def _encoded(self, image: Image) -> Tensor:
        """(levels, tokens, hidden) The first level takes the embeddings' place. Qwen3-VL adds more to early layers."""
        device = self.model.get_input_embeddings().weight.device

        def encode() -> Tensor:  # Each alone, so that no batch decides its rounding.
            tensors = {key: tensor.to(device) for key, tensor in self.imaging.tensors(image).items()}
            with torch.autocast(device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16):
                output = self.model.base_model.get_image_features(**tensors, return_dict=True)
            levels = [output.pooler_output, *(getattr(output, "deepstack_features", None) or ())]
            return torch.stack([torch.cat(list(level)) for level in levels]).to(self.dtype)

        with torch.inference_mode(False), torch.no_grad():  # The trainer uses what the sampler has asked for.
            return self.features.get(image, encode, self._identity if device.type == "cpu" else None)

    def _identity(self) -> str:
        if not self._digest:
            hashed = hashlib.sha256()
            for weight in self._encoder_weights():  # Copies, since FSDP cannot free what NumPy has seen.
                hashed.update(weight.detach().clone().reshape(-1).view(torch.uint8).numpy().data)
            arithmetic = [str(self.dtype), torch.get_num_threads(), torch.backends.cpu.get_cpu_capability()]
            versions = [torch.__version__, transformers.__version__]
            self._digest = digest(hashed.hexdigest(), self.imaging.processor.to_json_string(), arithmetic, versions)
        return self._digest

    def _encoder_weights(self) -> list[torch.nn.Parameter]:
        """All that come before the language model."""
        after = (self.model.get_decoder(), self.model.get_output_embeddings())
        others = {id(weight) for part in after for weight in part.parameters()}
        return [weight for weight in self.model.parameters() if id(weight) not in others]
