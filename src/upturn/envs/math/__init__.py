"""Mathematics with a Python tool."""

from upturn.envs.math.environment import MathEnvironment

__all__ = ["MathEnvironment"]
