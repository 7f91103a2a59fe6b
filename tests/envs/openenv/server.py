"""Several OpenEnv servers under one port, since the SDK takes seconds to import. Any release from 0.2.1 runs it."""

import asyncio
import sys
from enum import StrEnum
from itertools import count
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastmcp import FastMCP
from openenv.core.env_server import (
    Action,
    CallToolAction,
    CallToolObservation,
    Environment,
    MCPEnvironment,
    Observation,
    State,
    create_app,
)
from pydantic import Field, field_validator

sys.path.insert(0, str(Path(__file__).parents[3] / "examples" / "openenv"))
import mailroom

RESETS = count()


class Unseeded(mailroom.Mailroom):
    def reset(self, **_):
        return super().reset(next(RESETS))


class Published(mailroom.Mailroom):
    def list_splits(self):
        return ["train", "test"]

    def num_tasks(self, split):
        return {"train": 50, "test": 7}[split]

    def reset(self, split="train", index=0):
        return mailroom.Reply(text=f"Task {index} of {split}.")


class Way(StrEnum):
    UP = "up"
    DOWN = "down"


class Move(Action):
    way: Way
    steps: int = Field(1, description="How far.")

    @field_validator("steps")
    @classmethod
    def _is_lucky(cls, steps):
        if steps == 13:
            raise ValueError("not that many")
        return steps


class View(Observation):
    floor: int
    goal: int


class Stairs(Environment):
    """The reward of a step is the floor reached, in tenths."""

    def reset(self, goal=3):
        self.floor, self.goal = 0, goal + 0
        return View(floor=0, goal=goal)

    def step(self, action):
        if action.way is Way.DOWN and action.steps > self.floor:
            raise ValueError("there is no cellar")
        self.floor += action.steps if action.way is Way.UP else -action.steps
        seen = {"floor": self.floor, "goal": self.goal, "metadata": {"hint": "hidden"}}
        return View(**seen, reward=self.floor / 10, done=self.floor == self.goal)

    state = property(lambda self: State())


class Counter(MCPEnvironment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def __init__(self):
        tools, self.total = FastMCP("counter"), 0

        @tools.tool
        def add(amount: int) -> str:
            """Add to the total."""
            if amount < 0:
                raise ValueError("only upwards")
            self.total += amount
            return f"total {self.total}"

        super().__init__(tools)

    def reset(self, target=0):
        self.total, self.target = 0, target
        return Observation(metadata={"status": "ready"})

    def step(self, action, **_):
        return self._rewarded(super().step(action))

    async def step_async(self, action, **_):
        if "step_async" in vars(MCPEnvironment):
            return self._rewarded(await super().step_async(action))
        return await asyncio.to_thread(self.step, action)

    def _rewarded(self, seen):
        return seen.model_copy(update={"reward": float(self.total == self.target)})

    def _step_impl(self, action, **_):
        raise ValueError("only tools can be called")

    state = property(lambda self: State())


app = FastAPI()
app.mount("/mailroom", mailroom.app)
app.mount("/single", create_app(mailroom.Mailroom, mailroom.Command, mailroom.Reply))
app.mount("/unseeded", create_app(Unseeded, mailroom.Command, mailroom.Reply))
app.mount("/published", create_app(Published, mailroom.Command, mailroom.Reply))
app.mount("/stairs", create_app(Stairs, Move, View))
app.mount("/counter", create_app(Counter, CallToolAction, CallToolObservation, max_concurrent_envs=8))
uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
