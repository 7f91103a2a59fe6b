"""`env.name: module:Class`, for each kind of class that can be named."""

import inspect
from collections.abc import Mapping
from typing import Any

from upturn.envs import Environment, Instance
from upturn.envs.job import Job, JobEnvironment
from upturn.envs.trl_class import TrlEnvironment, is_trl_factory
from upturn.parts import Models, find_part, import_member, require_concrete


def environment_for_class(name: str, options: Mapping[str, Any], models: Models | None) -> Environment:
    found = import_member(name, "env.name")
    if inspect.isclass(found) and issubclass(found, Job):
        require_concrete(found, name, "env.name")
        return JobEnvironment.read(options, "env", models).of(found)
    if is_trl_factory(found) and not (inspect.isclass(found) and issubclass(found, Environment | Instance)):
        return TrlEnvironment.read(options, "env", models).of(name)
    return find_part(Environment, name, "env.name").read(options, "env", models)  # type: ignore[type-abstract]
