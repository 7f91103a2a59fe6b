"""Play on an OpenEnv server, with a session for each episode."""

from upturn.envs.openenv.environment import OpenEnvEnvironment

__all__ = ["OpenEnvEnvironment"]
