"""What the parts that run a model are given."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from torch import Tensor

from upturn.engines.policy import Policy
from upturn.engines.sampler import Request, Sampler
from upturn.envs.attempt import taught_calls
from upturn.hashing import seed_of
from upturn.recipes.files import staleness_of
from upturn.records import Task, Turn
from upturn.rollout.runner import Runner
from upturn.settings import Settings
from upturn.tools import Tool, ToolCall


@dataclass
class Context:
    settings: Settings
    policy: Policy
    runner: Runner
    start: Path  # The checkpoint that RL began with.
    needs: frozenset[str]  # Of all the recipe's parts.
    tasks: Sequence[Task] = ()  # For training.
    held_out: Sequence[Task] = ()  # Only so that stored episodes of them can be refused.
    anchor: Mapping[str, Tensor] | None = None  # The reference, if a phase has moved it.
    _taught: dict[str, tuple[list[Tool], list[ToolCall]]] = field(default_factory=dict)

    @cached_property
    def start_weights(self) -> Mapping[str, Tensor]:
        """For `policy.holding`."""
        return Policy(self.settings.model.model_copy(update={"device": "cpu"}), self.start).copy_of_weights()

    @property
    def reference_weights(self) -> Mapping[str, Tensor]:
        """What KL terms and preference losses measure against."""
        return self.anchor or self.start_weights

    @property
    def samples_exactly(self) -> bool:
        """Whether the sampler's log-probabilities are the trainer's. bf16 rounds by the batch."""
        is_own = self.settings.sampler.name == "local" and not staleness_of(self.settings.rl)
        return is_own and self.policy.network.dtype.itemsize == 4

    def seed(self, *more: object) -> int:
        """Of this step."""
        return seed_of(self.settings.seed, self.policy.version, *more)

    def taught(self, task: Task) -> tuple[list[Tool], list[ToolCall]]:
        """The task's tools, and the calls with which the environment's teacher solves it. No calls: it does not."""
        if task.id not in self._taught:
            world = self.runner.environment.world(self.runner.assets)
            self._taught[task.id] = self.runner.run(taught_calls(world, task, self.settings.episode.tool_seconds))
        return self._taught[task.id]

    def resampled(self, turns: Sequence[Turn], label: str) -> list[Turn]:
        """A new reply of the present policy in each turn's place. No environment sees it."""
        sampler: Sampler = self.runner.sampler  # type: ignore[assignment]
        limits, temperature = self.settings.episode, self.settings.rl.temperature

        async def again(turn: Turn) -> Turn:
            name, seed = f"{self.policy.version + 1}/{label}/{turn.id}", self.seed(label, turn.id)
            room = max(1, min(limits.max_reply_tokens, limits.max_tokens - len(turn.prompt_ids)))
            stop_ids = self.runner.renderer.stop_ids
            drawn = await sampler.sample(Request(turn.prompt_ids, seed, room, temperature, stop_ids))
            version, prompt = drawn.policy_version, turn.prompt_ids
            return Turn(name, None, turn.role, version, prompt, drawn.ids, drawn.logprobs, temperature, seed, {})

        async def waves() -> list[Turn]:
            made: list[Turn] = []
            for first in range(0, len(turns), limits.concurrency):
                made += await sampler.gather([again(turn) for turn in turns[first : first + limits.concurrency]])
            return made

        return self.runner.served(sampler, waves)
