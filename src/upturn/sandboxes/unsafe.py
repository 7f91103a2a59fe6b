import os
import subprocess
import sys

from pydantic import Field

from upturn.sandboxes import Sandbox, piped


class Unsafe(Sandbox):
    """No sandbox: programs can read, change and send whatever you can. The limits stop accidents, and no more."""

    python: str | None = Field(default=None, min_length=1, description="an interpreter's path; null is upturn's own")

    def launch(self, arguments: list[str]) -> subprocess.Popen[bytes]:
        return piped([self.python or sys.executable, *arguments], env={"PATH": os.environ.get("PATH", os.defpath)})
