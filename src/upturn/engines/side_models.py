"""Models that are loaded beside the policy, such as a judge. Their errors name them, and not `model.name`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from upturn.engines.locating import (
    WEIGHTS,
    config_file,
    folder_digest,
    has_chat_template,
    hub_commit,
    is_here,
    policy_layers,
    read_config,
    revision_of,
)
from upturn.errors import InputError
from upturn.settings import ModelSettings


@contextmanager
def blaming(place: str) -> Iterator[None]:
    """Around finding or loading one."""
    try:
        yield
    except Exception as error:  # Each kind of damaged file has an error of its own.
        cause = re.sub(r"^model\.(name: )?", "", str(error).strip().partition("\n")[0])
        raise InputError(f"{place}: {cause or repr(error)}") from error


def identify(settings: ModelSettings, *, classifier: bool) -> list[str]:
    """What its names stand for on this machine. One that cannot serve is refused without being loaded."""
    config, name = read_config(config_file(settings)), settings.name
    # Transformers would give either kind the other's head, with random weights.
    if any(kind.endswith("ForSequenceClassification") for kind in config.get("architectures") or ()) != classifier:
        if classifier:
            raise InputError(f"{name} is no sequence classifier; use a chat model as a `judge`")
        raise InputError(f"{name} is a sequence classifier; use it as a `reward_model`")
    if classifier and (labels := len(config.get("id2label") or ())) > 2:
        raise InputError(f"{name} has {labels} labels, and a reward model has 1 or 2")
    if not (hub_commit(settings) or is_here(settings, WEIGHTS)):
        raise InputError(f"{name} has no weights")
    if not has_chat_template(settings):
        raise InputError(f"{name} has no chat template")
    return [revision_of(settings), *map(folder_digest, filter(None, policy_layers(settings.start)))]
