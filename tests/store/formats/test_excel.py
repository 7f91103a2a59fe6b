import zipfile
from datetime import date, time
from pathlib import Path

import openpyxl
import pytest

from upturn.errors import InputError
from upturn.store.formats import limits
from upturn.store.sources import read_source

FIELDS = {"question": (), "answer": ()}
HEADER = ["Question", "Answer"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def read(tmp_path, book):
    book.save(path := tmp_path / "quiz.xlsx")
    return read_source(str(path), FIELDS)["quiz.xlsx"]


def one_answer(tmp_path, value, form="General"):
    book = workbook(quiz=[HEADER, ["One?", value]])
    book.active["B2"].number_format = form
    return read(tmp_path, book)[0]


@pytest.mark.parametrize(
    ("value", "form", "expected"),
    [
        (18, "General", "18"),
        (0.1 + 0.2, "General", "0.3"),
        (1234.5, "#,##0", "1234.5"),
        (0.07, "0%", "7%"),
        (0.75, "# ?/?", "3/4"),
        (501, "00000", "00501"),
        (date(2024, 2, 1), "mm-dd-yy", "2024-02-01"),
        (time(9, 30), "h:mm", "9:30"),
        ("a_x000D_\nb", "General", "a\nb"),
    ],
)
def test_a_cell_is_read_as_it_was_typed(tmp_path, value, form, expected):
    assert one_answer(tmp_path, value, form).text("answer") == expected


@pytest.mark.parametrize(
    ("value", "form", "cause"),
    [
        (date(2024, 3, 4), "d-mmm", "may have made of a fraction"),
        (12345678901234567, "General", "more digits than the 15"),
        ("#DIV/0!", "General", "error #DIV/0!"),
        ("x" * 32_767, "General", "cut at Excel's limit"),
    ],
    ids=["date", "digits", "error", "long"],
)
def test_a_cell_that_excel_spoilt_is_refused_only_if_it_is_used(tmp_path, value, form, cause):
    row = one_answer(tmp_path, value, form)
    assert row.text("question") == "One?"
    with pytest.raises(InputError, match=f"quiz.xlsx, row 2: answer .*{cause}"):
        row.text("answer")


def test_a_formula_is_its_stored_result_and_refused_without_one(tmp_path):
    with pytest.raises(InputError, match="cell B2: the formula was never computed"):
        one_answer(tmp_path, "=6*7")
    with zipfile.ZipFile(tmp_path / "quiz.xlsx") as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"</f><v", b"</f><v>42</v><x").replace(b"<x></v>", b""))
    assert read_source(str(tmp_path / "saved.xlsx"), FIELDS)["saved.xlsx"][0].text("answer") == "42"


def test_sheets_name_their_splits_and_those_not_read_are_announced(tmp_path, caplog):
    rows = [["Our quiz"], [], HEADER, ["One?", 1]]
    book = workbook(Notes=[["By the team"]], Train=rows, Test=rows, Old=rows)
    book["Old"].sheet_state = "hidden"
    found = [(row.where.partition(", ")[2], row.split) for row in read(tmp_path, book)]
    assert found == [("sheet Train, row 4", "train"), ("sheet Test, row 4", "test")]
    assert "sheet Notes has none of the columns" in caplog.text and "sheet Old is hidden" in caplog.text


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    book = workbook(quiz=[HEADER, ["One?", "yes"], ["Two?"]])
    book.active.merge_cells("B2:B3")
    assert [row.text("answer") for row in read(tmp_path, book)] == ["yes", "yes"]


def test_the_format_of_excel_97_is_read_alike():
    """The fixture has a text, a number, a percentage and a date, and a hidden second sheet."""
    (rows,) = read_source(str(Path(__file__).with_name("quiz.xls")), FIELDS).values()
    assert [row.text("answer") for row in rows] == ["Café", "18", "7%", "2024-02-01"]


def test_a_workbook_past_the_limit_or_damaged_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CELLS", 4)
    with pytest.raises(InputError, match="more cells than the limit"):
        one_answer(tmp_path, 1)
    (path := tmp_path / "quiz.xlsx").write_bytes(path.read_bytes()[:500])
    with pytest.raises(InputError, match="the workbook is damaged"):
        read_source(str(path), FIELDS)
