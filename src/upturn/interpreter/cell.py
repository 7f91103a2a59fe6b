"""Runs code as a notebook does: the last expression is shown. It is sent into the sandbox as text."""

import _ast  # `ast` takes longer to import than most cells take to run.
import sys

TYPE_CHECKING = False  # `typing` is slow to import too.
if TYPE_CHECKING:
    from collections.abc import Callable

FILE = "<cell>"


def new_main() -> "dict[str, object]":
    """The names of an empty `__main__`, which is where pickle and multiprocessing look for what a cell defines."""
    sys.modules["__main__"] = module = type(sys)("__main__")
    return vars(module)


def run_cell(code: str, names: "dict[str, object]", display: "Callable[[object], object]" = print) -> bool:
    """Whether it ran without an error. One is printed in a line, after the output."""
    if "random" in code and "random" not in sys.modules:
        __import__("random").seed(0)
    try:
        tree = compile(code, FILE, "exec", _ast.PyCF_ONLY_AST)
        assert isinstance(tree, _ast.Module)
        last = tree.body.pop() if tree.body and isinstance(tree.body[-1], _ast.Expr) else None
        exec(compile(tree, FILE, "exec"), names)
        value = eval(compile(_ast.Expression(last.value), FILE, "eval"), names) if isinstance(last, _ast.Expr) else None
        if value is not None:
            display(value)
    except SystemExit as leaving:
        if isinstance(leaving.code, str):
            print(leaving.code)
        return not leaving.code
    except BaseException as error:
        line, frame = None, error.__traceback__
        while frame:
            if frame.tb_frame.f_code.co_filename == FILE:
                line = frame.tb_lineno
            frame = frame.tb_next
        text = str(error)
        if isinstance(error, SyntaxError):
            line, text = line or error.lineno, error.msg
        place = f" (line {line})" if line and "\n" in code.strip() else ""
        print(f"{type(error).__name__}{': ' if text else ''}{text}{place}")
        return False
    return True
