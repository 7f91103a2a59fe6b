"""TRL's `DPOTrainer` as a function of log-probabilities.

Its own forward pass takes one padded row for an episode, which can neither share prefixes nor hold rewritten contexts.
So it is built around a throwaway model, and is handed the figures of the prefix tree in place of that model's.
"""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import torch
from datasets import Dataset
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from transformers import LlamaConfig, LlamaForCausalLM
from trl import DPOConfig, DPOTrainer

from upturn.engines.policy import Policy

SIZES = {"hidden_size": 2, "intermediate_size": 2, "num_hidden_layers": 1, "num_attention_heads": 1, "vocab_size": 4}


class TrlLoss:
    def __init__(self, policy: Policy, beta: float, weights: Mapping[str, float]) -> None:
        """`weights` are by TRL's `loss_type`."""
        kinds = {kind: weight for kind, weight in weights.items() if weight}
        with TemporaryDirectory() as folder, torch.random.fork_rng(devices=[]):
            config = DPOConfig(
                output_dir=folder,
                beta=beta,
                loss_type=list(kinds),
                loss_weights=list(kinds.values()),
                use_cpu=policy.network.device.type == "cpu",
                bf16=False,
                activation_checkpointing=False,
                report_to="none",
            )
            model, reference = (LlamaForCausalLM(LlamaConfig(**SIZES)) for _ in range(2))
            data, tokenizer = Dataset.from_dict({"pair": [0]}), deepcopy(policy.tokenizer)
            self._trainer = _Unprepared(model, reference, config, train_dataset=data, processing_class=tokenizer)
        self._trainer.precompute_ref_logps = True

    def __call__(self, now: Sequence[Tensor], before: Sequence[Tensor]) -> Tensor:
        """Each row has the log-probabilities of one side's tokens. The chosen sides come first."""
        device = self._trainer.accelerator.device
        rows = pad_sequence(list(now), batch_first=True).to(device)
        mask = pad_sequence([torch.arange(len(row) + 1).sign() for row in now], batch_first=True).to(device)
        chosen, rejected = torch.stack([row.sum() for row in before]).to(device).chunk(2)
        inputs = {"input_ids": mask, "attention_mask": mask, "completion_mask": mask}
        blank = torch.zeros_like(rows)  # For figures that TRL only logs.
        outputs = SimpleNamespace(log_probs=rows, entropy=blank, mean_logits=blank, is_top1=blank.bool())
        references = {"ref_chosen_logps": chosen, "ref_rejected_logps": rejected}
        loss: Tensor = self._trainer._compute_loss(lambda **_: outputs, inputs | references, False)
        self._trainer._metrics["train"].clear()
        return loss


class _Unprepared(DPOTrainer):
    def _prepare_dataset(self, dataset: Any, *_: Any) -> Any:
        return dataset
