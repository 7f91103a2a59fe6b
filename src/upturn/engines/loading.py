"""Loading models and tokenizers, one at a time.

While transformers builds a model it changes the whole process: it turns weight tying off and sets torch's default
dtype. Two loads that overlap leave both changed for good. Code that may run beside a load, such as an update while
episodes go on, names the dtype of every float tensor that it makes.
"""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

from upturn.engines.locating import hub_commit, is_here, weights_folder
from upturn.settings import ModelSettings

LOADING = threading.RLock()


def load(loader: Any, source: Path | str, **options: Any) -> Any:
    with LOADING:
        return loader.from_pretrained(source, **options)


def load_named(loader: Any, settings: ModelSettings, patterns: tuple[str, ...], **options: Any) -> Any:
    """From the cache's folder if it can be. Given a name, transformers asks the hub, even with `local_files_only`.

    It takes a missing optional file for one that the model lacks, so fetch those first.
    """
    if (commit := hub_commit(settings)) and is_here(settings, patterns):
        with suppress(OSError):  # Some shards are missing.
            loaded = load(loader, weights_folder(settings), **options)
            loaded.name_or_path = settings.name  # An adapter records it as its base.
            return loaded
    return load(loader, settings.name, revision=commit, **options)
