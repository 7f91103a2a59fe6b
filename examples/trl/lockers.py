"""A class for TRL, as in `GRPOTrainer(environment_factory=Lockers, ...)`. It does not import upturn."""

import random

NAMES = ["Ann", "Bob", "Carl", "Dan", "Eve", "Fred", "Grace", "Hugh", "Ian", "Jane", "Kim", "Lee", "Mary", "Nick"]
COLORS = ["red", "blue", "green", "black", "white", "grey"]
THINGS = ["coat", "bag", "hat", "scarf", "book", "phone", "watch", "helmet"]


class Lockers:
    def reset(self, **row) -> str:
        self.lockers = dict(zip(NAMES, random.sample(range(10, 100), len(NAMES)), strict=True))
        self.owner, self.opened = random.choice(NAMES), []
        return f"Open the locker with the {random.choice(COLORS)} {random.choice(THINGS)} of {self.owner}."

    def look_up(self, name: str) -> str:
        """Find a person's locker.

        Args:
            name: Their first name.
        """
        if name not in self.lockers:
            raise ValueError("nobody has that name")
        return f"locker {self.lockers[name]}"

    def unlock(self, number: str) -> str:
        """Open a locker.

        Args:
            number: The locker's number.
        """
        self.opened.append(number)
        return "It is open."

    def get_reward(self) -> float:
        return float(self.opened == [str(self.lockers[self.owner])])
