"""The options that decide which tasks there are, and the tasks."""

from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from upturn.envs.math.answers import number, numbers_in
from upturn.envs.math.gym import LEVELS, PROGRAMS, gym_problems
from upturn.envs.math.lessons import Lesson, Taught, key_of, save_lessons
from upturn.envs.math.sources import FIELDS, read_problem
from upturn.envs.math.spreadsheets import warn_of_unclear_numbers
from upturn.envs.math.targets import target_problems
from upturn.envs.math.words import STORIES, word_problems
from upturn.envs.problems import Problem, SourceOptions
from upturn.errors import suggestion
from upturn.store.sources import Row
from upturn.tasks import TaskSet

DRAWS_PER_PROBLEM = 10
COMMON_SHARE = 0.03
KINDS: dict[str, Collection[str]] = {"words": STORIES, "gym": PROGRAMS, "targets": ["target"]}


class TaskOptions(SourceOptions):
    synthesis: Literal["words", "gym", "targets"] = Field("words", description="words, gym or targets, with no source")
    problems: int = Field(3000, ge=1, le=1_000_000, description="how many to synthesise")
    levels: list[Annotated[int, Field(ge=LEVELS[0], le=LEVELS[-1])]] = Field(
        [0, 1], min_length=1, description="of difficulty, from 0 to 3, for gym and targets"
    )
    kinds: list[str] = Field([], description="of word problems, or of reasoning-gym's tasks; none takes all")

    @model_validator(mode="after")
    def _kinds_are_known(self) -> Self:
        known = KINDS[self.synthesis]
        for kind in sorted(set(self.kinds) - set(known)):
            raise ValueError(f"kinds: {kind} is not among those of {self.synthesis}; {suggestion(kind, known)}")
        return self


def build_tasks(options: TaskOptions, assets: Path) -> TaskSet:
    lessons: dict[tuple[str, str], Lesson] = {}

    def keep(problem: Problem, lesson: Lesson) -> Problem:
        lessons.setdefault((problem.question, problem.reference), lesson)
        return problem

    def convert(row: Row) -> Problem:
        return keep(*read_problem(row))

    if options.source:
        warn_of_unclear_numbers(files := options.read_rows(FIELDS))
        found = options.imported("math", files, convert)
    else:
        dropped: Counter[str] = Counter()
        drawn = _worth_asking(islice(_draws(options), options.problems * DRAWS_PER_PROBLEM), dropped)
        found = options.synthesised("math", (keep(*taught) for taught in islice(drawn, options.problems)), dropped)
    save_lessons(assets, {key_of(task): lessons[task.question, task.reference] for task in found.tasks})
    return found


def _draws(options: TaskOptions) -> Iterator[Taught]:
    levels, kinds = sorted(set(options.levels)), sorted(set(options.kinds or KINDS[options.synthesis]))
    if options.synthesis == "gym":
        return gym_problems(kinds, levels, options.seed)
    if options.synthesis == "targets":
        return target_problems(levels, options.seed)
    return word_problems(kinds, options.seed)


def _worth_asking(draws: Iterator[Taught], dropped: Counter[str]) -> Iterator[Taught]:
    """None that a constant, or a number copied from the question, would answer."""
    questions: set[str] = set()
    answers: Counter[object] = Counter()
    for problem, lesson in draws:
        value = number(problem.reference)
        if problem.question in questions:
            dropped["repeated"] += 1
        elif value is not None and value in map(number, numbers_in(problem.question)):
            dropped["answer is in the question"] += 1
        elif value is not None and answers[value] >= max(COMMON_SHARE * len(questions), 1):
            dropped["common answer"] += 1
        else:
            questions.add(problem.question)
            answers[value] += 1
            yield problem, lesson
