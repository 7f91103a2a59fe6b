"""The user's own agent program, which calls the policy through the gateway."""

from upturn.envs.program.environment import ProgramEnvironment

__all__ = ["ProgramEnvironment"]
