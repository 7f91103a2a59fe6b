"""Work a simulated app from its screenshots. Its screens and the ways between them are known."""

from upturn.envs.gui.environment import GuiEnvironment

__all__ = ["GuiEnvironment"]
