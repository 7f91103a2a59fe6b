"""What another machine must have the same of, to take over a run's work."""

from functools import cache
from importlib.metadata import version
from pathlib import Path

import upturn
from upturn.hashing import digest, file_digest


@cache
def installation_digest() -> str:
    """Of all of upturn as it is installed here, and of the versions of the libraries that decide the arithmetic."""
    root = Path(upturn.__file__).parent
    files = sorted(
        path
        for path in root.rglob("*")
        if path.suffix in (".py", ".yaml", ".c", ".h") and "template" not in path.relative_to(root).parts
    )
    libraries = [f"{name} {version(name).partition('+')[0]}" for name in ("torch", "transformers", "peft")]
    own = digest([(path.relative_to(root).as_posix(), file_digest(path)) for path in files])
    return f"{upturn.__version__} ({own[:8]}) with {', '.join(libraries)}"
