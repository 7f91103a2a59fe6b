import shutil
from pathlib import Path

import pytest

import upturn
from upturn.errors import InputError
from upturn.installation import installation_digest
from upturn.project import code


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "helper.py").touch()
    return tmp_path


@pytest.mark.parametrize(
    ("text", "is_needed"),
    [
        ("try:\n    from .helper import a\nexcept ImportError:\n    from helper import a", True),
        ("if TYPE_CHECKING:\n    pass\nelse:\n    import helper", True),
        ("if not TYPE_CHECKING:\n    import helper", True),
        ("if typing.TYPE_CHECKING:\n    import helper", False),
    ],
)
def test_the_imports_that_may_run_are_followed(folder, text, is_needed):
    (folder / "part.py").write_text(text)
    assert (Path("helper.py") in code.own_files(["part"])) == is_needed


def test_an_imported_file_that_is_not_python_is_named(folder):
    (folder / "part.py").write_text("def later():\n    import helper")
    (folder / "helper.py").write_text("\ndef (")
    with pytest.raises(InputError, match=r"helper\.py, line 2: this is not Python"):
        code.code_digest(["part"])


def test_the_kernels_count_as_code_of_the_loop(monkeypatch):
    before, read = code.code_digest(["upturn.loop"]), code._text_of
    monkeypatch.setattr(code, "_text_of", lambda path: "" if path.suffix == ".c" else read(path))
    assert code.code_digest(["upturn.loop"]) != before


def test_a_worker_with_other_kernels_has_another_installation(tmp_path, monkeypatch):
    kernels = shutil.copytree(Path(upturn.__file__).parent / "engines/kernels", tmp_path / "kernels")
    monkeypatch.setattr(upturn, "__file__", str(tmp_path / "__init__.py"))
    before = installation_digest.__wrapped__()
    next(kernels.glob("*.c")).write_text("")
    assert installation_digest.__wrapped__() != before
