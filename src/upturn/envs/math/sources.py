"""Rows of GSM8K, MATH, verl's Parquet files or any table of questions and answers, as problems."""

import re
from fractions import Fraction
from string import ascii_lowercase

from upturn.envs.math.answers import final, is_prose, marked, number, numbers_in
from upturn.envs.math.arithmetic import LITERAL, NotArithmetic, calculate
from upturn.envs.math.lessons import Lesson, Taught
from upturn.envs.math.spreadsheets import as_plain_number
from upturn.envs.problems import Problem, Unusable
from upturn.store.sources import Fields, Row

WORKED = ("worked_solution", "rationale", "explanation", "response", "output", "extra_info.answer")
FIELDS: Fields = {
    "question": ("problem", "query", "instruction", "input"),
    "answer": ("final_answer", "expected_answer", "ground_truth", "gold", "reference", "target", "label", "result"),
    "solution": WORKED,
    "subject": ("type", "topic", "category"),
    "level": ("difficulty",),
}
ANNOTATION = re.compile(r"<<([^<>=]*)=[^<>]*>>")
MAX_REFERENCE_CHARS = 1000
MAX_PHRASE_WORDS = 3


def read_problem(row: Row) -> Taught:
    question = row.text("question", required=True)
    worked = row.text("solution")
    given = row.text("answer", required="solution" not in row.cells) or worked
    if not question or not given:
        raise Unusable("no question" if given else "no answer")
    reference = _reference(as_plain_number(given))
    worked = worked or (given if marked(given) else "")
    level = row.text("level").lower().removeprefix("level").strip()
    tags = tuple(filter(None, [row.text("subject").lower(), level and f"level {level}"]))
    words = re.sub(r"\s*####[^\n]*\Z", "", ANNOTATION.sub("", worked)).strip()
    return Problem(question, reference, tags=tags), Lesson(program_from(worked, reference), words)


def _reference(given: str) -> str:
    if not (answer := final(given)):
        raise Unusable("no answer")
    is_sentence = is_prose(answer) and len(answer.split()) > MAX_PHRASE_WORDS and numbers_in(answer)
    if len(answer) > MAX_REFERENCE_CHARS or (is_sentence and marked(given) is None):
        raise Unusable("the final answer is not marked by a box, #### or 'the answer is'")
    return answer


def program_from(solution: str, reference: str) -> str:
    """GSM8K's calculations, such as `<<9*2=18>>`, as code in which each uses the results of those before it."""
    lines: list[str] = []
    names: dict[Fraction, str] = {}
    last = 0
    for written in ANNOTATION.findall(solution):
        expression = re.sub(r"(?<![\d.])0+(?=\d)|[ ,]|^\+", "", written)
        try:
            value = calculate(expression)
        except NotArithmetic:
            continue
        if LITERAL.fullmatch(expression) or len(lines) == len(ascii_lowercase):
            continue
        name = ascii_lowercase[len(lines)]
        lines.append(f"{name} = {LITERAL.sub(lambda found: names.get(Fraction(found[0]), found[0]), expression)}")
        names[value] = name
        last = len(lines) if value == number(reference) else last
    if not (lines := lines[: last or None]):
        return ""
    return "\n".join([*lines[:-1], lines[-1].partition(" = ")[2]])
