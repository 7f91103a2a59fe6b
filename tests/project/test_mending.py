import json
import os
import subprocess
import time

import psutil
import pytest

from tests.project.helpers import wait_for
from upturn.processes import alive
from upturn.project.layout import LOCK
from upturn.project.locks import locked
from upturn.project.mending import CLAIMS, mend_dvc


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    CLAIMS.parent.mkdir(parents=True)


def claim(pid, kind="write"):
    owner = {"pid": pid, "cmd": "dvc repro"}
    CLAIMS.write_text(json.dumps({kind: {"data/sft": owner if kind == "write" else [owner]}}))


@pytest.mark.parametrize("kind", ["read", "write"])
def test_claims_are_kept_while_their_owner_lives_and_not_for_its_zombie(kind):
    LOCK.touch()
    with subprocess.Popen(["sleep", "60"]) as owner:
        claim(owner.pid, kind)
        mend_dvc()
        assert CLAIMS.exists() and LOCK.exists()
        owner.kill()
        wait_for(lambda: not alive(psutil.Process(owner.pid)))
        mend_dvc()
        assert not CLAIMS.exists() and not LOCK.exists()


def test_a_later_process_with_the_same_id_owns_nothing():
    claim(os.getpid())
    os.utime(CLAIMS, (time.time(), psutil.Process().create_time() - 60))
    mend_dvc()
    assert not CLAIMS.exists()


def test_files_that_dvc_is_writing_are_left_alone():
    for file in (CLAIMS, LOCK):
        file.touch()
    with locked(CLAIMS.with_name("lock"), None):
        mend_dvc()
    assert CLAIMS.exists() and LOCK.exists()


@pytest.mark.parametrize(
    ("text", "moved"),
    [(b"", True), (b"x" * 4096, True), (b"\0" * 100, True), (b"x" * 4095 + b"\n", False), (b"<<<<<<< HEAD", False)],
)
def test_only_a_lock_that_was_cut_short_is_set_aside(tmp_path, text, moved):
    LOCK.write_bytes(text)
    mend_dvc()
    assert (tmp_path / ".upturn" / LOCK if moved else LOCK).read_bytes() == text and LOCK.exists() != moved
