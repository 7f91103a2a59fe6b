"""Existing programs as tools with named arguments (CLI-Anything)."""

import re
import shlex
from collections.abc import Mapping
from typing import Annotated

from pydantic import AfterValidator, Field

from upturn.parts import Options
from upturn.tools import BadCall, Tool

PLACEHOLDER = re.compile(r"\{([a-z_]\w*)\}")


def _free(name: str) -> str:
    if name in ("edit", "test", "submit") or not re.fullmatch(r"[A-Za-z][\w-]*", name, re.ASCII):
        raise ValueError("a command's name is one word, and not edit, test or submit")
    return name


def _splittable(line: str) -> str:
    if not shlex.split(line):
        raise ValueError("it is empty")
    return line


CommandName = Annotated[str, AfterValidator(_free)]


class Command(Options):
    run: Annotated[str, AfterValidator(_splittable)] = Field(description="such as grep -rn -e {text} .")
    about: str = ""

    @property
    def parameters(self) -> list[str]:
        return list(dict.fromkeys(PLACEHOLDER.findall(self.run)))

    def tool(self, name: str) -> Tool:
        properties = {parameter: {"type": "string"} for parameter in self.parameters}
        return Tool(name, self.about, {"type": "object", "properties": properties, "required": self.parameters})

    def words(self, arguments: Mapping[str, str]) -> list[str]:
        """No shell reads them, so an argument stays within its word."""
        words = [PLACEHOLDER.sub(lambda found: arguments[found[1]], word) for word in shlex.split(self.run)]
        if any("\0" in word for word in words):
            raise BadCall("an argument has a null character")
        return words
