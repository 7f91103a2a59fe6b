import ast
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

from hypothesis import given
from hypothesis import strategies as st

from upturn.envs.code.mutation import mutations
from upturn.envs.code.text import edited, parsed, smallest_edit

SOURCE = 'def f(é, b):\r\n    # é < b\r\n    if not é < b and "é" in b:\r\n        return min(é, 1)  # + 1\r\n'


def test_a_bug_changes_one_line_of_code_and_still_parses():
    found = mutations(SOURCE)
    assert {(bug.line, bug.function) for bug in found} == {(3, "f"), (4, "f")}
    assert "        return max(é, 1)  # + 1\r" in {bug.bad for bug in found}
    assert len({ast.dump(ast.parse(text)) for text in (SOURCE, *(bug.applied_to(SOURCE) for bug in found))}) == 9


def test_other_languages_get_their_signs_changed():
    assert [bug.bad for bug in mutations("// a < b\nif (a < b) i++;", ".c")] == ["if (a <= b) i++;"]


def test_threads_that_parse_at_once_leave_the_warnings_on(monkeypatch):
    before = list(warnings.filters)
    with monkeypatch.context() as patch, ThreadPoolExecutor(2) as pool:
        patch.setattr(ast, "parse", lambda source: time.sleep(float(source)))
        list(pool.map(parsed, ["0.05", "0.1"]))
    assert warnings.filters == before


@given(st.text("ab <=\n", min_size=1), st.text("ab <=\n"))
def test_the_smallest_edit_turns_one_text_into_the_other(before, after):
    assert edited(before, *smallest_edit(before, after)) == after
