"""How a model takes an image: the ids that stand for it in a prompt, and the tensors for its encoder."""

import json
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any, NamedTuple

import transformers
from transformers.models.auto.image_processing_auto import AutoImageProcessor

from upturn.engines.loading import load_named
from upturn.engines.locating import config_file, model_file, read_config
from upturn.errors import InputError
from upturn.images import Image, ImageToken
from upturn.records import Ids
from upturn.settings import ModelSettings

PROCESSOR = "processor_config.json"
FILES = ("preprocessor_config.json", PROCESSOR)


class Shape(NamedTuple):
    """Of all images of one size."""

    ids: Ids  # As the model has them: its placeholders, and whatever its processor puts around and between them.
    count: int  # type: ignore[assignment]  # Of the placeholders.
    grid: tuple[int, ...] | None  # Frames, rows and columns, for a model whose positions have three axes.


class Imaging:
    def __init__(self, settings: ModelSettings, tokenizer: Any) -> None:
        if not [name for name in FILES if model_file(settings, name)]:  # That fetches them.
            raise InputError(f"model.name: {settings.name} has no {FILES[0]}")
        self.settings, self.config = settings, transformers.AutoConfig.from_pretrained(config_file(settings).parent)
        self.placeholder: int = self.config.image_token_id
        # Pillow's arithmetic, whether or not torchvision is installed.
        self.processor = load_named(AutoImageProcessor, settings, FILES, backend="pil")
        self.options = {"do_image_splitting": settings.image_tiles} if self._is_tiled else {}
        vars(self.processor).update(self.options)
        self._shapes: dict[tuple[int, int], Shape] = {}
        if self._is_tiled:  # SmolVLM2's own processor writes the same, but needs torchvision for its videos.
            vision, self._spelt = self.config.vision_config, tokenizer.convert_ids_to_tokens(self.placeholder)
            count = (vision.image_size // vision.patch_size) ** 2 // self.config.scale_factor**2
            self._tiler = transformers.Idefics3Processor(self.processor, deepcopy(tokenizer), image_seq_len=count)

    def shape(self, image: Image) -> Shape:
        if image.size not in self._shapes:
            self._shapes[image.size] = self._measure(image)
        return self._shapes[image.size]

    def ids(self, image: Image) -> Ids:
        return tuple(image.token if token == self.placeholder else token for token in self.shape(image).ids)

    def tensors(self, image: Image) -> dict[str, Any]:
        try:
            made = self.processor(images=[image.picture()], return_tensors="pt")
        except ValueError as error:  # Qwen's takes no image that is 200 times as wide as it is high.
            raise InputError(f"the model takes no image of {image.size[0]} by {image.size[1]}: {error}") from None
        return {key: made[key] for key in ("pixel_values", "pixel_attention_mask", "image_grid_thw") if key in made}

    def expanded(self, prompt: Ids) -> list[int]:
        """As transformers takes it."""
        return [self.placeholder if token < 0 else token for token in prompt]

    def collapsed(self, prompt: Ids) -> tuple[list[int], list[Image]]:
        """As the chat template writes it, with one placeholder for each image; and the images."""
        ids, images, place = list[int](), list[Image](), 0
        while place < len(prompt):
            if isinstance(token := prompt[place], ImageToken):
                own = self.shape(token.image).ids
                lead = own.index(self.placeholder)
                ids[len(ids) - lead :], place = [self.placeholder], place + len(own) - lead
                images.append(token.image)
            else:
                ids.append(token)
                place += 1
        return ids, images

    def is_at(self, prompt: Sequence[int], place: int, image: Image) -> bool:
        """Whether the image that begins at `place` is spelt as this model has it. The prompt may end inside it."""
        own = self.ids(image)
        first = place - own.index(image.token)
        found = tuple(prompt[max(first, 0) : first + len(own) + 1])
        return first >= 0 and found[: len(own)] == own[: len(found)] and min(found[len(own) :], default=0) >= 0

    def save(self, folder: Path) -> None:
        """So that `AutoProcessor` treats images as training did."""
        self.processor.save_pretrained(folder)
        for name in (PROCESSOR, "video_preprocessor_config.json"):
            if path := model_file(self.settings, name):
                values = read_config(path)
                values.pop("image_processor", None)  # It would come before the file above.
                (folder / name).write_text(json.dumps(values, indent=2, sort_keys=True))

    @property
    def _is_tiled(self) -> bool:
        return self.config.model_type in ("idefics3", "smolvlm")

    def _measure(self, image: Image) -> Shape:
        if self._is_tiled:
            made = self._tiler(text=self._spelt, images=[image.picture()], add_special_tokens=False)
            ids = tuple(made["input_ids"][0])
            return Shape(ids, ids.count(self.placeholder), None)
        frames, rows, columns = self.tensors(image)["image_grid_thw"][0].tolist()
        count = frames * rows * columns // self.processor.merge_size**2
        return Shape((self.placeholder,) * count, count, (frames, rows, columns))
