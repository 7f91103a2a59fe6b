import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.readers import read_rows, read_sheets

CELL = st.text(' ab,;|\t"\né', max_size=8)


def read(folder, text, name="rows.csv"):
    (path := folder / name).write_text(text)
    return read_rows(path, ("question", "answer"))


@given(st.lists(st.tuples(CELL.map("Q{}".format), CELL), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_whatever_a_spreadsheet_writes_is_read_back(tmp_path_factory, rows, delimiter):
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([("question", "answer"), *rows])
    assert [tuple(row.values()) for _, row in read(tmp_path_factory.mktemp("csv"), text.getvalue())] == rows


def test_places_are_the_lines_that_an_editor_shows(tmp_path):
    rows = read(tmp_path, 'sep=;\nQuiz\n\nquestion;answer\n"a\nb";1\n;\nquestion;answer\nc;2\n')
    assert rows == [("line 5", {"question": "a\nb", "answer": "1"}), ("line 9", {"question": "c", "answer": "2"})]


@pytest.mark.parametrize(
    ("text", "name", "expected"),
    [
        ('question, answer\nOne?, "1, or so"\n', "padded.csv", "1, or so"),
        ("question,answer\nOne?,    return 1\n", "indented.csv", "    return 1"),
        ('question\tanswer\nOne?\t"One" is 1\n', "unquoted.tsv", '"One" is 1'),
        ("[Question],[Answer]\nOne?,007\n", "bracketed.csv", "007"),
        ("question,answer,,\nOne?,NA,,\n", "wide.csv", "NA"),
    ],
)
def test_text_stays_as_it_was_written(tmp_path, text, name, expected):
    assert [row for _, row in read(tmp_path, text, name)] == [{"question": "One?", "answer": expected}]


def test_with_no_column_expected_the_header_is_the_first_row_that_spans_the_table(tmp_path):
    (path := tmp_path / "stock.csv").write_text("Stock in May,,\n\n,item,price\n0,nail,2\n1,screw,3\n")
    (sheet,) = read_sheets(path)
    assert sheet.header == ["column_1", "item", "price"]
    assert [list(cells.values()) for _, cells in sheet.records] == [["0", "nail", "2"], ["1", "screw", "3"]]


@pytest.mark.parametrize(
    ("written", "expected", "warning"),
    [
        (["0,5", "1.234", "-1\xa0234,567", "a, b"], ["0.5", "1234", "-1234.567", "a, b"], "line 2: answer is 0,5, so"),
        (["0.5", "1,234", "1,2"], ["0.5", "1,234", "1,2"], ""),
        (["7", "1,234"], ["7", "1,234"], "line 3: answer is 1,234, and is left so"),
    ],
)
def test_between_semicolons_the_numbers_say_which_is_the_decimal_mark(tmp_path, caplog, written, expected, warning):
    rows = read(tmp_path, "question;answer\n" + "\n".join(f"How much?;{text}" for text in written))
    assert [row["answer"] for _, row in rows] == expected
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_between_tabs_a_comma_stays_with_a_warning(tmp_path, caplog):
    assert read(tmp_path, "question\tanswer\nRoots?\t2,5\n", "rows.tsv")[0][1]["answer"] == "2,5"
    assert "line 2: answer is 2,5, and is left so" in caplog.text


@pytest.mark.parametrize("units", [",-", "-,[kg]", ",(m/s)"])
def test_units_below_the_header_are_no_row(tmp_path, caplog, units):
    rows = read(tmp_path, f"question,answer\n{units}\nWhich?,(B)\n{units}\n")
    assert [place for place, _ in rows] == ["line 3", "line 4"]
    assert "line 2: this row is taken for the columns' units" in caplog.text


def test_a_fence_and_a_total_are_not_rows(tmp_path, caplog):
    rows = read(tmp_path, "```csv\nquestion,answer\nOne?,1\nTotal,2\nTotal,3\n```\n")
    assert [(place, row["answer"]) for place, row in rows] == [("line 3", "1"), ("line 4", "2")]
    assert "line 5: this row is taken for a total" in caplog.text


def test_the_limit_is_on_rows_and_not_on_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    text = 'question,answer\n"a\nb",1\n\nc,2\n'
    assert len(read(tmp_path, text)) == 2
    with pytest.raises(InputError, match="more rows than the limit"):
        read(tmp_path, text + "d,3\n")
