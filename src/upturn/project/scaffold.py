"""Making a project, and refreshing its files. They are the ones at the root of upturn's own repository."""

import shutil
import subprocess
from collections.abc import Mapping
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml.comments import CommentedMap

from upturn import __version__
from upturn.belongings import is_outside
from upturn.envs import Environment
from upturn.errors import InputError, UpturnError, suggestion
from upturn.hashing import file_digest
from upturn.project.code import own_files
from upturn.project.layout import OUTPUTS, PARAMS
from upturn.project.params import apply_changes, changed_text, checked_settings, flatten, parse_settings
from upturn.project.trial import splittable_tasks
from upturn.recipes import environment_of, plain_environment, read_recipe, recipe_of, source_paths
from upturn.settings import PROJECT_FORMAT, Settings
from upturn.store.files import read_versioned, write_json, write_text
from upturn.store.readers import read_text
from upturn.store.sources import files_in
from upturn.store.yaml import dump_yaml, parse_yaml, read_yaml

MANIFEST = "upturn.json"  # The hash of each file as it was copied, to tell later whether the user has edited it.
COPIED = ("dvc.yaml", ".dvcignore", ".dvc/config", ".dvc/.gitignore", "data/.gitignore", "stages/*.py", "flows/*.py")
COMMENT_COLUMN = 28
STAND_IN = {"user.name": "upturn", "user.email": "upturn@localhost"}  # Where git knows no author.
IGNORED = ".upturn/\n.venv/\n__pycache__/\n/report.html\n"
SEEING = {"cpu": "HuggingFaceTB/SmolVLM-256M-Instruct", "gpu": "Qwen/Qwen3-VL-4B-Instruct"}  # Where images are shown.


def template_folder() -> Path:
    shipped = Path(__file__).with_name("template")
    return shipped if shipped.is_dir() else Path(__file__).parents[3]  # In a checkout.


def presets() -> dict[str, dict[str, Any]]:
    return read_yaml(Path(__file__).with_name("presets.yaml"))


def create_project(folder: Path, preset: str, changes: Mapping[str, Any]) -> Settings:
    """Nothing is written unless the settings and the source are good."""
    if (folder / MANIFEST).exists():
        raise InputError(f"{folder}: this is a project already; --upgrade refreshes its files")
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder}: this is a file, not a folder")
    if taken := [name for name in (PARAMS, *OUTPUTS, *map(Path, _template_files())) if (folder / name).exists()]:
        raise InputError(f"{folder}: {taken[0]} is there already and would be overwritten; choose another folder")
    if not shutil.which("git"):
        raise UpturnError("git is not installed, and DVC needs it")
    text = params_text(preset, changes)
    source_paths(settings := parse_settings(text))
    if changes.get("env.source"):
        with TemporaryDirectory() as assets:
            splittable_tasks(settings, Path(assets))
    write_text(folder / PARAMS, text)
    if not (folder / ".gitignore").exists():
        write_text(folder / ".gitignore", IGNORED)
    copied = [*_copy_files(folder, {})[0], *_copy_own_code(folder, settings)]
    if not (folder / ".git").exists():  # In a repository of their own, the commit is the user's to make.
        _first_commit(folder, [str(PARAMS), MANIFEST, ".gitignore", *copied])
    return settings


def params_text(preset: str, changes: Mapping[str, Any]) -> str:
    document = parse_yaml(read_text(template_folder() / PARAMS), PARAMS, keep_comments=True)
    environment = _fill(document, preset, changes)
    if not isinstance(document["env"], CommentedMap):  # It is not the template's environment.
        document["env"] = _explained(document["env"], environment)
        document.yaml_set_comment_before_after_key("synthesis", before="\n")
    text = dump_yaml(document)
    return changed_text(text, _for_images(parse_settings(text), preset, changes))


def preset_settings(preset: str, changes: Mapping[str, Any]) -> Settings:
    """Those of `params_text`, without the time that its comments take."""
    _fill(values := read_yaml(template_folder() / PARAMS), preset, deepcopy(changes))
    seeing = _for_images(settings := checked_settings(values), preset, changes)
    return preset_settings(preset, {**changes, **seeing}) if seeing else settings


def _for_images(settings: Settings, preset: str, changes: Mapping[str, Any]) -> dict[str, str]:
    if "model.name" in changes or not environment_of(settings).shows_images:
        return {}
    return {"model.name": SEEING["gpu" if preset.startswith("gpu") else "cpu"]}


def _fill(document: dict[str, Any], preset: str, changes: Mapping[str, Any]) -> Environment:
    known = presets()
    if preset not in known:
        raise InputError(f"--preset is {preset!r}, which is unknown; {suggestion(preset, known)}")
    name = changes.get("env.name", "sql")
    given: dict[str, Any] = {"env": {"name": name}}
    apply_changes(given, changes)
    models = Settings.read({"models": given.get("models", {})}).models
    environment = plain_environment(given["env"], str(changes.get("rl.recipe") or "grpo"), models)
    # The user's own values are written as they were given, and a model that an option holds goes by its name.
    options = type(environment).model_construct().model_dump(mode="json")
    defaults = Settings(env={"name": name})
    # In a checkout the template is a live file, so it gives only the layout and the comments.
    values = flatten(defaults.model_dump(exclude={"rounds"})) | {"rounds": len(defaults.rounds)}
    values |= {f"env.{key}": options[key] for key in sorted(options, key=_place_of_option)}
    values |= {"models": {}, "evaluation.sets": {}} | {f"rl.{slot}": {} for slot, value in defaults.rl if value == {}}
    own = environment.presets()
    usual = values | known[preset]
    values = usual | own.get(preset, own.get("gpu", {}) if preset == "gpu8" else {})
    if changes.get("sft.teacher"):  # An environment that has no script asks for no demonstrations.
        values["sft.demonstrations"] = values["sft.demonstrations"] or usual["sft.demonstrations"]
    recipe = read_recipe(str(changes.get("rl.recipe") or values["rl.recipe"]))
    values["episode.max_turns"] = max(values["episode.max_turns"], recipe.min_turns)
    values["episode.max_reply_tokens"] = max(values["episode.max_reply_tokens"], recipe.min_reply_tokens)
    apply_changes(document, values)
    apply_changes(document, changes)
    return environment


def _place_of_option(key: str) -> int:
    """What the user brings comes first, and what all environments have comes last."""
    return 0 if key == "source" else 2 if key in Environment.model_fields else 1


def _explained(options: Mapping[str, Any], environment: Environment) -> CommentedMap:
    section = CommentedMap(options)
    for key, field in type(environment).model_fields.items():
        if field.description and key in section and not (section[key] and isinstance(section[key], dict | list)):
            section.yaml_add_eol_comment(field.description, key, COMMENT_COLUMN)
    return section


def upgrade_project(folder: Path) -> tuple[list[str], list[str]]:
    """Returns the files that were refreshed, and those that were left because the user has edited them."""
    if not (folder / MANIFEST).is_file():
        raise InputError(f"{folder}: there is no {MANIFEST}, so this is not a project that `upturn init` made")
    if not isinstance(files := read_versioned(folder / MANIFEST, PROJECT_FORMAT).get("files"), dict):
        raise InputError(f"{folder / MANIFEST}: its map of files is missing")
    return _copy_files(folder, files)


def _template_files() -> list[str]:
    root = template_folder()
    return [path.relative_to(root).as_posix() for pattern in COPIED for path in sorted(root.glob(pattern))]


def _copy_files(folder: Path, earlier: dict[str, str]) -> tuple[list[str], list[str]]:
    hashes, copied, edited = dict(earlier), [], []
    for name in _template_files():
        source, target = template_folder() / name, folder / name
        new, present = file_digest(source), file_digest(target) if target.exists() else None
        if present not in (None, new, earlier.get(name)):
            edited.append(name)
            continue
        if present != new:
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, target)
            copied.append(name)
        hashes[name] = new
    write_json(folder / MANIFEST, {"format": PROJECT_FORMAT, "release": __version__, "files": hashes})
    return copied, edited


def _copy_own_code(folder: Path, settings: Settings) -> list[str]:
    """Parts named as module:Class are imported from the project, so those in the working folder move in with it.

    So do the files of a program.
    """
    parts = [environment_of(settings), *(part for _, part in recipe_of(settings).parts())]
    modules = [module for part in parts for member in part.members() for module in member.modules()]
    below = (path for path in map(Path, parts[0].sources()) if path.exists() and not is_outside(path))
    named = (file for path in below for file in files_in(path))
    files = [file for file in dict.fromkeys([*own_files(modules), *named]) if not (folder / file).exists()]
    for file in files:
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(file, folder / file)
    return [file.as_posix() for file in files]


def _first_commit(folder: Path, files: list[str]) -> None:
    """`dvc exp run` needs a commit to start from."""

    def git(*arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(["git", "-C", str(folder), *arguments], capture_output=True, text=True, check=False)

    identity = [w for key, value in STAND_IN.items() if git("config", key).returncode for w in ("-c", f"{key}={value}")]
    for command in (["init"], ["add", "--force", "--", *files], [*identity, "commit", "-m", "Start an upturn project"]):
        if (result := git(*command)).returncode:
            raise UpturnError(f"{folder}: the files are in place, but git failed: {result.stderr.strip()}")
