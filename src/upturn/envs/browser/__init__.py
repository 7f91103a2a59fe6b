"""Work a web site in Chromium, seen as an accessibility tree or as screenshots."""

from upturn.envs.browser.environment import BrowserEnvironment

__all__ = ["BrowserEnvironment"]
