"""Problems in the layouts of MBPP, HumanEval, APPS, TACO and CodeContests, and as plain inputs and outputs."""

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from upturn.envs.code.programs.questions import question_of
from upturn.envs.code.programs.suites import Suite, suite_of
from upturn.envs.code.text import as_typed, parsed, program_in
from upturn.envs.problems import Problem, Unusable
from upturn.errors import InputError
from upturn.notices import warn_once
from upturn.store.formats.cells import as_text
from upturn.store.formats.sheets import TOTAL
from upturn.store.sources import Fields, Row

FIELDS: Fields = {
    "question": ("prompt", "text", "description", "problem", "instruction", "task", "statement"),
    "tests": ("test_list", "test", "test_cases", "unit_tests", "asserts", "input_output", "reward_model.ground_truth"),
    "solution": ("code", "canonical_solution", "solutions", "reference"),
    "setup": ("test_imports", "test_setup_code"),
    "entry_point": ("fn_name", "function_name"),
    "starter_code": ("starter",),
    "inputs": ("input", "stdin"),
    "outputs": ("output", "stdout", "expected_output"),
    "public_tests": (),
    "private_tests": (),
    "generated_tests": (),
    "difficulty": (),
}
MAX_OUTPUT_CHARS = 400_000  # With its escapes, a longer one might not fit the sandbox's default limit.
CODE_CONTESTS_PYTHON3 = (3, "PYTHON3")
GROUPED = re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d+)?")
SIDES, JOINED = ("inputs", "outputs"), "(joined)"
GROUPS = ("public_tests", "private_tests", "generated_tests")


def joined(rows: list[Row]) -> list[Row]:
    """A sheet may have a row for each test. The first row of a question then gets all its inputs and outputs."""
    tests: dict[str, list[dict[str, str]]] = {}
    found, grouped = [], []
    for row in rows:
        is_single = not any(row.value(field) for field in ("tests", *GROUPS)) and not _lists_tests(row)
        if is_single and row.value("outputs") is not None and (question := row.text("question")):
            known = tests.setdefault(question, [])
            known.append({side: _lines(row.cells.get(side)) for side in SIDES})
            if GROUPED.fullmatch(printed := known[-1]["outputs"].strip()):
                grouped.append(f"{row.where}: a program must print {printed}, with its commas; check the cells' format")
            row = replace(row, cells={**row.cells, "tests": known, JOINED: len(known) > 1})
        found.append(row)
    if grouped:
        warn_once(grouped[0])
    return found


def _lists_tests(row: Row) -> bool:
    """Whether inputs and outputs are lists side by side. In a sheet, `[1, 2]` under `input` is what a script reads."""
    inputs, outputs = map(row.value, SIDES)
    if not (isinstance(inputs, list) and isinstance(outputs, list)):
        return False
    is_typed = any(isinstance(row.cells.get(name), str) for name in FIELDS["inputs"]) and not row.text("entry_point")
    return not is_typed or (bool(inputs) and all(isinstance(item, str) for item in inputs))


def problem_of(row: Row, visible: int, notes: Counter[str]) -> Problem:
    text = as_typed(row.text("question", required=True))
    if not any(field in row.cells for field in ("tests", "outputs", *GROUPS)):
        row.text("tests", required=True)
    if row.cells.get(JOINED):
        raise Unusable("a further test of an earlier row")
    if not text:
        raise Unusable("no question")
    if TOTAL.fullmatch(text):
        raise Unusable("a row of totals")
    try:
        suite = _suite(row, text, notes)
    except RecursionError:
        raise Unusable("tests are nested too deeply") from None
    solution = as_typed(suite.solution)
    if not parsed(solution):  # Python 2, most often. The problem is still good for RL.
        solution, notes["solution_is_not_python"] = "", notes["solution_is_not_python"] + 1
    suite = replace(suite, visible=min(visible, len(suite.tests) - 1), solution=solution)
    tags = ["script" if suite.is_script else "function", row.text("difficulty").lower()]
    starter = row.text("starter_code")
    question = question_of(f"{text}\n{starter}".strip(), suite)
    # MBPP words some different problems alike. Their functions' names tell them apart.
    family = " ".join([*text.casefold().split(), *suite.names])
    return Problem(question, suite.written(), tags=tuple(filter(None, tags)), family=family)


def _suite(row: Row, text: str, notes: Counter[str]) -> Suite:
    tests, solution, entry = row.value("tests"), _solution(row), row.text("entry_point")
    if isinstance(tests, dict) and "assert_case" in tests:
        tests = tests["assert_case"]
    if tests and (isinstance(tests, str) or (isinstance(tests, list) and all(isinstance(t, str) for t in tests))):
        stub = parsed(text) and re.search(r"^(def|class) ", text, re.MULTILINE)
        prelude = text if stub else ""  # HumanEval's prompt is the start of its solution.
        if prelude and solution[:1].isspace():
            solution = f"{prelude}\n{solution}"
        setup = _lines(row.value("setup"))
        return suite_of(as_typed(_lines(tests)), setup=setup, entry=entry, solution=solution, prelude=prelude)
    sources = [tests] if tests else [*map(row.value, GROUPS), {side: row.value(side) for side in SIDES}]
    pairs = [pair for source in sources if source for pair in _pairs(source, row.where)]
    if not pairs:
        raise Unusable("no tests")
    if entry := (tests.get("fn_name") if isinstance(tests, dict) else None) or entry:
        return _calls(str(entry), pairs, "class Solution" in row.text("starter_code"), solution)
    cases = [[_lines(given), _lines(expected)] for given, expected in pairs]
    kept = [case for case in cases if len(case[1]) <= MAX_OUTPUT_CHARS]
    notes["tests_too_long"] += len(cases) - len(kept)
    if not any(expected.strip() for _, expected in kept):
        raise Unusable("no test expects any output")
    return Suite([[given.removesuffix("\n") + "\n", expected] for given, expected in kept], solution=solution)


def _solution(row: Row) -> str:
    """Of several, the first that is Python 3."""
    found = row.value("solution")
    if isinstance(found, dict):  # CodeContests has lists side by side.
        columns = [value if isinstance(value, list) else [value] for value in found.values()]
        found = [dict(zip(found, values, strict=True)) for values in zip(*columns, strict=False)]
    if not isinstance(found, list):
        return program_in(row.text("solution", indented=True))
    programs = (
        (item.get("language") in CODE_CONTESTS_PYTHON3 and item.get("solution")) if isinstance(item, dict) else item
        for item in found
    )
    return next((program_in(text) for text in programs if isinstance(text, str) and parsed(text)), "")


def _pairs(source: Any, where: str) -> list[tuple[Any, Any]]:
    """From lists of inputs and outputs side by side, or from a list of objects that each have one of both."""
    if isinstance(source, list) and all(isinstance(item, dict) for item in source):
        return [_sides(item, where) for item in source]
    if not isinstance(source, dict):
        raise InputError(f"{where}: the tests should be asserts, or inputs and outputs, but are {source!r:.40}")
    inputs, outputs = _sides(source, where)
    if not (isinstance(inputs, list) and isinstance(outputs, list)):
        return [] if outputs in (None, "") else [(inputs, outputs)]
    if len(inputs) != len(outputs):
        raise Unusable("inputs and outputs differ in number")
    return list(zip(inputs, outputs, strict=True))


def _sides(test: dict[str, Any], where: str) -> tuple[Any, Any]:
    inputs, outputs = ([test[key] for key in (side, *FIELDS[side]) if key in test] for side in SIDES)
    if not (inputs and outputs):
        raise InputError(f"{where}: a test should have an input and an output, but has {', '.join(map(str, test)):.80}")
    return inputs[0], outputs[0]


def _calls(name: str, pairs: list[tuple[Any, Any]], is_method: bool, solution: str) -> Suite:
    """APPS and TACO list a call's arguments. For a plain function, they put each result in a list of its own."""
    if not name.isidentifier() or not all(isinstance(given, list) for given, _ in pairs):
        raise Unusable("a call's name or arguments cannot be read")
    wrapped = not is_method and all(isinstance(expected, list) and len(expected) == 1 for _, expected in pairs)
    callee = f"Solution().{name}" if is_method else name
    tests = [f"assert {callee}({repr(given)[1:-1]}) == {out[0] if wrapped else out!r}" for given, out in pairs]
    names = ["Solution" if is_method else name]
    setup = "from math import inf, nan"
    return Suite(tests, names, setup=setup, prelude="from typing import *", solution=solution, as_json=True)


def _lines(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(" ".join(map(str, line)) if isinstance(line, list) else str(line) for line in value)
    return as_text(str(value) if isinstance(value, dict | bytes) else value, "", "").replace("\r\n", "\n")
