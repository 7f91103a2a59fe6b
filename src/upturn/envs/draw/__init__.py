"""Drawing a target in SVG or with matplotlib, and refining the drawing by its rendering."""

from upturn.envs.draw.environment import DrawEnvironment

__all__ = ["DrawEnvironment"]
