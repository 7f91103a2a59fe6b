from upturn.envs.job import Job, Problem
from upturn.tools import ToolCall, tool

THINGS = ["lamp", "vase", "clock", "book", "mug", "plant", "radio", "hat", "key", "bell", "fan", "comb"]


class Shelves(Job):
    """Tidy the shelves, then say that you are done."""

    @classmethod
    def problems(cls, rng):
        for _ in range(1500):
            thing, other, third = rng.sample(THINGS, 3)
            shelves = dict(zip([thing, other, third], rng.sample(range(1, 40), 3), strict=True))
            yield Problem(f"Put the {thing} beside the {other}.", [thing, other], {"shelves": shelves})

    def reset(self):
        self.shelves = dict(self.task.input["shelves"])

    @tool
    def find(self, thing: str) -> str:
        """Say which shelf a thing is on."""
        return f"shelf {self.shelves[thing]}" if thing in self.shelves else "There is no such thing."

    @tool
    def move(self, thing: str, shelf: int) -> str:
        """Put a thing on a shelf."""
        self.shelves[thing] = shelf
        return "Moved."

    def succeeded(self):
        thing, other = self.task.reference
        return self.shelves == self.task.input["shelves"] | {thing: self.task.input["shelves"][other]}

    def teacher(self):
        thing, other = self.task.reference
        seen = yield ToolCall("find", {"thing": other})
        yield ToolCall("move", {"thing": thing, "shelf": int(seen.text.split()[1])})
