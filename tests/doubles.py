"""A small environment, a scripted sampler, and builders of records."""

import asyncio
import sys
import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from random import Random

import torch

from upturn.credit import Credited
from upturn.engines.local import LocalSampler
from upturn.engines.rendering import Renderer
from upturn.engines.sampler import Request, Sample
from upturn.envs import Environment, Instance
from upturn.records import Episode, Group, Stop, Task, Turn, Verdict
from upturn.rollout.agents.tool_loop import ToolLoop
from upturn.rollout.explorers.independent import Independent
from upturn.rollout.runner import Runner
from upturn.settings import EpisodeSettings
from upturn.tasks import TaskSet
from upturn.tools import Observation, tool, tools_of

TASK = Task("notes", "train", "Write x.", {}, "x", family="x")


class Notebook(Instance):
    def __init__(self, task, jitter):
        self.task, self.jitter, self.notes = task, jitter, []

    async def opening(self):
        await asyncio.sleep(Random().random() * self.jitter)
        return [{"role": "system", "content": "Take notes."}, {"role": "user", "content": self.task.question}]

    async def verdict(self):
        return Verdict(self.task.reference in self.notes)

    @tool
    async def write(self, text: str):
        """Add a note."""
        self.notes.append(text)
        await asyncio.sleep(Random().random() * self.jitter)
        return " ".join(self.notes)

    @tool
    def repeat(self, text: str, times: int):
        """Repeat a text."""
        return text * times

    @tool
    def misbehave(self, how: str):
        """Go wrong."""
        while how == "spin":
            pass
        {"sleep": lambda: time.sleep(3), "exit": lambda: sys.exit(3), "raise": lambda: 1 / 0}[how]()

    @tool
    async def finish(self):
        """Stop."""
        return Observation("", done=True)


NOTE_TOOLS = list(tools_of(Notebook).values())


class Notes(Environment):
    jitter: float = 0.0

    def tasks(self, assets):
        return TaskSet([TASK])

    def start(self, task, assets):
        return Notebook(task, self.jitter)


class ScriptedSampler:
    """Replies with `script(request, turn)`: text, to which the stop token is added, or ids."""

    def __init__(self, tokenizer, script):
        self.tokenizer, self.script, self.requests = tokenizer, script, []

    def serving(self):
        return nullcontext()

    async def gather(self, jobs):
        return await asyncio.gather(*jobs)

    async def sample(self, request):
        self.requests.append(request)
        reply = self.script(request, self.tokenizer.decode(request.prompt).count("<|im_start|>assistant") - 1)
        if isinstance(reply, str):
            reply = [*self.tokenizer.encode(reply, add_special_tokens=False), self.tokenizer.eos_token_id]
        ids = tuple(reply[: request.max_tokens])
        return Sample(ids, (-1.0,) * len(ids), 0)


def runner_for(tokenizer, sampler, *, actions="tags", environment=None, seed=0, **limits):
    """The `tokenizer` may be a renderer already."""
    environment = environment or Notes()
    renderer = tokenizer if isinstance(tokenizer, Renderer) else Renderer(tokenizer, actions)
    settings = EpisodeSettings(**{"max_tokens": 4000, "max_reply_tokens": 200, "max_error_share": 1.0} | limits)
    return Runner(environment, Path(), renderer, sampler, ToolLoop(), Independent(), settings, seed)


def play(tokenizer, replies, **options):
    """The episode in which the policy says `replies`, one a turn."""
    sampler = ScriptedSampler(tokenizer, lambda request, turn: replies[turn])
    runner = runner_for(tokenizer, sampler, **{"max_turns": len(replies)} | options)
    return runner.collect([TASK], step=1, size=1, temperature=1.0)[0].episodes[0]


def turn_of(name, prompt, sampled, logprobs=None, parent=None, temperature=1.0):
    logprobs = tuple(logprobs or [-1.0] * len(sampled))
    return Turn(name, parent, "agent", 0, tuple(prompt), tuple(sampled), logprobs, temperature, 0, {})


def episode_of(name, turns=None, success=True, stop=Stop.DONE):
    turns = turns or [turn_of(f"{name}/0", [1, 2], [3, 4])]
    return Episode(name, (), tuple(turns), stop, None if success is None else Verdict(success))


def sample_groups(policy, *, tasks=2, size=4, turns=2, temperature=1.0):
    """Multi-turn episodes from the real sampler. Siblings share their prompt, and pairs share their first turn."""
    sampler, stops = LocalSampler(policy), tuple(range(0, 400, 5))

    async def episode(task, sample):
        prompt, made = (5, 6, 7, 8, 9, 10, 11, 12 + task, 40, 41), []
        for number in range(turns):
            seed = 1000 * task + 10 * (sample if number else sample // 2) + number
            drawn = await sampler.sample(Request(prompt, seed, 7, temperature, stops))
            parent = made[-1].id if made else None
            made.append(turn_of(f"{task}/{sample}/{number}", prompt, drawn.ids, drawn.logprobs, parent, temperature))
            prompt += (*drawn.ids, 50 + number, 60, 61)
        return episode_of(f"{task}/{sample}", made, success=(sample + task) % 3 == 0)

    async def everything():
        with sampler.serving():
            return await sampler.gather([episode(task, sample) for task in range(tasks) for sample in range(size)])

    played = asyncio.run(everything())
    return [
        Group(replace(TASK, question=f"q{task}", id=""), tuple(played[task * size : (task + 1) * size]))
        for task in range(tasks)
    ]


def with_advantages(groups, values=(1.0, -1.0, 0.5, -0.25)):
    episodes = [episode for group in groups for episode in group.episodes]
    return [Credited(e, (values[i % len(values)],) * len(e.turns)) for i, e in enumerate(episodes)]


def plain_logprobs(model, turn, imaging=None):
    """Of a turn's sampled ids, from an ordinary forward pass over that one sequence."""
    ids = torch.tensor([turn.prompt_ids + turn.sampled_ids], device=model.device)
    inputs = {"input_ids": ids}
    if imaging:
        from tests.tiny_vision import model_inputs

        read = (*turn.prompt_ids, *turn.sampled_ids[:-1], 0)  # The last may be a placeholder, with no image.
        inputs = {key: value.to(model.device) for key, value in model_inputs(imaging, read).items()}
    logits = model(**inputs).logits[0, len(turn.prompt_ids) - 1 : -1].float() / (turn.temperature or 1)
    return logits.log_softmax(-1).gather(1, ids[0, len(turn.prompt_ids) :, None])[:, 0].cpu()


def take_gradient(policy):
    gradient = torch.cat([weight.grad.flatten() for weight in policy.weights().values()])
    policy.module.zero_grad()
    return gradient


def nudge(policy, size=0.05, seed=1):
    generator = torch.Generator().manual_seed(seed)
    for weight in policy.weights().values():
        weight.data = weight.data + size * torch.randn(weight.shape, generator=generator).to(weight.device)
    return policy


def relative_error(found, expected):
    assert expected.norm() > 0
    return float((found - expected).norm() / expected.norm())
