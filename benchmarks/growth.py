"""An RL step with ten times the turns, the group size or the tasks, beside what its distinct tokens explain.

    python -m benchmarks.growth
    python -m benchmarks.growth --preset gpu --random --prompt 1024 --reply 256 --cases base

The real sampler and trainer play made-up episodes, whose replies all have one length and all have an advantage. Each
case runs in a process of its own. `--random` makes a model of the preset's shape, so that none is downloaded.
"""

import argparse
import asyncio
import json
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import torch

from benchmarks.large import alone
from benchmarks.rates import distinct, matmul_rate, synchronised_clock, training_operations
from tests.doubles import episode_of, turn_of
from tests.tiny import tokenizer_for
from upturn.credit import Credited
from upturn.engines.local import LocalSampler
from upturn.engines.locating import config_file, read_config
from upturn.engines.sampler import Request
from upturn.project.memory import estimate, shape_of
from upturn.project.params import parse_changes, parse_settings
from upturn.project.scaffold import params_text
from upturn.training.losses.clipped import Clipped
from upturn.training.placed import placed_policy
from upturn.training.trainer import Trainer

BASE = {"tasks": 4, "size": 4, "turns": 2}
CASES = {"base": BASE} | {key: BASE | {key: 10 * value} for key, value in BASE.items()}
QWEN3_4B = {"hidden_size": 2560, "intermediate_size": 9728, "num_hidden_layers": 36, "num_attention_heads": 32}
QWEN3_4B |= {"num_key_value_heads": 8, "head_dim": 128, "vocab_size": 151936, "tie_word_embeddings": True}


def played(policy, prompt, reply, tasks, size, turns):
    sampler = LocalSampler(policy)

    def text(length, *seed):
        return tuple(Random(str(seed)).choices(range(100, 300), k=length))

    async def episode(task, sample):
        ids, made = text(prompt // 2) + text(prompt // 2, task), []
        for number in range(turns):
            drawn = await sampler.sample(Request(ids, hash((task, sample, number)), reply, 1.5, ()))
            made.append(turn_of(f"{task}/{sample}/{number}", ids, drawn.ids, drawn.logprobs, temperature=1.5))
            ids += drawn.ids + text(reply, task, sample, number)
        return Credited(episode_of(f"{task}/{sample}", made), ((-1.0) ** sample,) * turns)

    async def everything():
        with sampler.serving():
            return await sampler.gather([episode(task, sample) for task in range(tasks) for sample in range(size)])

    return asyncio.run(everything())


def case(text, prompt, reply, shape):
    policy = placed_policy(settings := parse_settings(text))
    trainer, on_gpu = Trainer(policy, {"policy": Clipped()}, settings.rl), policy.device.type == "cuda"
    trainer.step(played(policy, prompt, reply, **BASE | {"tasks": 1}))  # Not timed.
    policy.version = 0
    started = synchronised_clock()
    episodes = played(policy, prompt, reply, **shape)
    sampled = synchronised_clock()
    if on_gpu:
        torch.cuda.reset_peak_memory_stats()
    metrics = trainer.step(episodes)
    figures = {"sampling_seconds": sampled - started, "training_seconds": synchronised_clock() - sampled}
    turns = [turn for entry in episodes for turn in entry.episode.turns]
    figures |= dict(zip(("distinct_tokens", "attended_pairs"), distinct(turns), strict=False))
    figures |= {"computed_tokens": metrics["tokens/computed"], "sampler_gap": metrics["sampler_gap"]}
    figures["operations"] = training_operations(policy.network, turns, attention=True)
    if on_gpu:
        needs = estimate(settings, shape_of(read_config(config_file(settings.model))), on_gpu=True)
        figures |= {"trainer_gpu_bytes": torch.cuda.max_memory_allocated(), "estimated_bytes": needs["trainer"]}
        figures["matmul_rate"] = matmul_rate(policy.network)
    return figures


def save_random_model(folder):
    from transformers import AutoConfig, AutoModelForCausalLM

    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        model = AutoModelForCausalLM.from_config(AutoConfig.for_model("qwen3", **QWEN3_4B), dtype=torch.bfloat16)
    model.save_pretrained(folder)
    tokenizer_for("qwen2_5").save_pretrained(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--preset", default="cpu")
    parser.add_argument("--random", action="store_true", help="with the shape of Qwen3-4B")
    parser.add_argument("--prompt", type=int, default=96, help="tokens, half of which all tasks share")
    parser.add_argument("--reply", type=int, default=20, help="tokens of each reply, and of each observation")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=[*CASES])
    parser.add_argument("-S", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    with TemporaryDirectory() as folder:
        changes = {"sampler.name": "local"} | parse_changes(given.changes)
        if given.random:
            alone(save_random_model, Path(folder))
            changes["model.name"] = folder
        text = params_text(given.preset, changes)
        for name in given.cases:
            print(json.dumps({"case": name} | alone(case, text, given.prompt, given.reply, CASES[name])), flush=True)


if __name__ == "__main__":
    main()
