import pytest

from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.readers import read_rows

ROW = {"question": "Café, or not?", "query": "SELECT 1"}
CLEAN = 'question,query\n"Café, or not?",SELECT 1\n'


def rows_of(tmp_path, content):
    path = tmp_path / "questions.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [row for _, row in read_rows(path, ("question",))]


@pytest.mark.parametrize(
    "content",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252")),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Our questions\n\n" + CLEAN + ",\n\n",
        "sep=;\nQuestion ; QUERY\nCafé, or not?;SELECT 1",
        "question\tquery\nCafé, or not?\tSELECT 1\n",
        '[{"Question": "Caf\\u00e9, or not?", "query": "SELECT 1"}]',
        '\n{"question": "Café, or not?", "query": "SELECT 1"}\n\n',
    ],
)
def test_files_as_people_save_them(tmp_path, content):
    assert rows_of(tmp_path, content) == [ROW]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "no rows"),
        ("a,b\n1,2\n", "no header row"),
        (CLEAN + "Names?,SELECT a, b FROM t\n", "line 3: more cells"),
        (CLEAN + 'Names?,"SELECT a\n', "line 3: this is not CSV"),
        ("question,Question\na,b\n", "two columns"),
        ('{"question": "a"}\n{"question": \n', "line 2: this is not JSON"),
        ("[1]", "item 1: expected an object"),
        ("[" * 100_000, "nested too deeply"),
        (CLEAN.encode() + b"\xff,x\n", "line 3: this is not valid text"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_are_refused_with_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        rows_of(tmp_path, content)


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        rows_of(tmp_path, CLEAN)


def test_a_guess_at_the_encoding_is_announced(tmp_path, caplog):
    (tmp_path / "q.csv").write_bytes("question,query\nСколько?,SELECT 1".encode("cp1251"))
    read_rows(tmp_path / "q.csv", ("question",))
    assert "read as Windows-1252" in caplog.text
