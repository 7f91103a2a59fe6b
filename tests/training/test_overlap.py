from dataclasses import replace

import pytest

from tests.doubles import TASK
from upturn.training.overlap import HeldOut

QUESTIONS = [
    ("test", "What is 12 + 30 in all?"),
    ("validation", "Who won?"),
    ("test", "北京有多少人口"),
    ("test", "Push the box to the goal."),
    ("train", "Push the box to the goal."),
]


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("Hello!  what is 12+30, in all", True),
        ("What is 12 - 30 in all?", False),
        ("who won", True),
        ("I wonder who won the war.", False),
        ("请问北京有多少人口？", True),
        ("Push the box to the goal.", False),
    ],
)
def test_a_held_out_question_is_found_whatever_its_case_and_punctuation(text, found):
    tasks = [replace(TASK, split=split, question=question, id="") for split, question in QUESTIONS]
    assert HeldOut(tasks).is_in(text) == found
