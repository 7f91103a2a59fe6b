"""Episodes that are kept to be trained on again, with their rewards and advantages."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from upturn.credit import Advantages, Credited, credited_episodes
from upturn.records import Episode, Group, Task
from upturn.scores import Parts, ScoredGroup
from upturn.store.files import read_versioned, write_json
from upturn.store.tables import read_groups, write_groups

BUFFER_FORMAT, CREDIT = 1, "credit.json"
PREFIX = "replay_"  # Or whoever looks for the episodes of a run would count these again.


@dataclass(frozen=True)
class Memory:
    task: Task
    reward: float
    parts: Parts
    credited: Credited

    @property
    def episode(self) -> Episode:
        return self.credited.episode

    def scored(self) -> ScoredGroup:
        """As a group of one, to be credited anew."""
        return ScoredGroup(self.task, (self.episode,), (self.reward,), {self.episode.id: self.parts})

    def advantages(self) -> Advantages:
        """As a group of one, with the credit that it had."""
        name, tracks = self.episode.id, self.credited.tracks
        return Advantages(self.scored(), {name: self.credited.advantages}, {key: {name: tracks[key]} for key in tracks})


def memories_of(groups: Sequence[Advantages]) -> Iterator[Memory]:
    for credited in groups:
        group = credited.group
        entries = {entry.episode.id: entry for entry in credited_episodes([credited])}
        for episode, reward, parts in zip(group.episodes, group.rewards, group.all_parts(), strict=True):
            if episode.id in entries:
                yield Memory(group.task, reward, parts, entries[episode.id])


class Buffer(list[Memory]):
    """The oldest come first."""

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_groups(folder, [Group(memory.task, (memory.episode,)) for memory in self], PREFIX)
        rows = [
            {"reward": m.reward, "parts": m.parts, "advantages": m.credited.advantages, "tracks": m.credited.tracks}
            for m in self
        ]
        write_json(folder / CREDIT, {"format": BUFFER_FORMAT, "episodes": rows})

    def load(self, folder: Path) -> None:
        rows = map(_with_tuples, read_versioned(folder / CREDIT, BUFFER_FORMAT)["episodes"])
        self[:] = [
            Memory(
                group.task, row["reward"], row["parts"], Credited(group.episodes[0], row["advantages"], row["tracks"])
            )
            for group, row in zip(read_groups(folder, PREFIX), rows, strict=True)
        ]


def _with_tuples(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_tuples(inner) for key, inner in value.items()}
    return tuple(map(_with_tuples, value)) if isinstance(value, list) else value
