"""Against a mock of the hub on loopback, through the real client."""

import hashlib
import json
import re
from types import SimpleNamespace
from urllib.parse import unquote, urlsplit

import pytest
from huggingface_hub import constants

from tests.servers import serving
from upturn.envs.job import JobEnvironment
from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.sources import read_source

CARD = """---
configs:
- config_name: main
  data_files:
  - {split: train, path: main/a-*}
  - {split: test, path: main/b-*}
- config_name: hard
  data_files: hard/*.csv
---
"""
QUIZ = {
    "README.md": CARD,
    "main/a-0.jsonl": '{"question": "One?"}',
    "main/b-0.jsonl": '{"question": "Two?"}',
    "hard/dev.csv": "question\nThree?",
    "quiz.py": "raise SystemExit",
}
REQUEST = re.compile(r"(?:/api)?/datasets/me/quiz(?:/(revision|tree|resolve)/([^/]+)/?(.*))?")


def hash_of(value):
    return hashlib.sha1(json.dumps(value).encode()).hexdigest()


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """It has the data set `me/quiz`."""
    state = SimpleNamespace(branches={"main": dict(QUIZ)}, fetched=set(), down=False)

    def answer(path, body, headers):
        if state.down:
            return 403, {}, {}
        if not (request := REQUEST.fullmatch(unquote(urlsplit(path).path))):
            return 404, {}, {"X-Error-Code": "RepoNotFound"}
        kind, revision, name = request.groups()
        commits = {hash_of(files): files for files in state.branches.values()}
        if (files := (state.branches | commits).get(revision or "main")) is None:
            return 404, {}, {"X-Error-Code": "RevisionNotFound"}
        if kind == "tree":
            return [{"type": "file", "path": n, "size": len(text), "oid": hash_of(text)} for n, text in files.items()]
        if kind != "resolve":
            return {"id": "me/quiz", "sha": hash_of(files)}
        state.fetched.add(name)
        return 200, files[name].encode(), {"X-Repo-Commit": hash_of(files), "ETag": f'"{hash_of(files[name])}"'}

    with serving(answer) as url:
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, url)
        own = {"ENDPOINT": url, "HUGGINGFACE_CO_URL_TEMPLATE": template, "HF_HUB_CACHE": str(tmp_path)}
        for name, value in (own | {"HF_HUB_OFFLINE": False, "HF_HUB_DISABLE_IMPLICIT_TOKEN": True}).items():
            monkeypatch.setattr(constants, name, value)
        yield state


def read(source):
    files = read_source(source, {"question": ()})
    return [(row.text("question"), row.split) for rows in files.values() for row in rows]


def test_only_a_configs_files_are_fetched_and_the_card_gives_their_splits(hub):
    assert read("hf://me/quiz/main") == [("One?", "train"), ("Two?", "test")]
    assert hub.fetched == {"README.md", "main/a-0.jsonl", "main/b-0.jsonl"}
    assert read("hf://datasets/me/quiz/hard") == read("hf://me/quiz/hard/dev.csv") == [("Three?", "validation")]


def test_a_data_set_with_no_card_is_read_whole(hub):
    hub.branches["main"] = {"test.csv": "question\nOne?", "dataset_infos.json": "{}"}
    assert read("hf://me/quiz") == [("One?", "test")]


def test_a_name_keeps_its_rows_without_the_hub_and_a_revision_gives_others(hub):
    def state(source):
        return JobEnvironment(source=source).source_state()

    first, before = read("hf://me/quiz/hard"), state("hf://me/quiz/hard")
    hub.branches["main"] = hub.branches["v2"] = QUIZ | {"hard/dev.csv": "question\nFour?"}
    assert read("hf://me/quiz@v2/hard") == [("Four?", "validation")]
    assert state("hf://me/quiz@v2/hard") != before
    for hub.down in (False, True):
        assert (read("hf://me/quiz/hard"), state("hf://me/quiz/hard")) == (first, before)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("hf://me/quiz", "several configs; add one to its path: main, hard"),
        ("hf://me/quiz/hart", "no config or folder hart.*hard"),
        ("hf://me/quiz@v9", "no such revision"),
        ("hf://me/other", "no such data set"),
        ("hf://quiz", "write a data set as hf://owner/name"),
    ],
)
def test_a_wrong_name_is_refused_with_the_cause(hub, source, message):
    with pytest.raises(InputError, match=message):
        read(source)


def test_a_hub_that_refuses_and_a_data_set_that_is_only_a_script_are_bad_input(hub):
    hub.down = True
    with pytest.raises(InputError, match="cannot be downloaded"):
        read("hf://me/quiz")
    hub.down, hub.branches["main"] = False, {"quiz.py": "raise SystemExit"}
    with pytest.raises(InputError, match="its scripts are never run"):
        read("hf://me/quiz")


def test_a_data_set_past_the_limit_is_refused_before_it_is_downloaded(hub, monkeypatch):
    hub.branches["main"]["main/a-1.jsonl"] = " " * 1000
    monkeypatch.setattr(limits, "MAX_BYTES", 1000)
    with pytest.raises(InputError, match="larger than the limit"):
        read("hf://me/quiz/main")
    assert hub.fetched == {"README.md"}
