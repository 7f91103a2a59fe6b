"""What an explorer can do with one task: play it, fork what it has played, and have replies said again."""

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from random import Random
from typing import TYPE_CHECKING, Any, TypeVar

from upturn.engines.sampler import Batching, Sample
from upturn.envs import World
from upturn.hashing import seed_of
from upturn.records import Episode, Stop, Task
from upturn.rollout.arena import Arena
from upturn.rollout.play import Play, Speaker
from upturn.rollout.speakers import Dictated
from upturn.rollout.trail import Fork

if TYPE_CHECKING:
    from upturn.training.context import Context

T = TypeVar("T")
Number = int | str  # It names an episode among those of its task and step, and fixes its seeds.


@dataclass
class Exploration:
    task: Task
    size: int  # How many episodes the group should have.
    arena: Arena
    agent: Callable[[Play], Awaitable[Stop]]
    speaker: Speaker
    batching: Batching
    label: str  # How the episodes' ids begin.
    seeds: tuple[object, ...]
    turns: Mapping[str, int]  # Lower limits for some tasks, by their ids.
    snapshots: bool  # Without them, a fork replays the calls.
    training: "Context | None" = None
    _plays: dict[str, Play] = field(default_factory=dict)

    @property
    def seed(self) -> int:
        """Of this task at this step."""
        return seed_of(*self.seeds, self.task.id)

    @cached_property
    def rng(self) -> Random:
        """Do not draw from it in jobs that run side by side."""
        return Random(self.seed)

    @property
    def context(self) -> "Context":
        assert self.training, "only training has a context"
        return self.training

    async def gather(self, jobs: Iterable[Awaitable[T]]) -> list[T]:
        """Run jobs that play side by side."""
        return await self.batching.gather(list(jobs))

    async def play(self, numbers: Iterable[Number], hint: str = "", speaker: Speaker | None = None) -> list[Episode]:
        """An episode for each number. The `hint` is added to the system prompt."""
        return await self.gather(self.episode(number, hint=hint, speaker=speaker) for number in numbers)

    async def episode(
        self,
        number: Number,
        *,
        hint: str = "",
        speaker: Speaker | None = None,
        task: Task | None = None,
        world: World | None = None,
        agent: Callable[[Play], Awaitable[Stop]] | None = None,
        fork: Fork | None = None,
    ) -> Episode:
        task, number = task or self.task, f"{self.task.id}.{number}" if task else number
        name, seed = self.name(number, task), seed_of(*self.seeds, task.id, number)
        options: dict[str, Any] = {"hint": hint, "turns": self.turns.get(task.id), "world": world, "fork": fork}
        for _ in range(1 + (self.arena.hosts.retries if self.arena.hosts else 0)):  # Each time with the same seeds.
            play = Play(self.arena, task, name, seed, speaker or self.speaker, snapshots=self.snapshots, **options)
            self._plays[name] = play
            episode = await play.run(agent or self.agent)
            if not play.has_lost_its_host:
                break
        return episode

    async def fork(
        self, episode: Episode, turn: int, number: Number, *, nudge: str = "", speaker: Speaker | None = None
    ) -> Episode:
        """It shares the turns before `turn`, and goes on by itself. The `nudge` is told just before that."""
        if turn and not 0 < turn < len(episode.turns):
            raise IndexError(f"episode {episode.id} has no turn {turn}")
        trunk = self._plays[episode.id]
        branch = await self.episode(number, hint=trunk.hint, speaker=speaker, fork=Fork(trunk.trail, turn, nudge))
        return replace(branch, root=episode.tree)

    async def retell(self, number: Number, lines: Sequence[Sample]) -> Episode:
        """An episode with these replies and no hint. The environment answers and judges them anew."""
        return await self.episode(number, speaker=Dictated(self.speaker, lines))

    def name(self, number: Number, task: Task | None = None) -> str:
        return f"{self.label}/{(task or self.task).id}/{number}"

    async def close(self) -> None:
        held = {id(own): (play, own) for play in self._plays.values() for own in play.trail.snapshots.values()}
        for play, snapshot in held.values():
            await play.stand.free(snapshot)
