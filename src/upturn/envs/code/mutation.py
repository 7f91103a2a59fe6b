"""Small bugs. Each changes one line, and leaves comments and layout as they are."""

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from upturn.envs.code.text import parsed

SIGNS: dict[type[ast.AST], tuple[str, ...]] = {  # As it is written, and then what it may become.
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+"),
    ast.Div: ("/", "*"),
    ast.FloorDiv: ("//", "%"),
    ast.Mod: ("%", "//"),
    ast.BitAnd: ("&", "|"),
    ast.BitOr: ("|", "&"),
    ast.Lt: ("<", "<=", ">"),
    ast.LtE: ("<=", "<", ">="),
    ast.Gt: (">", ">=", "<"),
    ast.GtE: (">=", ">", "<="),
    ast.Eq: ("==", "!="),
    ast.NotEq: ("!=", "=="),
    ast.In: ("in", "not in"),
    ast.NotIn: ("not in", "in"),
    ast.Is: ("is", "is not"),
    ast.IsNot: ("is not", "is"),
    ast.And: ("and", "or"),
    ast.Or: ("or", "and"),
}
PAIRS = [("min", "max"), ("any", "all"), ("upper", "lower"), ("startswith", "endswith"), ("lstrip", "rstrip")]
PAIRS += [("keys", "values"), ("floor", "ceil"), ("sum", "max"), ("find", "rfind")]
OPPOSITES = dict([pair[::-1] for pair in reversed(PAIRS)] + PAIRS)
OTHER_LANGUAGES = (".c", ".cc", ".cpp", ".cs", ".go", ".java", ".js", ".kt", ".mjs", ".php", ".rb", ".rs", ".ts")
SPACED = {"==": "!=", "!=": "==", "===": "!==", "!==": "===", "<": "<=", "<=": "<", ">": ">=", ">=": ">"}
SPACED |= {"&&": "||", "||": "&&", "+": "-", "-": "+", "+=": "-=", "-=": "+="}
BOM = "\ufeff"  # Python skips it at the start of a file, but not of a string.
Change = tuple[int, int, int, str]  # A line from 1, the first and last byte in it, and what goes there.


@dataclass(frozen=True)
class Mutation:
    line: int  # From 1.
    good: str
    bad: str
    function: str  # Empty if the line is in none, or if the language is not Python.

    def applied_to(self, source: str) -> str:
        return with_line(source, self.line, self.bad)


def with_line(source: str, number: int, text: str) -> str:
    lines = source.split("\n")
    lines[number - 1] = text
    return "\n".join(lines)


def mutations(source: str, suffix: str = ".py") -> list[Mutation]:
    """All of them, in the order of the text. Whether one changes anything is for the tests to say."""
    if source.startswith(BOM):
        found = mutations(source.lstrip(BOM), suffix)
        return [replace(bug, good=BOM + bug.good, bad=BOM + bug.bad) if bug.line == 1 else bug for bug in found]
    lines = [line.encode(errors="replace") for line in source.split("\n")]
    changes: Iterator[tuple[Change, str]] = iter(())
    if suffix in OTHER_LANGUAGES:
        changes = _spaced_signs(lines)
    elif suffix == ".py" and not re.search(r"\r(?!\n)", source) and (tree := parsed(source)):
        changes = _in_python(tree, lines)
    return [
        Mutation(n, lines[n - 1].decode(), (lines[n - 1][:start] + new.encode() + lines[n - 1][end:]).decode(), name)
        for (n, start, end, new), name in sorted(set(changes))
    ]


def _spaced_signs(lines: list[bytes]) -> Iterator[tuple[Change, str]]:
    for number, line in enumerate(lines, 1):
        if not line.lstrip().startswith((b"//", b"#", b"*", b"/*")):
            for found in re.finditer(rb"(?<=\S )[-+<>=!&|]{1,3}(?= \S)", line):
                if new := SPACED.get(found[0].decode()):
                    yield (number, *found.span(), new), ""


def _in_python(tree: ast.AST, lines: list[bytes]) -> Iterator[tuple[Change, str]]:
    waiting = [(tree, "")]
    while waiting:
        node, function = waiting.pop()
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            waiting += [(statement, node.name) for statement in node.body]
        elif not isinstance(node, ast.JoinedStr | ast.Assert | ast.Raise) and not is_main_guard(node):
            yield from ((change, function) for change in _changes(node, lines))
            waiting += [(child, function) for child in ast.iter_child_nodes(node)]


def is_main_guard(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test) == "__name__ == '__main__'"


def _changes(node: ast.AST, lines: list[bytes]) -> Iterator[Change]:
    match node:
        case ast.BinOp(left, sign, right) | ast.AugAssign(left, sign, right) | ast.BoolOp(sign, [left, right, *_]):
            yield from _between(left, sign, right, lines)
        case ast.Compare(first, [relation, *_], [second, *_]):
            yield from _between(first, relation, second, lines)
        case ast.Constant(bool(truth)):
            yield _at_end(node, str(truth), str(not truth))
        case ast.Constant(int(number)) if node.end_col_offset == node.col_offset + len(f"{min(number, 10**9)}"):
            yield from (_at_end(node, str(number), str(near)) for near in (number + 1, number - 1) if near >= 0)
        case ast.UnaryOp(ast.Not()) if lines[node.lineno - 1].startswith(b"not ", node.col_offset):
            yield node.lineno, node.col_offset, node.col_offset + 4, ""
        case ast.Call(ast.Name(name) | ast.Attribute(_, name)) if name in OPPOSITES:
            yield _at_end(node.func, name, OPPOSITES[name])


def _at_end(node: ast.expr, old: str, new: str) -> Change:
    end = node.end_col_offset or 0
    return node.end_lineno or 0, end - len(old), end, new


def _between(left: ast.expr, sign: ast.AST, right: ast.expr, lines: list[bytes]) -> Iterator[Change]:
    if type(sign) in SIGNS and left.end_lineno == right.lineno:
        old, *others = SIGNS[type(sign)]
        start = lines[right.lineno - 1].find(old.encode(), left.end_col_offset, right.col_offset)
        yield from ((right.lineno, start, start + len(old), new) for new in others if start >= 0)
