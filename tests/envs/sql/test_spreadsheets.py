import csv
import sqlite3
from contextlib import closing

import openpyxl
import pytest

from tests.envs.sql.company import SECRET, files_with
from tests.envs.sql.playing import lessons, sql_environment
from upturn.envs.sql.inference import Column
from upturn.envs.sql.sources import find_tables
from upturn.errors import InputError
from upturn.store.readers import read_sheets


def typed(cells, mark=None):
    return Column("x", [f"line {n}" for n in range(2, len(cells) + 2)], cells).typed(mark)


@pytest.fixture
def tables(shop):
    with closing(sqlite3.connect(shop)) as connection:
        cursors = {name: connection.execute(f"SELECT * FROM {name}") for name in ("item", "maker")}
        return {name: [[column[0] for column in rows.description], *rows] for name, rows in cursors.items()}


def save(folder, tables, encoding="utf-8", **dialect):
    folder.mkdir(parents=True)
    for name, rows in tables.items():
        with (folder / f"{name}.csv").open("w", encoding=encoding, newline="") as file:
            csv.writer(file, **dialect).writerows(rows)
    return folder


def tasks_of(source, **options):
    with sql_environment(source, **options) as environment:
        return environment.tasks(source.parent / "assets").tasks


def test_a_folder_is_one_database_whose_keys_are_inferred(tables, tmp_path):
    (save(tmp_path / "shop", tables) / "README.md").write_text("Exported on Monday")
    with sql_environment(tmp_path / "shop") as environment:
        tasks = environment.tasks(tmp_path / "assets").tasks
        assert [file.name for file in environment.source_files()] == ["item.csv", "maker.csv"]
        assert any("a.maker_id = b.id" in task.reference for task in tasks)
        lessons(environment, tasks[::6], tmp_path / "assets")


def test_a_spreadsheets_export_and_a_workbook_give_the_tasks_of_clean_files(tables, tmp_path):
    header, *rows = tables["item"]
    untidy = [["Items"], [], header, *([*row[:3], f"{row[3]},00 €", row[4]] for row in rows), ["Total", "", "", "1,5"]]
    exported = save(tmp_path / "b/shop", tables | {"item": untidy}, "utf-16", delimiter=";")
    book = openpyxl.Workbook(write_only=True)
    for name, sheet_rows in {"Read me": [["Exported on Monday"], ["by Ann"]], **tables}.items():
        sheet = book.create_sheet(name)
        for row in sheet_rows:
            sheet.append(row)
    book.save(tmp_path / "shop.xlsx")
    assert tasks_of(save(tmp_path / "a/shop", tables)) == tasks_of(exported) == tasks_of(tmp_path / "shop.xlsx")


def test_excluded_columns_and_files_and_the_questions_are_not_loaded(tables, tmp_path):
    tables["maker"] = [[*row, SECRET if number else "email"] for number, row in enumerate(tables["maker"])]
    tables["asked"] = [["question", "sql"], ["Which makers?", "SELECT * FROM maker"]]
    (save(folder := tmp_path / "shop", tables) / "payroll.csv").write_text(f'a,b\n"{SECRET}')
    lists = {"exclude_columns": ["email"], "exclude_tables": ["payroll"]}
    assert len(tasks_of(folder, questions=str(folder / "asked.csv"), **lists)) == 1
    assert files_with(tmp_path / "assets", SECRET, "email", "payroll", "Which") == []


def test_two_files_of_one_name_are_refused(tables, tmp_path):
    (save(tmp_path / "shop", tables) / "Item.tsv").write_text("a\tb\n1\t2")
    with pytest.raises(InputError, match="would both be the table item"):
        tasks_of(tmp_path / "shop")


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["1", " 2 ", "", "N/A", "3.0"], "INTEGER", [1, 2, None, None, 3]),
        (["1,234.5", "(2)", "$3", "−4"], "REAL", [1234.5, -2, 3, -4]),
        (["1.234,5", "1 000", "12,5%"], "REAL", [1234.5, 1000, 0.125]),
        (["１２．５", "inf"], "REAL", [12.5, None]),
        (["Ko\u0308ln\0"], "TEXT", ["Köln"]),
        (["3 Feb 2024", "March 5, 2024", "07-SEP-2024"], "TEXT", ["2024-02-03", "2024-03-05", "2024-09-07"]),
        (["007", "12"], "TEXT", ["007", "12"]),
        (["1" * 20, "2"], "TEXT", ["1" * 20, "2"]),
        (["$1", "€1"], "TEXT", ["$1", "€1"]),
        (["NA", "NO"], "TEXT", ["NA", "NO"]),
        (["TRUE", False], "TEXT", ["true", "false"]),
        (["12/31/2024", "1/2/2024"], "TEXT", ["2024-12-31", "2024-01-02"]),
        (["1.2.2024 9:05", "-"], "TEXT", ["2024-02-01 09:05", None]),
    ],
)
def test_the_type_and_values_of_a_column(cells, kind, values):
    assert typed(cells) == (kind, values)


def test_a_number_that_can_be_read_two_ways_is_refused_until_the_mark_is_set():
    with pytest.raises(InputError, match=r"line 3: x is 1,250, which may be 1250 or 1.25; set env.decimal_mark"):
        typed(["7", "1,250"])
    assert (typed(["7", "1,250"], ".")[1], typed(["7", "1,250"], ",")[1]) == ([7, 1250], [7, 1.25])


def test_doubtful_dates_and_a_word_among_numbers_stay_text_with_a_warning(caplog):
    assert typed(["01/02/2024"])[1] == ["01/02/2024"] and "day or the month" in caplog.text
    assert typed([*"123456789", "ten"])[0] == "TEXT" and "line 11: x is 'ten'" in caplog.text


@pytest.mark.parametrize(
    ("name", "warns"), [("OrderDate", True), ("paid_at", True), ("salary", False), ("updates", False)]
)
def test_a_date_saved_as_a_serial_number_stays_one_with_a_warning(caplog, name, warns):
    assert Column(name, ["line 2", "line 3"], ["", "45657"]).typed(None) == ("INTEGER", [None, 45657])
    assert (f"line 3: {name} is 45657" in caplog.text) == warns


@pytest.mark.parametrize("text", ["id;x\n1;2,5\n2;3,5\n", "id,x\n1,a;b\n2,c;d\n", "Sales, 2024;\nid;x\n1;2,5\n2;3,5\n"])
def test_a_sign_that_is_in_every_row_but_the_header_is_no_delimiter(tmp_path, text):
    (tmp_path / "t.csv").write_text(text)
    assert read_sheets(tmp_path / "t.csv")[0].header == ["id", "x"]


def test_a_text_file_among_the_tables_is_not_left_out_in_silence(tmp_path, caplog):
    (tmp_path / "orders.csv").write_text("id,amount\n1,2\n")
    (tmp_path / "customers.txt").write_text("id\tname\n1\tAda\n")
    assert find_tables(tmp_path) == [tmp_path / "orders.csv"] and "customers.txt" in caplog.text
