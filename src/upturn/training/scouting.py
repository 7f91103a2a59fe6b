"""A small network that plays from the words of the last result, trained by REINFORCE."""

import re
import zlib
from itertools import pairwise
from random import Random

import torch
from torch import Tensor

from upturn.demonstrations.scout import Scout
from upturn.engines.sampler import Request, Sample
from upturn.envs.attempt import Attempt
from upturn.errors import InputError
from upturn.estimates import returns, z_scores
from upturn.hashing import seed_of
from upturn.records import Task
from upturn.rollout.demonstrations import Classroom
from upturn.rollout.play import Play
from upturn.threads import run_to_end
from upturn.tools import Tool, ToolCall

BUCKETS, WIDTH, BATCH, DISCOUNT = 4096, 64, 16, 0.7


class Player:
    temperature = 1.0

    def __init__(self, moves: list[str], seed: int) -> None:
        self.moves = moves
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            self.words = torch.nn.EmbeddingBag(BUCKETS, WIDTH, mode="sum")
            torch.nn.init.normal_(self.words.weight, std=0.02)
            self.head = torch.nn.Sequential(torch.nn.ReLU(), torch.nn.Linear(WIDTH, len(moves)))

    def logprobs(self, text: str) -> Tensor:
        """Its features are each word with its neighbour, and with the heading before it."""
        words, features, heading = re.findall(r"\w+|\S", text), ["bias"], ""
        for word, following in pairwise([*words, ""]):
            heading = word if following == ":" else heading
            features += [f"{word} {following}", f"{heading}: {word}"]
        ids = torch.tensor([[zlib.crc32(feature.encode("utf-8", "replace")) % BUCKETS for feature in features]])
        scores: Tensor = self.head(self.words(ids))[0]
        return scores.log_softmax(-1)

    def call(self, tools: list[Tool], move: int) -> ToolCall:
        if not tools or len(names := list(tools[0].parameters.get("properties", {}))) != 1:
            raise InputError("rl.demonstrations is scout, which needs an environment whose first tool takes one word")
        return ToolCall(tools[0].name, {names[0]: self.moves[move]})

    async def __call__(self, play: Play, request: Request) -> Sample:
        text = play.log[-1][1].text if play.log else play.cue.chat.brief[-1]["content"]
        call = self.call(play.tools, int(self.logprobs(text).argmax()))
        return Sample(play.cue.chat.renderer.write(call)[: request.max_tokens])


def trained_scout(options: Scout, classroom: Classroom) -> Player:
    rng, player = Random(seed_of(classroom.seed, "scout")), Player(options.moves, seed_of(classroom.seed, "scout"))
    optimizer = torch.optim.Adam([*player.words.parameters(), *player.head.parameters()], options.learning_rate)
    arena = classroom.arena

    async def episode(task: Task) -> list[tuple[Tensor, float]]:
        """Each move's log-probability and return. The turn signal `progress` is a reward too, where there is one."""
        chosen, rewards = list[Tensor](), list[float]()
        async with Attempt(arena.world, task) as attempt:
            text = attempt.opening[-1]["content"]
            while not attempt.done and len(chosen) < arena.limits.max_turns:
                logprobs = player.logprobs(text)
                (move,) = rng.choices(range(len(logprobs)), logprobs.exp().tolist())
                seen = await attempt.call(player.call(attempt.instance.tools, move))
                text = seen.text
                chosen.append(logprobs[move])
                rewards.append(seen.signals.get("progress", 0.0))
            rewards[-1] += await attempt.succeeded()
        return list(zip(chosen, returns(rewards, DISCOUNT), strict=True))

    async def train() -> None:
        for _ in range(-(-options.episodes // BATCH)):
            moves = [move for _ in range(BATCH) for move in await episode(rng.choice(classroom.tasks))]
            advantages = torch.tensor(z_scores([ahead for _, ahead in moves]))
            optimizer.zero_grad()
            (-torch.stack([logprob for logprob, _ in moves]) * advantages).mean().backward()
            optimizer.step()

    run_to_end(train())
    return player
