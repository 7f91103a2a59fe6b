"""What the agent is told of a problem."""

from typing import Any

from upturn.envs.code.programs.suites import Suite
from upturn.envs.code.text import clipped

MAX_EXAMPLE_CHARS = 1000


def question_of(text: str, suite: Suite) -> str:
    lines = [text, *map(example_of, suite.tests[: suite.visible])]
    if suite.is_script:
        lines.insert(1, "Read standard input and print the result.")
    elif unsaid := [name for name in suite.names if not any(name in line for line in lines)]:
        lines.append(f"Define {', '.join(unsaid)}.")
    return "\n".join(lines)


def with_broken_program(question: str, program: str) -> str:
    return f"{question}\nThis has a bug:\n{program}"


def example_of(test: Any) -> str:
    if isinstance(test, str):
        return clipped(test, MAX_EXAMPLE_CHARS)
    given, expected = (clipped(side.rstrip(), MAX_EXAMPLE_CHARS) for side in test)
    return f"Input:\n{given}\nOutput:\n{expected}"
