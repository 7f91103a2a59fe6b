"""Reading, changing and checking `params.yaml`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from upturn.errors import InputError, require_version, suggestion
from upturn.evaluation.sets import set_environments
from upturn.models import named_model
from upturn.project.layout import PARAMS
from upturn.recipes import environment_of, in_phase, phases_of, recipe_of
from upturn.recipes.fit import require_fit_to
from upturn.settings import PROJECT_FORMAT, Settings, round_map
from upturn.store.readers import read_text
from upturn.store.yaml import dump_yaml, parse_yaml, require_map, set_dotted
from upturn.synthesis import synthesis_steps

MAX_ROUNDS = 1000


def parse_changes(assignments: Sequence[str]) -> dict[str, Any]:
    """From the command line's `key=value`. Values are YAML."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals or not all(key.split(".")):
            raise InputError(f"-S {assignment}: expected key=value, such as rl.group_size=8")
        if not value.strip():  # As an unset shell variable leaves it.
            raise InputError(f"-S {assignment}: the value is missing; to set nothing, write {key}=null")
        changes[key.strip().lstrip("+")] = parse_yaml(value, f"-S {key}")
    return changes


def apply_changes(values: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        if key == "rounds" and not isinstance(value, dict):
            if type(value) is not int or not 1 <= value <= MAX_ROUNDS:
                raise InputError(f"rounds is {value!r}, but should be a whole number from 1 to {MAX_ROUNDS}")
            value = {DoubleQuotedScalarString(name): entry for name, entry in round_map(value).items()}
        if key == "env.name" and isinstance(values.get("env"), dict) and values["env"].get("name") != value:
            values["env"] = {}  # The options there were another environment's.
        set_dotted(values, key, value)


def changed_text(text: str, changes: Mapping[str, Any]) -> str:
    """The text of `params.yaml` with the changes made and its comments kept."""
    if not changes:
        return text
    document = require_map(parse_yaml(text, PARAMS, keep_comments=True), PARAMS)
    apply_changes(document, changes)
    return dump_yaml(document)


def parse_settings(text: str) -> Settings:
    return checked_settings(require_map(parse_yaml(text, PARAMS), PARAMS))


def checked_settings(values: dict[str, Any]) -> Settings:
    """Settings whose environment and recipe can be built."""
    require_version(PARAMS, values.get("format"), PROJECT_FORMAT)
    with blaming_params():
        _check_rounds(values.get("rounds"))
        settings = Settings.read(values)
        _check_models(settings)
        synthesis_steps(settings)
        set_environments(settings)
        environment = environment_of(settings)
        for number in range(len(phases_of(settings.rl))):
            with in_phase(settings.rl, number):
                require_fit_to(environment, recipe_of(settings, number), settings)
    return settings


def load_settings() -> Settings:
    return parse_settings(read_text(PARAMS))


@contextmanager
def blaming_params() -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{PARAMS}: {error}") from None


def _check_models(settings: Settings) -> None:
    for name in (name for name, entry in settings.models.items() if entry is not None):
        named_model(name, settings.models)
    uses = [("sft.teacher", settings.sft.teacher), ("evaluation.verifier", settings.evaluation.verifier)]
    for key, used in [*uses, *(("evaluation.baselines", name) for name in settings.evaluation.baselines)]:
        if used is not None and settings.models.get(used) is None:
            raise InputError(f"{key}: there is no models.{used:.40}; {suggestion(used, settings.models)}")


def _check_rounds(rounds: object) -> None:
    remedy = "`upturn run --rounds N` writes it"
    if not isinstance(rounds, dict) or not rounds:
        raise InputError(f"rounds must be a map with an entry for each round; {remedy}")
    if any(not isinstance(key, str) for key in rounds):
        raise InputError('the keys of rounds must be quoted, as in "1", or DVC silently leaves those rounds out')
    if rounds != round_map(len(rounds)):
        raise InputError(f"rounds must count from 1, and each must start from the one before; {remedy}")


def flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested maps as one map with dotted keys."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {f"{prefix}{key}": value}
    return flat
