"""Tiny random-weight vision models with their families' real chat templates, and images for them."""

import json
from functools import lru_cache
from random import Random

import torch
import transformers
from PIL import Image as Pillow
from transformers.models.idefics3.image_processing_pil_idefics3 import Idefics3ImageProcessorPil
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import Qwen2VLImageProcessorPil

from tests.tiny import SIZES, tokenizer_for
from upturn.envs import Environment, Instance
from upturn.images import PLACE, Image
from upturn.records import Task, Verdict
from upturn.tasks import TaskSet
from upturn.tools import Observation, speech

TILES = [f"<row_{row}_col_{column}>" for row in range(1, 7) for column in range(1, 7)]
SMOL_TOKENS = ["<image>", "<fake_token_around_image>", "<global-img>", "<end_of_utterance>", *TILES]
SMOL = {"hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
SMOL |= {"image_size": 32, "patch_size": 8, "initializer_range": 0.2}
QWEN = {"depth": 2, "num_heads": 2, "patch_size": 4, "hidden_size": 16, "intermediate_size": 32}
QWEN |= {"initializer_range": 0.2}
QWEN3 = QWEN | {"num_position_embeddings": 16}
EXPERTS = {"num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 16}
LINEAR = {"layer_types": ["linear_attention", "full_attention"], "linear_num_key_heads": 2, "linear_num_value_heads": 2}
LINEAR |= {"linear_key_head_dim": 8, "linear_value_head_dim": 8}
FAMILIES = {  # The template, and the settings of the encoder and of the language model.
    "idefics3": ("smolvlm", SMOL, {"model_type": "llama"}),
    "smolvlm": ("smolvlm_v2", SMOL, {"model_type": "llama"}),
    "qwen2_vl": ("qwen2_5_vl", {"depth": 1, "num_heads": 2, "patch_size": 4, "embed_dim": 16}, {}),
    "qwen2_5_vl": ("qwen2_5_vl", QWEN | {"window_size": 16, "fullatt_block_indexes": [1]}, {}),
    "qwen3_vl": ("qwen3_vl", QWEN3 | {"deepstack_visual_indexes": [0]}, {}),
    "qwen3_vl_moe": ("qwen3_vl", QWEN3 | {"deepstack_visual_indexes": [0]}, EXPERTS),
    "qwen3_5": ("qwen3_5_nothink", QWEN3, LINEAR),
}


def save_vision_model(folder, family="idefics3", **options):
    """An image takes 4 tokens in a SmolVLM, and 4 to 16 in a Qwen."""
    template, vision, text = FAMILIES[family]
    is_smol = template.startswith("smolvlm")
    tokenizer = tokenizer_for(template, eos="<end_of_utterance>" if is_smol else "<|im_end|>")
    tokenizer.add_tokens(SMOL_TOKENS if is_smol else [], special_tokens=True)
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    text, id_of = SIZES | text | ids | {"vocab_size": len(tokenizer)} | options, tokenizer.convert_tokens_to_ids
    if is_smol:
        own = {"image_token_id": id_of("<image>"), "scale_factor": 2, "pad_token_id": ids["pad_token_id"]}
        processor = Idefics3ImageProcessorPil(size={"longest_edge": 64}, max_image_size={"longest_edge": 32})
        (folder / "processor_config.json").write_text(json.dumps({"image_seq_len": 4}))
    else:
        own = {f"{kind}_token_id": id_of(f"<|{kind}_pad|>") for kind in ("image", "video")}
        own |= {f"vision_{end}_token_id": id_of(f"<|vision_{end}|>") for end in ("start", "end")}
        rope = {"rope_type": "default", "rope_theta": 100.0, "partial_rotary_factor": 1.0}
        text |= {"rope_parameters": rope | {"mrope_section": [text["head_dim"] // n for n in (4, 8, 8)]}}
        vision = vision | {"hidden_size" if family == "qwen2_vl" else "out_hidden_size": text["hidden_size"]}
        processor = Qwen2VLImageProcessorPil(patch_size=4, size={"shortest_edge": 16 * 16, "longest_edge": 32 * 32})
    config = transformers.AutoConfig.for_model(family, text_config=text, vision_config=vision, **own)
    torch.manual_seed(0)
    transformers.AutoModelForImageTextToText.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    processor.save_pretrained(folder)
    return folder


def noise(seed, size=(32, 24)):
    coarse = Pillow.frombytes("RGB", (4, 4), Random(seed).randbytes(48))
    return Image.of(coarse.resize(size, Pillow.Resampling.NEAREST))


@lru_cache(512)
def _tensors(imaging, image):
    return imaging.tensors(image)


def model_inputs(imaging, ids):
    """For the model's own `forward`, which runs the encoder and finds the positions by itself."""
    inputs = {"input_ids": torch.tensor([imaging.expanded(ids)])}
    if tensors := [_tensors(imaging, image) for image in imaging.collapsed(ids)[1]]:
        is_tiled = "image_grid_thw" not in tensors[0]
        inputs |= {key: torch.cat([own[key] for own in tensors], dim=int(is_tiled)) for key in tensors[0]}
        inputs |= {} if is_tiled else {"mm_token_type_ids": torch.tensor([[int(token < 0) for token in ids]])}
    return inputs


SLIDES_TASK = Task("slides", "train", "What changes?", {}, None, "slides")


class Projector(Instance):
    """Whatever is said, it shows more images, of other sizes. Replies of odd and of even length see different ones."""

    shown = 0

    async def opening(self):
        return [{"role": "user", "content": f"From {PLACE} to {PLACE}?", "images": [noise(0), noise(1, (24, 40))]}]

    async def hear(self, text):
        self.shown += 1
        images = [noise(10 * self.shown + len(text) % 2, (16 * self.shown, 32)), noise(0), noise(0)]
        return Observation("Next.", images=tuple(images[: self.shown]))

    async def verdict(self):
        return Verdict(self.shown > 1)


class Slides(Environment):
    def tasks(self, assets):
        return TaskSet([SLIDES_TASK])

    def start(self, task, assets):
        return Projector()

    def teacher(self, task, assets, rng):
        while True:
            yield speech("More.")


def chatty(policy):
    """A third of its tokens stop a reply, so a random model takes several turns."""
    renderer = policy.renderer()
    renderer.stop_ids = (*renderer.stop_ids, policy.imaging.placeholder, *range(0, 360, 3))
    return renderer
