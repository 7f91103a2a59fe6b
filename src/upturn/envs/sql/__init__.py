"""Answer questions about a database whose schema the agent must find out."""

from upturn.envs.sql.environment import SqlEnvironment

__all__ = ["SqlEnvironment"]
