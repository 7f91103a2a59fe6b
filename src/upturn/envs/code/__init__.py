"""Write, test and revise programs in a sandbox. Tests that the agent cannot see decide."""

from upturn.envs.code.environment import CodeEnvironment

__all__ = ["CodeEnvironment"]
