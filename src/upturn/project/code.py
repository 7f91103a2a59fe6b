"""A hash of the code that a stage runs: its modules, and all that they import of upturn and of the user's own code."""

import ast
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, resolve_name
from pathlib import Path

from upturn.errors import InputError
from upturn.hashing import digest

WITHOUT_EFFECT = ("upturn.project", "upturn.cli", "upturn.progress")  # They decide when work runs, not its result.
KERNELS = "upturn.engines.kernels.library"  # It compiles the C files beside it.


def code_digest(modules: Iterable[str]) -> str:
    return digest(_sources(modules))


def own_files(modules: Iterable[str]) -> list[Path]:
    """Those of the working folder that the modules need."""
    own = [name for name in _sources(modules) if _is_in_project(name.partition(".")[0])]
    parents = {name.rsplit(".", depth)[0] for name in own for depth in range(name.count(".") + 1)}
    return sorted(path.relative_to(Path.cwd()) for name in parents if (path := _source_of(name)))


def _sources(modules: Iterable[str]) -> dict[str, str]:
    waiting = list(modules)
    packages = {"upturn", *(name.partition(".")[0] for name in waiting)}
    is_in_project = cache(_is_in_project)  # For this walk only, since the user's files change.
    seen: dict[str, str | None] = {}
    while waiting:
        name = waiting.pop()
        top = name.partition(".")[0]
        if name in seen or name.startswith(WITHOUT_EFFECT) or not (top in packages or is_in_project(top)):
            continue
        seen[name] = None
        if path := _source_of(name):
            text = seen[name] = _text_of(path)
            if name == KERNELS:
                seen[name] = "".join([text, *map(_text_of, sorted(path.parent.glob("*.[ch]")))])
            try:
                waiting += _imports(text, name if path.name == "__init__.py" else name.rpartition(".")[0])
            except SyntaxError as error:
                raise InputError(f"{path}, line {error.lineno}: this is not Python: {error.msg}") from None
    return {name: text for name, text in seen.items() if text is not None}


def _text_of(path: Path) -> str:
    return path.read_bytes().decode("utf-8-sig", "replace").replace("\r\n", "\n")


def _is_in_project(top: str) -> bool:
    return Path(f"{top}.py").is_file() or (top not in sys.stdlib_module_names and any(Path(top).glob("*.py")))


def _source_of(name: str) -> Path | None:
    """Without importing anything. None if the name is not a module, as in `from module import function`."""
    top, *rest = name.split(".")
    spec = PathFinder.find_spec(top, [str(Path.cwd())]) if _is_in_project(top) else find_spec(top)
    if spec is None:
        return None
    if not rest:
        return Path(spec.origin) if spec.origin and spec.origin.endswith(".py") else None
    places = [Path(folder, *rest) for folder in spec.submodule_search_locations or ()]
    files = (file for place in places for file in (place / "__init__.py", place.with_suffix(".py")))
    return next((file for file in files if file.is_file()), None)


@lru_cache(maxsize=1024)
def _imports(text: str, package: str) -> list[str]:
    def walk(node: ast.AST) -> Iterator[str]:
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            with suppress(ImportError):  # A script may try a relative import, and fall back on a plain one.
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from (module, *(f"{module}.{alias.name}" for alias in node.names))
        elif isinstance(node, ast.If) and ast.unparse(node.test).removeprefix("typing.") == "TYPE_CHECKING":
            for otherwise in node.orelse:
                yield from walk(otherwise)
        elif not isinstance(node, ast.expr):
            for child in ast.iter_child_nodes(node):
                yield from walk(child)

    return list(walk(ast.parse(text)))
