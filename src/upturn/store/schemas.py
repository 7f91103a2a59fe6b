"""The Parquet tables. Anything whose keys vary is JSON text: Arrow would give every row the keys of all others."""

from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

TABLE_FORMAT = 1
TEXT, INTEGER, NUMBER = pa.string(), pa.int64(), pa.float64()
JSON = TEXT
IDS = pa.list_(pa.int32())
PROMPT = pa.list_(INTEGER)  # A negative id is a token of an image: the bitwise complement of its name.


@dataclass(frozen=True)
class Table:
    name: str
    columns: dict[str, pa.DataType]

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.columns, metadata={"upturn.table": self.name, "upturn.format": str(TABLE_FORMAT)})

    def file(self, folder: Path, prefix: str = "") -> Path:
        return folder / f"{prefix}{self.name}.parquet"


TASKS = Table(
    "tasks",
    {
        "id": TEXT,
        "env": TEXT,
        "split": TEXT,
        "question": TEXT,
        "input": JSON,
        "reference": JSON,
        "family": TEXT,
        "tags": pa.list_(TEXT),
        "origin": TEXT,
    },
)
EPISODES = Table(
    "episodes",
    {
        "id": TEXT,
        "group": INTEGER,  # The row of tasks.parquet, in the same folder.
        "task_id": TEXT,
        "opening": JSON,
        "turn_ids": pa.list_(TEXT),
        "stop": TEXT,
        "success": pa.bool_(),
        "signals": JSON,
        "answer": TEXT,
        "error": TEXT,
        "tools": JSON,
        "root": TEXT,
        "hint": TEXT,
        "aside": pa.bool_(),
    },
)
TURNS = Table(
    "turns",
    {
        "id": TEXT,
        "parent": TEXT,
        "role": TEXT,
        "policy_version": INTEGER,
        "prompt_shared": INTEGER,  # The prompt starts with this many of the parent's prompt and sampled ids.
        "prompt_rest": PROMPT,
        "sampled_ids": IDS,
        "logprobs": pa.list_(NUMBER),
        "temperature": NUMBER,
        "seed": INTEGER,
        "message": JSON,
        "observation": JSON,
        "signals": JSON,
        "state_key": TEXT,
        "model": TEXT,
        "spans": JSON,
        "given": pa.bool_(),
    },
)
TIME = pa.timestamp("us", "UTC")
CALLS = Table(
    "calls",
    {
        "id": TEXT,
        "parent": TEXT,  # The call that this one extends.
        "time": TIME,
        "model": TEXT,
        "role": TEXT,
        "seen": JSON,  # The messages after the parent's reply, or else all.
        "tools": JSON,
        "prompt_ids": PROMPT,
        "sampled_ids": IDS,
        "logprobs": pa.list_(NUMBER),
        "temperature": NUMBER,
        "message": JSON,
        "observation": JSON,
        "signals": JSON,
        "given": pa.bool_(),
    },
)
FEEDBACK = Table("feedback", {"call_id": TEXT, "time": TIME, "score": NUMBER, "text": TEXT})
ORDER = Table("order", {"draw": INTEGER, "task_id": TEXT, "episode_ids": pa.list_(TEXT)})  # A step's groups.
REPLIES = Table(
    "replies",
    {
        "ticket": INTEGER,
        "request": TEXT,  # A hash.
        "ids": IDS,
        "logprobs": pa.list_(NUMBER),
        "policy_version": INTEGER,
        "model": TEXT,
    },
)
REWARDS = Table("rewards", {"episode_id": TEXT, "reward": NUMBER, "parts": JSON, "by_turn": JSON})
ANNOTATIONS = Table("annotations", {"episode_id": TEXT, "turn_id": TEXT, "name": TEXT, "values": pa.list_(NUMBER)})
ADVANTAGES = Table(
    "advantages",
    {
        "episode_id": TEXT,
        "turn_id": TEXT,
        "advantage": NUMBER,  # The mean over the turn's tokens. Null where the main track leaves the turn out.
        "by_token": pa.list_(NUMBER),  # Null where they all have the same.
        "tracks": JSON,
    },
)
