"""Gymnasium environments as users write them."""

import os
import random
import time

import gymnasium
from gymnasium.spaces import Box, Text


class Counting(gymnasium.Env):
    """It prints, draws from the global generator, and breaks on some moves."""

    action_space = Text(20)

    def __init__(self, most=400):
        self.most = most

    def reset(self, *, seed=None, options=None):
        self.number, self.steps = random.randrange(self.most), 0
        print("reset")
        return f"You are at {self.number}. Go to a multiple of 5.", {"moves": ["up", "down"]}

    def step(self, action):
        if action == "hang":
            time.sleep(60)
        if action == "exit":
            os._exit(1)
        self.number += {"up": 1, "down": -1}[action]
        won = self.number % 5 == 0
        return f"{self.number} ({random.random():.3f})", float(won), won, False, {"moves": ["up", "down"]}


class Steering(Counting):
    action_space = Box(0, 1)
