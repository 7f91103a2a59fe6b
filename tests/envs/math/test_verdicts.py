from concurrent.futures import ThreadPoolExecutor

import pytest

from upturn.envs.math.answers import final
from upturn.envs.math.matching import Matcher, match_exactly


@pytest.fixture(scope="module")
def match():
    yield (matcher := Matcher(seconds=1.0))
    matcher.close()


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        (r"First \boxed{1}, but then $\boxed{\frac{1}{2}}$.", r"\frac{1}{2}"),
        ("9 * 2 = 18\n#### 1,800", "1,800"),
        ("#### Step 1\nSo the answer is **42**.", "42"),
        (r"\boxed{\{1, 2\}}", r"\{1, 2\}"),
        (r"$x + 1$", "x + 1"),
    ],
)
def test_the_final_answer_is_found(text, answer):
    assert final(text) == answer


@pytest.mark.parametrize(
    ("reference", "given"),
    [
        ("1800", "$1,800.00"),
        ("18", "She sells 9 eggs, so she makes 18 dollars a day."),
        ("18", "17.999999999999996"),
        ("18", "18 dollars"),
        (r"\frac{1}{2}", "0.5"),
        (r"\sqrt{2}", "sqrt(2)"),
        (r"2\pi x^2", "2*pi*x**2"),
        (r"\left( 3, \frac{\pi}{2} \right)", r"\boxed{(3, \pi/2)}"),
        (r"\text{Evelyn}", "evelyn"),
        (r"90^\circ", "90"),
        ("0.00001", "1e-5"),
        ("25%", "0.25"),
        ("12.5%", "12.5"),
        ("25", r"\boxed{25\%}"),
    ],
)
def test_other_spellings_are_right(match, reference, given):
    assert match(reference, given).right


@pytest.mark.parametrize(
    ("reference", "given"),
    [
        ("18", ""),
        ("18", "-18"),
        ("25%", "26%"),
        ("10000000000000001", "10000000000000000"),
        ("18", "17, 18, 19"),
        ("18", r"\boxed{18} or rather \boxed{19}"),
        ("0.0000001", "0.0000002"),
        (r"\text{east}", "seat"),
        ("(1, 2)", "(2, 1)"),
        (r"\sqrt{2}", "correct"),
    ],
)
def test_other_answers_are_wrong(match, reference, given):
    assert not match(reference, given).right


def test_equal_answers_cast_one_vote(match):
    assert len({match("7", text).vote for text in ("0.5", "1/2", r"\boxed{\dfrac{1}{2}}", r"\frac{2}{4}")}) == 1


def test_an_answer_is_never_run(match, tmp_path):
    code = f"open({str(made := tmp_path / 'made')!r}, 'w')"
    for text in (code, f"It is equal to {code} here", rf"\begin{{pmatrix}} {code} \end{{pmatrix}}"):
        assert not match("x", text).right
    assert not made.exists()


def test_an_answer_that_takes_for_ever_is_wrong_and_the_next_is_graded_from_any_thread(match):
    assert not match("x + 1", "9^{9^{9^{9}}}").right
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(match, "x + 1", "1 + x").result().right


def test_a_synthesised_problem_needs_its_result_and_not_its_sum():
    assert match_exactly("12", "12.0").right and match_exactly("1/2", r"So we get \boxed{\frac{1}{2}}").right
    assert not match_exactly("12", "5+7").right and not match_exactly("1/2", "2/4").right
    for text in ("x = 12", r"\boxed{5+7=12}", r"\boxed{12 \text{ pens}}", "She then has 5 + 7 = 12 pens."):
        assert match_exactly("12", text).right
    assert match_exactly("-1/2", r"That makes $-\frac{1}{2}$ in all.").right
    for text in ("The total is 24 - 12", "The total is 24-12", r"That makes $\frac{5}{12}$", "12 = 5+7", "12x"):
        assert not match_exactly("12", text).right
