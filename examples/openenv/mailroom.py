"""An OpenEnv server, written with its SDK: `python mailroom.py 8000`. It does not import upturn."""

import sys
from random import Random

import uvicorn
from openenv.core.env_server import Action, Environment, Observation, State, create_app

NAMES = ["Ann", "Bob", "Carl", "Dan", "Eve", "Fred", "Grace", "Hugh", "Ian", "Jane", "Kim", "Lee", "Mary", "Nick"]
THINGS = ["letter", "parcel", "cake", "book", "key", "lamp", "map", "coat", "ticket", "plant", "box", "card"]


class Command(Action):
    """Say `find NAME`, or `deliver ROOM`."""

    command: str


class Reply(Observation):
    text: str


class Mailroom(Environment):
    SUPPORTS_CONCURRENT_SESSIONS = True

    def reset(self, seed=None, **_):
        rng = Random(seed)
        self.rooms = dict(zip(NAMES, rng.sample(range(10, 100), len(NAMES)), strict=True))
        self.receiver, sender = rng.sample(NAMES, 2)
        return Reply(text=f"Take the {rng.choice(THINGS)} from {sender} to {self.receiver}.")

    def step(self, action, **_):
        match action.command.split():
            case ["find", name] if name in self.rooms:
                return Reply(text=f"{name} is in room {self.rooms[name]}.")
            case ["deliver", room]:
                return Reply(text="Delivered.", done=True, reward=float(room == str(self.rooms[self.receiver])))
        return Reply(text="Nothing happens.")

    @property
    def state(self):
        return State()


app = create_app(Mailroom, Command, Reply, max_concurrent_envs=128)

if __name__ == "__main__":
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
