"""A problem's tests, and how they are found in a piece of Python. Nothing here runs any of it."""

import ast
import builtins
import sys
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from upturn.envs.code.mutation import is_main_guard
from upturn.envs.code.text import parsed
from upturn.envs.problems import Unusable

OWN_MODULES = ("solution", "program", "main")  # As tests call the program when they import it.
CHECKS = ("assert", "raises")
Definition = ast.FunctionDef | ast.ClassDef


@dataclass(frozen=True)
class Suite:
    """A task's reference."""

    tests: list[Any]  # Pieces of Python that run in order; or else, for a script, pairs of input and output.
    names: list[str] = field(default_factory=list)  # What the tests expect the program to define.
    visible: int = 0  # The first so many tests.
    setup: str = ""  # Runs before the tests, where they run.
    prelude: str = ""  # Runs before the program, where it runs.
    solution: str = ""
    broken: str = ""  # The program that is to be repaired.
    already: int = 0  # How many tests that one passes.
    as_json: bool = False  # The expected values were JSON, so a tuple passes for a list.

    @property
    def is_script(self) -> bool:
        return not self.names

    @property
    def packages(self) -> list[str]:
        """What the tests import from outside the standard library."""
        sources = [] if self.is_script else [text for text in (self.setup, *self.tests) if "import " in text]
        nodes = [node for tree in map(parsed, sources) if tree for node in ast.walk(tree)]
        names = {alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names}
        names |= {node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)}
        return sorted({name.partition(".")[0] for name in names} - sys.stdlib_module_names - {""})

    def written(self) -> dict[str, Any]:
        return {f.name: value for f in fields(self) if (value := getattr(self, f.name)) or f.default is MISSING}


@dataclass(frozen=True)
class Case:
    """`assert name(*arguments, **keywords) == expected`, with nothing but literals."""

    name: str
    arguments: list[Any]
    keywords: dict[str, Any]
    expected: Any


def as_case(test: str, names: list[str]) -> Case | None:
    match (tree := parsed(test)) and tree.body:
        case [ast.Assert(ast.Compare(ast.Call(ast.Name(name), given, named), [ast.Eq()], [expected]))] if name in names:
            try:
                arguments, keywords = [*map(_literal, given)], {k.arg or "": _literal(k.value) for k in named}
                return None if "" in keywords else Case(name, arguments, keywords, _literal(expected))
            except (ValueError, TypeError, RecursionError):
                return None
    return None


def _literal(node: ast.expr) -> Any:
    if any(isinstance(part, ast.Constant) and part.value is ... for part in ast.walk(node)):
        raise ValueError("this cannot be sent")
    return ast.literal_eval(node)


def suite_of(source: str, *, setup: str = "", entry: str = "", solution: str = "", prelude: str = "") -> Suite:
    """`source` has asserts, HumanEval's `check(candidate)`, `test_` functions or `unittest` classes."""
    tree, before = parsed(source), parsed(setup)
    if tree is None or before is None:
        raise Unusable("tests are not Python")
    given = parsed(prelude) or ast.Module([], [])
    defined = {node.name for node in (parsed(solution) or given).body if isinstance(node, Definition)}
    entry = entry or next((node.name for node in reversed(given.body) if isinstance(node, Definition)), "")
    # Helpers that come with the problem are the tests' own: the program cannot redefine them there.
    shared = [node for node in given.body if getattr(node, "name", None) != entry and not _is_stub(node)]
    shared += before.body
    tests, pending, asserting = list[list[ast.stmt]](), list[ast.stmt](), {"assert"}
    for node in _flattened(tree.body, entry):
        if isinstance(node, ast.ClassDef) and any(map(_is_test, node.body)):
            tests += _methods(node)
        elif isinstance(node, Definition | ast.Import | ast.ImportFrom) and not pending:
            shared.append(node)
            asserting |= {node.name} if isinstance(node, Definition) and _words(node) & asserting else set()
        else:
            pending.append(node)
            if _words(node) & asserting and not isinstance(node, Definition):
                tests.append(pending)
                pending = []
    if not tests:
        raise Unusable("no tests")
    everything = [node for statement in (*shared, *(s for test in tests for s in test)) for node in ast.walk(statement)]
    free = {node.id for node in everything if isinstance(node, ast.Name)} - {*_bound(everything), "__name__"}
    dotted = {n.value.id for n in everything if isinstance(n, ast.Attribute) and isinstance(n.value, ast.Name)}
    modules = (free & dotted & sys.stdlib_module_names) - defined  # MBPP's tests lean on the solution's imports.
    names = sorted(name for name in free - modules if name in {*defined, entry} or not hasattr(builtins, name))
    if not names:
        raise Unusable("tests use nothing of the program")
    used = {node.id for node in everything if isinstance(node, ast.Name)}  # Many import pytest, and never use it.
    shared = [node for node in shared if not isinstance(node, ast.Import) or used & {*_bound([*node.names])}]
    lines = [*(f"import {module}" for module in sorted(modules)), *map(ast.unparse, shared)]
    written = ["\n".join(map(ast.unparse, test)) for test in tests]
    return Suite(written, names, setup="\n".join(lines), prelude=prelude, solution=solution)


def _flattened(body: list[ast.stmt], entry: str) -> Iterator[ast.stmt]:
    """With the bodies of test functions in their places, and without what tests nothing."""
    inlined = {node.name for node in body if isinstance(node, ast.FunctionDef) and _is_test(node)}
    for node in body:
        match node:
            case ast.FunctionDef(name, arguments, statements) if name in inlined:
                if entry and arguments.args:
                    for word in ast.walk(node):
                        if isinstance(word, ast.Name) and word.id == arguments.args[0].arg:
                            word.id = entry
                if node.decorator_list or len(arguments.args) > (name == "check"):
                    raise Unusable("tests need pytest's fixtures or marks")
                if any(isinstance(word, ast.Return) for word in _outside_functions(statements)):
                    arguments.args = []
                    yield ast.If(ast.Constant(True), [node, ast.parse(f"{name}()").body[0]], [])
                else:
                    yield from _flattened(statements, entry)
            case ast.Expr(ast.Call(ast.Name(name))) if name in inlined or name == "print":
                pass
            case ast.ImportFrom(module) if module in OWN_MODULES:
                pass
            case ast.Assign([ast.Name("METADATA")]) | ast.Assert(ast.Constant(True)) | ast.Expr(ast.Constant()):
                pass
            case ast.Assert(test):
                yield ast.Assert(test, None)
            case _ if not is_main_guard(node):
                yield node


def _is_test(node: ast.stmt) -> bool:
    if not isinstance(node, ast.FunctionDef):
        return False
    return node.name.startswith("test") or (node.name == "check" and len(node.args.args) == 1)


def _is_stub(node: ast.stmt) -> bool:
    """What the program is to fill in, or to run: only imports, constants and finished functions are lent to tests."""
    if isinstance(node, ast.FunctionDef):
        return not any(isinstance(part, ast.Return | ast.Yield) for part in ast.walk(node))
    return not isinstance(node, ast.Import | ast.ImportFrom | ast.Assign)


def _methods(kind: ast.ClassDef) -> Iterator[list[ast.stmt]]:
    for method in kind.body:
        if isinstance(method, ast.FunctionDef) and _is_test(method):
            alone = copy(kind)
            alone.body = [node for node in kind.body if node is method or not _is_test(node)]
            run = f"{kind.name}({method.name!r}).debug()" if kind.bases else f"{kind.name}().{method.name}()"
            once = any(getattr(node, "name", "") == "setUpClass" for node in kind.body)  # `debug` leaves it out.
            yield [alone, *ast.parse(f"{kind.name}.setUpClass()\n{run}" if once else run).body]


def _outside_functions(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    for node in nodes:
        if not isinstance(node, ast.FunctionDef):
            yield node
            yield from _outside_functions(ast.iter_child_nodes(node))


def _words(statement: ast.stmt) -> set[str]:
    """The names in it, and `assert` if it can fail a test."""
    nodes = list(ast.walk(statement))
    checks = (isinstance(n, ast.Assert | ast.Raise) or getattr(n, "attr", "").startswith(CHECKS) for n in nodes)
    return {node.id for node in nodes if isinstance(node, ast.Name)} | ({"assert"} if any(checks) else set())


def _bound(nodes: list[ast.AST]) -> Iterator[str]:
    for node in nodes:
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name) | ast.FunctionDef(name) | ast.ClassDef(name):
                yield name
            case ast.ExceptHandler(name=str(name)):
                yield name
            case ast.ImportFrom("typing", [ast.alias("*")]):
                yield from sys.modules["typing"].__all__
            case ast.alias(name, alias):
                yield alias or name.partition(".")[0]
