import csv

import pytest

from tests.envs.code.playing import Desk
from upturn.errors import InputError

ADD, SUM = "def add(a, b):\n    return a + b", "print(sum(map(int, input().split())))"
STUB = 'from typing import List\n\ndef total(xs: List[int]) -> int:\n    """Add them up."""\n'
CHECK = (
    "METADATA = {}\n\ndef check(candidate):\n    assert candidate([1, 2]) == 3\n"
    "    for n in range(3):\n        assert abs(candidate([n, 0.5]) - n - 0.5) < 1e-6\n"
)
UNITTEST = (
    "import unittest\nclass Cases(unittest.TestCase):\n"
    "    @classmethod\n    def setUpClass(cls): cls.one = 1\n"
    "    def test_one(self):\n        self.assertEqual(add(self.one, 2), 3)\n"
    "    def test_two(self):\n        with self.assertRaises(TypeError):\n            add(1, None)\n"
)
STACK = "class Stack:\n    def __init__(self): self.items = []\n    def push(self, x): self.items.append(x)"
LIBRARY = "from datetime import date\nfrom decimal import Decimal\nfrom fractions import Fraction\n"
LAYOUTS = {
    "mbpp": {
        "text": "Add.",
        "code": ADD,
        "test_list": ["assert add(1, 2) == 3", "assert math.isclose(add(.1, .2), .3)"],
    },
    "humaneval": {"prompt": STUB, "canonical_solution": "    return sum(xs)\n", "test": CHECK, "entry_point": "total"},
    "unittest": {"instruction": "Add.", "solution": ADD, "tests": UNITTEST},
    "objects": {
        "question": "A stack.",
        "code": STACK,
        "tests": "s = Stack()\nassert s.items == []\ns.push(4)\nassert s.items == [4]",
    },
    "in place": {
        "question": "Sort.",
        "code": "def order(xs): xs.sort()",
        "tests": "a = [2, 1]\norder(a)\nassert a == [1, 2]\nb = [9, 3]\norder(b)\nassert b == [3, 9]",
    },
    "changed and returned": {
        "question": "Pop.",
        "code": "def take(xs): return xs.pop()",
        "tests": "a = [1, 2]\nassert take(a) == 2\nassert a == [1]",
    },
    "library values": {
        "question": "A third, and a day.",
        "code": f"{LIBRARY}def f(n): return Fraction(1, n), Decimal(n) / 10, date(2020, 1, n)",
        "tests": f"import pytest\n{LIBRARY}"
        + "".join(f"assert f({n}) == (Fraction(1, {n}), Decimal('0.{n}'), date(2020, 1, {n}))\n" for n in (3, 7)),
    },
    "apps": {
        "question": "Add.",
        "solutions": f'["print 1", "{SUM}"]',
        "input_output": '{"inputs": ["1 2\\n", "3 4\\n"], "outputs": ["3\\n", "7\\n"]}',
    },
    "apps calls": {
        "question": "Add.",
        "solutions": [ADD],
        "input_output": {"fn_name": "add", "inputs": [[1, 2], [3, 4]], "outputs": [[3], [7]]},
    },
    "code contests": {
        "description": "Add.",
        "solutions": {"language": [2, 3], "solution": ["x", SUM]},
        "public_tests": {"input": ["1 2"], "output": ["3"]},
        "private_tests": {"input": ["3 4"], "output": ["7.0000001"]},
    },
    "pairs": {
        "problem": "Add.",
        "code": SUM,
        "tests": [{"input": "1 2", "output": 3}, {"stdin": "3 4", "stdout": "7"}],
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_passes_its_own_solution_and_fails_another(tmp_path, layout):
    desk = Desk.of_rows(tmp_path, LAYOUTS[layout])
    (reference,) = (task.reference for task in desk.tasks)
    assert (len(reference["tests"]), reference["visible"]) == (2, 1)
    assert desk.passes(reference["solution"])
    assert not desk.passes("".join(f"def {name}(*a): return 3\n" for name in reference.get("names", ())) + "print(3)")


def test_a_body_alone_completes_humanevals_prompt(tmp_path):
    assert Desk.of_rows(tmp_path, LAYOUTS["humaneval"]).passes("    return sum(xs)\n")


def test_one_solution_with_its_language_needs_no_list(tmp_path):
    row = LAYOUTS["code contests"] | {"solutions": {"language": 3, "solution": SUM}}
    assert Desk.of_rows(tmp_path, row).tasks[0].reference["solution"] == SUM


def test_a_spreadsheet_gives_the_same_tasks_as_json(tmp_path):
    with (path := tmp_path / "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:
        row = LAYOUTS["mbpp"]
        csv.writer(file, delimiter=";").writerows([["Text", "Code", "Test List"], ["Add.", ADD, row["test_list"]]])
    assert Desk(tmp_path, source=str(path)).tasks[0].id == Desk.of_rows(tmp_path, row).tasks[0].id


def test_a_word_processors_quotes_and_spaces_are_undone_in_code(tmp_path):
    row = {"text": "Greet.", "code": "def hi(): return 'a b'", "test_list": ["assert hi() == 'a b'"]}
    typeset = row | {"code": "def\u00a0hi(): return \u2018a b\u2019", "test_list": ["assert hi() == \u201ca b\u201d"]}
    assert Desk.of_rows(tmp_path, typeset).tasks == Desk.of_rows(tmp_path, row).tasks


def test_rows_with_one_question_are_the_tests_of_one_task(tmp_path):
    (path := tmp_path / "sheet.csv").write_text("question,input,output\nAdd.,1 2,3\nZero.,,0\nAdd.,3 4,7\n")
    tests = [task.reference["tests"] for task in Desk(tmp_path, source=str(path)).tasks]
    assert tests == [[["1 2\n", "3"], ["3 4\n", "7"]], [["\n", "0"]]]


def test_an_output_with_grouped_digits_stays_with_a_warning(tmp_path, caplog):
    (path := tmp_path / "sheet.csv").write_text('question,input,output\nAdd.,1 2,3\nAdd.,700 800,"1,500"\n')
    assert Desk(tmp_path, source=str(path)).tasks[0].reference["tests"][1][1] == "1,500"
    assert "line 3: a program must print 1,500" in caplog.text


def test_a_list_in_a_sheet_is_one_input_and_a_total_is_no_task(tmp_path):
    rows = 'question,input,output\nTurn.,"[1, 2]","[2, 1]"\nTotal,1 row,\nTurn.,[],[]\nTotal,,=COUNTA(C2:C4)\n'
    (path := tmp_path / "sheet.csv").write_text(rows)
    desk = Desk(tmp_path, source=str(path))
    assert [task.reference["tests"] for task in desk.tasks] == [[["[1, 2]\n", "[2, 1]"], ["[]\n", "[]"]]]
    assert desk.found.dropped["a row of totals"] == 2


def test_tests_that_no_program_could_pass_for_lack_of_a_package_make_no_task(tmp_path):
    row = {"question": "Add.", "tests": "import pytest\nassert add(.1, .2) == pytest.approx(.3)"}
    with pytest.raises(InputError, match=r"line 1: tests import pytest, which env\.sandbox\.python lacks"):
        Desk.of_rows(tmp_path, row)
    assert Desk.of_rows(tmp_path, row, sandbox={"use": "bubblewrap", "python": "upturn"}).passes(ADD)


def test_rows_that_make_no_task_are_counted_by_cause(tmp_path):
    faults = [{"test_list": []}, {"test_list": ["assert add(1,"]}, {"test_list": ["assert 1 == 1"]}, {"text": ""}]
    desk = Desk.of_rows(tmp_path, LAYOUTS["mbpp"], *(LAYOUTS["mbpp"] | fault for fault in faults))
    causes = ["no tests", "tests are not Python", "tests use nothing of the program", "no question"]
    assert len(desk.tasks) == 1 and desk.found.dropped == dict.fromkeys(causes, 1)


@pytest.mark.parametrize(
    ("row", "cause"),
    [({"question": "Add."}, "there is no tests"), ({"question": "Add.", "tests": [{"x": 1}]}, "a test should have")],
)
def test_a_bad_row_is_named_with_its_cause(tmp_path, row, cause):
    with pytest.raises(InputError, match=rf"rows\.jsonl, line 1: {cause}"):
        Desk.of_rows(tmp_path, row)
