"""Tiny random-weight models, and tokenizers for real chat templates. Nothing is downloaded."""

import re
import shutil
from pathlib import Path

import torch
import transformers
import trl
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

CORPUS = [
    "Answer with a SQLite query. List the tables, or the columns of those named. Try a query. Give the final query.",
    "<schema>tables</schema> <query>sql</query> <submit>SELECT COUNT(*) FROM book WHERE name = 'x'</submit>",
    "system\nuser\nassistant\n\nWhat is the title of every author whose city is Error: reply with an action, such as",
]
CONTROL = re.compile(
    r"<[|｜][^<>\s]+[|｜]>|<(?:start|end)_of_turn>|</?(?:think|tool_call|tool_response)>|\[/?[A-Z_]{4,}\]"
)
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 8,
    "max_position_embeddings": 4096,
    "initializer_range": 0.2,  # Large enough for the context to matter.
}
ARCHITECTURES = {
    "llama": {},
    "qwen2": {},
    "qwen3": {},
    "mistral": {"sliding_window": 5},
    "gemma3_text": {"sliding_window": 5, "layer_types": ["sliding_attention", "full_attention"]},
    "gemma2": {"sliding_window": 5},
    "lfm2": {"layer_types": ["conv", "full_attention"]},
    "phimoe": {"num_local_experts": 2, "sliding_window": 5},
    "llama4_text": {"num_local_experts": 2, "intermediate_size_mlp": 64, "attention_chunk_size": 7},
}
# The least that vLLM's kernels take.
SERVABLE = {"hidden_size": 128, "head_dim": 64, "num_attention_heads": 2, "intermediate_size": 128}
FLAT = {"gemma2", "lfm2", "phimoe", "llama4_text"}


def tokenizer_for(template="smollm2", eos="<|im_end|>"):
    text = (Path(trl.__file__).parent / "chat_templates" / f"{template}.jinja").read_text()
    core = Tokenizer(models.BPE())
    core.pre_tokenizer, core.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
    alphabet = pre_tokenizers.ByteLevel.alphabet()
    core.train_from_iterator(
        CORPUS, trainers.BpeTrainer(vocab_size=380, initial_alphabet=alphabet, show_progress=False)
    )
    tokenizer = transformers.PreTrainedTokenizerFast(
        tokenizer_object=core, bos_token="<bos>", eos_token=eos, pad_token=eos
    )
    controls = sorted(set(CONTROL.findall(text)))
    tokenizer.add_tokens([token for token in controls if "|" in token or "｜" in token], special_tokens=True)
    tokenizer.add_tokens(controls)
    tokenizer.chat_template = text
    return tokenizer


def save_model(folder, architecture="llama", template="smollm2", stored="float32", **options):
    tokenizer = tokenizer_for(template)
    ids = {f"{name}_token_id": getattr(tokenizer, f"{name}_token_id") for name in ("bos", "eos", "pad")}
    settings = SIZES | ARCHITECTURES[architecture] | ids | options
    config = transformers.AutoConfig.for_model(architecture, vocab_size=len(tokenizer), **settings)
    torch.manual_seed(0)
    transformers.AutoModelForCausalLM.from_config(config).to(getattr(torch, stored)).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder


def put_in_hub_cache(folder, cache):
    """As if it had been downloaded. Returns its name."""
    model, commit = cache / "models--tests--tiny", "0123456789" * 4
    shutil.copytree(folder, model / "snapshots" / commit)
    (model / "refs").mkdir()
    (model / "refs/main").write_text(commit)
    return "tests/tiny"
