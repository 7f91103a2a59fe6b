import json

import pandas as pd
import pytest

from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.readers import read_rows, read_sheets

ROWS = [{"question": "One?", "answer": "1"}, {"question": "Two?", "answer": "2"}]
LINES = [json.dumps(row) for row in ROWS]
EXPECT = ("question", "answer")


def read(tmp_path, content, name="rows.json"):
    (path := tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
    return [{key: row[key] for key in EXPECT} for _, row in read_rows(path, EXPECT)]


@pytest.mark.parametrize(
    "content",
    [
        "\n".join(LINES),
        "\n\ufeff".join(LINES),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        {"version": 1, "data": ROWS},
        {"result": {"items": ROWS}, "authors": [{"name": "A"}]},
        {"a": ROWS[0], "b": ROWS[1]},
        [list(EXPECT), ["One?", "1"], ["Two?", "2"]],
        {"question": ["One?", "Two?"], "answer": ["1", "2"]},
        *(pd.DataFrame(ROWS).to_json(orient=way) for way in ("records", "columns", "index", "split", "table")),
    ],
    ids=lambda content: str(content)[:25],
)
@pytest.mark.parametrize("name", ["rows.json", "rows.txt"])
def test_the_usual_layouts_give_the_same_rows(tmp_path, content, name):
    assert read(tmp_path, content, name) == ROWS


@pytest.mark.parametrize("name", ["rows.json", "rows.jsonl"])
def test_a_lone_row_is_not_mistaken_for_the_wrapper_of_a_list_in_it(tmp_path, name):
    assert read(tmp_path, ROWS[0] | {"similar": [{"question": "Three?"}]}, name) == ROWS[:1]


def test_lists_under_several_keys_are_sheets_and_the_rest_lies_around_them(tmp_path):
    (path := tmp_path / "rows.json").write_text(json.dumps({"train": ROWS, "test": ROWS[:1], "licence": "MIT"}))
    found = [(sheet.name, len(sheet.records), sheet.around) for sheet in read_sheets(path, EXPECT)]
    assert found == [("train", 2, {"licence": "MIT"}), ("test", 1, {"licence": "MIT"})]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{LINES[0]}\n{LINES[1][:-1]}\n{LINES[0]}", "line 2: this is not JSON"),
        (f"{LINES[0][:-1]}\n{LINES[1]}", "line 1: this is not JSON"),
        (f"{LINES[0]}\n\n7", "line 3: expected an object"),
        (f"[{LINES[0]},\n]", "comma"),
        (f"// Ours\n{LINES[0]}", "line 1: this is not JSON: JSON has no comments"),
        ([*ROWS, None], "item 3: expected an object"),
        ({"question": ["a", "b"], "answer": ["1"]}, "question has 2, answer has 1"),
        ([{"question": "a", "Question": "b"}], "item 1: there are two columns named question"),
        (f'{{"question": {"9" * 5000}}}', "thousands of digits"),
    ],
    ids=lambda content: str(content)[:25],
)
def test_bad_json_is_refused_with_the_place(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content)


def test_too_many_rows_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 1)
    with pytest.raises(InputError, match="more rows than the limit"):
        read(tmp_path, ROWS)
