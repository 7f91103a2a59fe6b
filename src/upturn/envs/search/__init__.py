"""Answering questions by searching and reading a corpus."""

from upturn.envs.search.environment import SearchEnvironment

__all__ = ["SearchEnvironment"]
