"""What a sandbox sees of this machine, as arguments of bwrap. All of it is read-only."""

import json
import subprocess
import sys
from functools import cache
from pathlib import Path

from upturn.errors import InputError

PATH = "/opt/python:/usr/local/bin:/usr/bin:/bin"
# Not all of /usr: container images keep the user's project in /usr/src.
SYSTEM = ["/bin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"]
SYSTEM += [f"/usr/{name}" for name in ("bin", "lib", "lib64", "libexec", "include", "share", "local/bin", "local/lib")]
OF_A_PYTHON = ("bin", "lib", "lib64", "pyvenv.cfg")  # A prefix can be a home folder, or a project's.
DESCRIBE = """import json, site, sys
print(json.dumps([sys.executable, sys._base_executable, sys.prefix, sys.base_prefix, site.getsitepackages()]))"""


def read_only(path: Path) -> list[str]:
    return ["--dir", str(path.parent), "--ro-bind", str(path), str(path)] if path.exists() else []


@cache
def system_mounts() -> list[str]:
    mounts = []
    for path in map(Path, SYSTEM):
        mounts += ["--symlink", str(path.resolve()), str(path)] if path.is_symlink() else read_only(path)
    return mounts


@cache
def python_mounts(choice: str) -> tuple[str, list[str]]:
    """The interpreter to start, and what it needs."""
    named = {"bare": str(Path(sys.executable).resolve()), "upturn": sys.executable}
    given = Path(named.get(choice, choice)).expanduser().absolute()
    try:
        asked = [str(given / "bin" / "python" if given.is_dir() else given), "-I", "-c", DESCRIBE]
        described = subprocess.run(asked, capture_output=True, stdin=subprocess.DEVNULL, timeout=60, check=True)
        python, base, *prefixes, packages = json.loads(described.stdout)
    except (OSError, ValueError, subprocess.SubprocessError):
        cause = "should be bare, upturn, or the path of a Python or of its environment"
        raise InputError(f"sandbox.python is {choice!r}, but {cause}") from None
    roots = {*map(Path, prefixes), Path(base).parent.parent, Path(python).resolve().parent.parent}
    paths = [root / name for root in sorted(roots) for name in OF_A_PYTHON if str(root / name) not in SYSTEM]
    mounts = [word for path in paths for word in read_only(path)]
    if choice == "bare":
        for folder in sorted({str(Path(folder).resolve()) for folder in packages if Path(folder).is_dir()}):
            mounts += ["--tmpfs", folder, "--remount-ro", folder]
    return python, [*mounts, "--dir", "/opt/python", "--symlink", python, "/opt/python/python"]
