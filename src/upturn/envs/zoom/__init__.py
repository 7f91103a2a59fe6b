"""Questions about images and videos, with a small first view and sharp ones at a cost."""

from upturn.envs.zoom.environment import ZoomEnvironment

__all__ = ["ZoomEnvironment"]
