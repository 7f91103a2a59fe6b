"""Parts: small configured classes that fill the loop's slots, found by name or as `module:Class`."""

import importlib
import inspect
import pkgutil
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError, ValidationInfo
from pydantic_core import CoreSchema, core_schema

from upturn.errors import InputError, suggestion

if TYPE_CHECKING:
    from upturn.recipes import Recipe
    from upturn.records import Task
    from upturn.settings import Settings

CAUSES = {
    "model_type": "should be a map of settings",
    "dict_type": "should be a map of settings",
    "string_pattern_mismatch": "should be made of letters, digits, - and _",
}
Models = Mapping[str, Mapping[str, Any] | None]  # The `models` map of the params.


def _plain_url(text: str) -> str:
    """The messages do not repeat the text, which may hold a key."""
    try:
        url = urlsplit(text)
        if url.scheme not in ("http", "https") or not url.hostname or url.port == 0 or not text.isprintable():
            raise ValueError
    except ValueError:
        raise ValueError("it should be an address such as http://localhost:8000/v1") from None
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("it must have no user, password or query: params are stored, so keys go in the environment")
    return text.rstrip("/")


Url = Annotated[str, AfterValidator(_plain_url)]


class Options(BaseModel):
    """Settings that refuse unknown keys and do not convert between types."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)

    @classmethod
    def read(cls, values: object, place: str = "", models: Models | None = None) -> Self:
        """Validate `values`. An error names the first bad key, as `place.key`."""
        try:
            return cls.model_validate(values, context=models or {})
        except ValidationError as invalid:
            error = invalid.errors()[0]
        path = [str(key) for key in error["loc"]]
        key = ".".join(filter(None, [place, *path])).removesuffix(".[key]")
        if error["type"] == "extra_forbidden" and not cls.model_fields:
            raise InputError(f"{key} is not a setting; this part has none, so name another with {place}.use")
        if error["type"] == "list_type" and isinstance(error["input"], dict):
            raise InputError(f"{key} is a list, and must be given whole, as in [a, b]")
        if error["type"] == "extra_forbidden":
            raise InputError(f"{key} is not a setting; {suggestion(path[-1], cls._keys_at(path[:-1]))}")
        if error["type"] == "missing":
            raise InputError(f"{key} is missing")
        if error["type"] == "value_error":
            raise InputError(f"{key}: {error['ctx']['error']}".removeprefix(": "))
        cause = CAUSES.get(error["type"], error["msg"])
        raise InputError(f"{key or 'it'} is {error['input']!r:.80}, but {cause.removeprefix('Input ')}")

    @classmethod
    def _keys_at(cls, path: list[str]) -> list[str]:
        section: Any = cls
        for key in path:
            nested = section.model_fields[key].annotation if hasattr(section, "model_fields") else None
            section = nested or typing.get_args(section)[-1]
            while typing.get_origin(section) is Annotated or type(None) in typing.get_args(section):
                section = typing.get_args(section)[0]
        return list(section.model_fields)


class Part(Options):
    """Each kind of part has a package. The built-in part named `x` is the one class of that kind in its module `x`."""

    package: ClassVar[str]
    built_ins_are_folders: ClassVar[bool] = False
    needs: ClassVar[frozenset[str]] = frozenset()  # What other parts or the settings must give.
    takes: ClassVar[frozenset[str]] = frozenset()  # What it uses if it is there.
    gives: ClassVar[frozenset[str]] = frozenset()

    @property
    def reads(self) -> frozenset[str]:
        """The turns' signals that it reads, so that a misspelt one is refused."""
        return frozenset()

    @property
    def named_rewards(self) -> frozenset[str]:
        """Likewise, those of `rl.rewards` that it picks out."""
        return frozenset()

    @property
    def named_roles(self) -> frozenset[str]:
        """Likewise, the agent's roles."""
        return frozenset()

    def sources(self) -> list[str]:
        """The user's files or folders that it reads. Their content joins the stage's fingerprint."""
        return []

    def try_on(self, settings: "Settings", recipe: "Recipe", tasks: Sequence["Task"]) -> None:
        """For `upturn check`: raise the `InputError` that training would, given all tasks. It loads no weights."""

    def state(self) -> Any:
        """Whatever this part has learned, as a JSON value. Checkpoints keep it."""
        return None

    def restore(self, state: Any) -> None:
        """Take up what `state` returned."""

    def save(self, folder: Path) -> None:
        """Write what does not fit into `state`, such as weights. The folder has yet to be made."""

    def load(self, folder: Path) -> None:
        """Read what `save` wrote."""

    def weights_digest(self) -> list[str]:
        """What the names of any weights that it loads stand for on this machine. It joins the stage's fingerprint."""
        return []

    def members(self) -> Iterator["Part"]:
        """Itself, and every part that its options hold."""
        yield self
        for _, value in self:
            held = value.values() if isinstance(value, dict) else value if isinstance(value, list) else [value]
            yield from (member for part in held if isinstance(part, Part) for member in part.members())

    def written(self, kind: Any) -> dict[str, Any]:
        """As a recipe would have it, in a place for that kind of part."""
        module, package = type(self).__module__, f"{kind.package}."
        built_in = module.startswith(package)
        name = module.removeprefix(package).partition(".")[0] if built_in else f"{module}:{type(self).__name__}"
        return {"use": name, **self.model_dump(mode="json")}

    def modules(self) -> list[str]:
        """Those whose code decides what it does, without their imports and without its members'."""
        return [type(self).__module__]


@dataclass(frozen=True)
class Nested:
    """`Annotated[Kind, Nested(Kind)]` is an option that holds a part, written as `{use: NAME, ...}` or as `NAME`."""

    kind: Any

    def __get_pydantic_core_schema__(self, *_: object) -> CoreSchema:
        written = core_schema.plain_serializer_function_ser_schema(lambda part: part.written(self.kind))
        return core_schema.with_info_plain_validator_function(self._build, serialization=written)

    def _build(self, value: object, details: ValidationInfo) -> object:
        if isinstance(value, self.kind):
            return value
        try:
            return build_part(self.kind, {"use": value} if isinstance(value, str) else value, "", details.context)
        except InputError as error:
            raise ValueError(str(error).lstrip(". ")) from None


P = TypeVar("P", bound=Part)


def builtin_names(kind: type[Part]) -> list[str]:
    modules = pkgutil.iter_modules(importlib.import_module(kind.package).__path__)
    return [m.name for m in modules if not m.name.startswith("_") and (m.ispkg or not kind.built_ins_are_folders)]


def find_part(kind: type[P], name: object, place: str) -> type[P]:
    if not isinstance(name, str):
        raise InputError(f"{place} is {name!r}, but should be a part's name or module:Class")
    if ":" in name:
        return _import_part(kind, name, place)
    if name not in builtin_names(kind):
        raise InputError(f"{place} is {name!r}, which is unknown; {suggestion(name, builtin_names(kind))}")
    module = importlib.import_module(f"{kind.package}.{name}")
    (found,) = (
        member
        for _, member in inspect.getmembers(module, inspect.isclass)
        if issubclass(member, kind) and f"{member.__module__}.".startswith(f"{module.__name__}.")
    )
    return found


def import_member(name: str, place: str) -> Any:
    """What `module:name` stands for."""
    module, _, attribute = name.partition(":")
    try:
        return getattr(importlib.import_module(module), attribute)
    except Exception as error:  # The user's module can raise anything.
        raise InputError(f"{place} is {name}, which cannot be imported: {error}") from error


def _import_part(kind: type[P], name: str, place: str) -> type[P]:
    found = import_member(name, place)
    if not (inspect.isclass(found) and issubclass(found, kind)):
        raise InputError(f"{place} is {name}, which is not a subclass of {kind.__module__}.{kind.__name__}")
    require_concrete(found, name, place)
    return found


def require_concrete(kind: Any, name: str, place: str) -> None:
    if inspect.isabstract(kind):
        raise InputError(f"{place} is {name}, which does not define {', '.join(sorted(kind.__abstractmethods__))}")


def build_part(kind: type[P], spec: object, place: str, models: Models | None = None, *, name_key: str = "use") -> P:
    """Make a part from a map such as `{use: clipped, high: 0.28}`."""
    if not isinstance(spec, Mapping) or name_key not in spec:
        raise InputError(f"{place} should be a map that names a part, such as {{{name_key}: NAME}}")
    options = {key: value for key, value in spec.items() if key != name_key}
    return find_part(kind, spec[name_key], f"{place}.{name_key}").read(options, place, models)
