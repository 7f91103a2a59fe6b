"""A learned reward model: a sequence classifier of transformers, which reads a conversation in its chat template."""

from collections.abc import Sequence

import torch
from transformers import AutoModelForSequenceClassification

from upturn.engines.loading import load_named
from upturn.engines.locating import WEIGHTS
from upturn.engines.policy import choose_device, load_tokenizer
from upturn.engines.rendering import Renderer
from upturn.records import Message
from upturn.settings import ModelSettings


class Classifier:
    def __init__(self, settings: ModelSettings) -> None:
        device, dtype = choose_device(settings)
        self.model = load_named(AutoModelForSequenceClassification, settings, WEIGHTS, dtype=dtype).to(device).eval()
        self.renderer = Renderer(load_tokenizer(settings), "tags")

    def logit(self, conversation: Sequence[Message]) -> float | None:
        """Of two labels, the second is the good one. None: the conversation is longer than the model takes."""
        ids = self.renderer.finished(conversation)
        if len(ids) > (getattr(self.model.config, "max_position_embeddings", None) or len(ids)):
            return None
        with torch.inference_mode():
            logits = self.model(input_ids=torch.tensor([ids], device=self.model.device)).logits[0].float().tolist()
        return float(logits[-1] - sum(logits[:-1]))
