"""Customer service: talk with a simulated user, and change a database through tools."""

from upturn.envs.service.environment import ServiceEnvironment

__all__ = ["ServiceEnvironment"]
