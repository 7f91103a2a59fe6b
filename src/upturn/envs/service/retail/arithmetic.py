"""The calculator: numbers, the four operations and brackets. Nothing is run as code."""

import ast
import operator
from collections.abc import Callable
from math import isfinite

from upturn.envs.service.desk import Refused

MAX_CHARS = 500
_OPERATIONS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def calculate(expression: str) -> float:
    if len(expression) > MAX_CHARS or not set(expression) <= set("0123456789.+-*/() "):
        raise Refused(f"use up to {MAX_CHARS} characters of numbers, + - * / and brackets")
    try:
        result = _value(ast.parse(expression.strip(), mode="eval").body)
    except (SyntaxError, LookupError, ArithmeticError, RecursionError, MemoryError):
        raise Refused("this cannot be calculated") from None
    if not isfinite(result):
        raise Refused("the result is too large")
    return result


def _value(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int() | float() as number):
            return float(number)
        case ast.UnaryOp():
            return _OPERATIONS[type(node.op)](_value(node.operand))
        case ast.BinOp():
            return _OPERATIONS[type(node.op)](_value(node.left), _value(node.right))
    raise SyntaxError
