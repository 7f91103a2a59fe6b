"""Play games: built-in ones, TextArena's, TextWorld's, and any Gymnasium environment that speaks text."""

from upturn.envs.game.environment import GameEnvironment

__all__ = ["GameEnvironment"]
