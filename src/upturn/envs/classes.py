"""`env.name: module:Class`, for each kind of class that can be named."""

from collections.abc import Mapping
from typing import Any

from upturn.envs import Environment
from upturn.parts import Models, find_part


def environment_for_class(name: str, options: Mapping[str, Any], models: Models | None) -> Environment:
    return find_part(Environment, name, "env.name").read(options, "env", models)  # type: ignore[type-abstract]
