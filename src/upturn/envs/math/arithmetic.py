"""Arithmetic on text, without `eval`."""

import ast
import operator
import re
from collections.abc import Callable
from fractions import Fraction
from typing import Any

MAX_CHARS = 300
OPERATIONS = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
LITERAL = re.compile(r"\d+\.?\d*|\.\d+")


class NotArithmetic(Exception):
    """The message says why, in words for the policy."""


def calculate(text: str) -> Fraction:
    """Exactly."""
    return _evaluate(text, lambda literal: Fraction(str(literal)))


def as_python_would(text: str) -> int | float:
    return _evaluate(text, lambda literal: literal)


def _evaluate(text: str, read: Callable[[int | float], Any]) -> Any:
    def value(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as literal):
                return read(literal)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign):
                return -value(node.operand) if isinstance(sign, ast.USub) else value(node.operand)
            case ast.BinOp() if type(node.op) in OPERATIONS:
                return OPERATIONS[type(node.op)](value(node.left), value(node.right))
        raise SyntaxError

    if len(text) > MAX_CHARS:
        raise NotArithmetic(f"it is longer than {MAX_CHARS} characters")
    if odd := re.search(r"[^0-9.+\-*/() ]|\*\*|//", text):
        raise NotArithmetic(f"{odd[0]!r} is not allowed; use numbers, + - * / and brackets")
    if re.search(r"[\d.)] *\(", text):
        raise NotArithmetic("an operator is missing before a bracket")
    try:
        return value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, MemoryError):  # The parser raises the second at many open brackets.
        raise NotArithmetic("it is not a complete expression") from None
    except ZeroDivisionError:
        raise NotArithmetic("it divides by zero") from None
