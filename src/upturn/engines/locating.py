"""Finding a model's files and revision without loading it."""

from http import HTTPStatus
from pathlib import Path
from typing import Any

from upturn.errors import InputError
from upturn.hashing import digest, file_digest
from upturn.settings import ModelSettings
from upturn.store.checkpoints import FREED
from upturn.store.readers import read_json, read_text

ADAPTER_CONFIG = "adapter_config.json"
MODEL_CONFIG = "config.json"
BASE = "base"  # Beside a registered adapter: the whole model that it was trained on, if that is not the named one.
WEIGHTS, TOKENIZER = ("*.safetensors", "pytorch_model*.bin"), ("tokenizer.json",)  # Any one pattern is enough.
PROCESSOR_TEMPLATE = "chat_template.json"
# The kinds of model that upturn can show images to. Their image tokens attend causally, as all others do.
VISION_ONLY = ("idefics3", "smolvlm", "qwen2_vl", "qwen2_5_vl", "qwen3_vl", "qwen3_vl_moe")
VISION = (*VISION_ONLY, "qwen3_5")
SIGHT_ADVICE = "name a SmolVLM or a Qwen-VL as model.name, or for Qwen3.5 set model.vision to true"


def policy_folder(path: Path) -> Path:
    """The adapter or model in `path`, which may also be a checkpoint that holds one."""
    if (path / FREED).exists():
        raise InputError(f"{path}: `upturn gc` has freed this checkpoint; `dvc repro --force` trains it again")
    for folder in (path, path / "policy"):
        if (folder / ADAPTER_CONFIG).is_file() or (folder / MODEL_CONFIG).is_file():
            return folder
    raise InputError(f"{path}: this is not an adapter, a model folder or a checkpoint")


def policy_layers(start: str | None, checkpoint: Path | None = None) -> tuple[Path | None, Path | None]:
    """The whole model that takes the place of the named one, and the adapter on top. Either may be absent."""
    layers = []
    for path in (Path(path) for path in (start, checkpoint) if path):
        layers += [path / BASE] if (path / BASE / MODEL_CONFIG).is_file() else []
        layers.append(policy_folder(path))
    whole = [layer for layer in layers if not (layer / ADAPTER_CONFIG).is_file()]
    return whole[-1] if whole else None, layers[-1] if layers and layers[-1] not in whole else None


def folder_digest(folder: Path) -> str:
    files = sorted(path for path in folder.iterdir() if path.is_file() and not path.name.startswith("."))
    return digest([(path.name, file_digest(path)) for path in files])


def model_file(settings: ModelSettings, name: str) -> Path | None:
    """One of the model's files. The cache is asked before the hub, so a name keeps meaning the same weights."""
    if Path(settings.name).is_dir():
        path = Path(settings.name) / name
        return path if path.is_file() else None
    if settings.name.startswith((".", "/", "~")):
        raise InputError(f"model.name: there is no folder {settings.name}")
    from huggingface_hub import errors, hf_hub_download, try_to_load_from_cache

    # Asking for a branch would move it in the cache, to a commit whose weights are other ones.
    revision = settings.revision if name in (MODEL_CONFIG, ADAPTER_CONFIG) else hub_commit(settings)
    try:
        cached = try_to_load_from_cache(settings.name, name, revision=revision)
        if cached is not None:  # A path, or a note that the model has no such file.
            return Path(cached) if isinstance(cached, str) else None
        return Path(hf_hub_download(settings.name, name, revision=revision))
    except errors.RemoteEntryNotFoundError:
        return None
    except Exception as error:  # The hub's client raises many kinds, for one cause: the model is not to be had.
        answer = getattr(error.__cause__, "response", None)
        if name != MODEL_CONFIG and getattr(answer, "status_code", None) == HTTPStatus.NOT_FOUND:
            return None  # A mirror may not say what it is that it lacks.
        cause = str(error).strip().splitlines()[0]
        raise InputError(f"model.name: {settings.name} is no folder and cannot be downloaded: {cause}") from error


def config_file(settings: ModelSettings) -> Path:
    if path := model_file(settings, MODEL_CONFIG):
        return path
    hint = "; name an adapter as model.start" if model_file(settings, ADAPTER_CONFIG) else ""
    raise InputError(f"model.name: {settings.name} has no {MODEL_CONFIG}{hint}")


def weights_folder(settings: ModelSettings) -> Path:
    """Where the named model is on this machine. Its weights are there once it has been loaded."""
    return config_file(settings).parent


def hub_commit(settings: ModelSettings) -> str | None:
    """The commit that the name stands for on this machine. None for a folder."""
    return None if Path(settings.name).is_dir() else weights_folder(settings).name


def is_here(settings: ModelSettings, patterns: tuple[str, ...]) -> bool:
    return any(any(weights_folder(settings).glob(pattern)) for pattern in patterns)


def has_chat_template(settings: ModelSettings) -> bool:
    config = model_file(settings, "tokenizer_config.json")
    if config is None:
        raise InputError(f"model.name: {settings.name} has no tokenizer_config.json")
    if "chat_template" in read_config(config) or model_file(settings, "chat_template.jinja"):
        return True
    return sees(settings) and bool(model_file(settings, PROCESSOR_TEMPLATE))


def sees(settings: ModelSettings) -> bool:
    """Whether it is loaded with its vision encoder."""
    config = read_json(path := config_file(settings), read_text(path))
    kind = config.get("model_type") if isinstance(config, dict) else None
    if settings.vision and kind not in VISION:
        raise InputError(f"model.vision is true, but {settings.name} is of type {kind}, not of {', '.join(VISION)}")
    if settings.vision is False and kind in VISION_ONLY:
        raise InputError(f"model.vision is false, but {settings.name} has no text-only form; set it to null")
    return bool(settings.vision) or kind in VISION_ONLY


def processor_packages(settings: ModelSettings) -> list[str]:
    """What transformers' own processor of the model needs. upturn's does with Pillow."""
    if not sees(settings):
        return []
    kind = read_json(path := config_file(settings), read_text(path))["model_type"]
    return ["pillow", *["torchvision"] * (kind != "idefics3"), *["num2words"] * (kind == "smolvlm")]


def require_sight(settings: ModelSettings, what: str) -> None:
    if not sees(settings):
        raise InputError(f"{what} shows images, but {settings.name} is loaded for text alone; {SIGHT_ADVICE}")


def revision_of(settings: ModelSettings) -> str:
    return hub_commit(settings) or folder_digest(weights_folder(settings))


def read_config(path: Path) -> dict[str, Any]:
    """One of a model's JSON files. For a model that has more than text, the text part's settings are on top."""
    config: dict[str, Any] = read_json(path, read_text(path))
    return config | dict(config.get("text_config") or {})
