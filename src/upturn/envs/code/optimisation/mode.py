"""The optimisation mode's tasks and teacher."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any, get_args

from upturn.envs import Instance, Teacher
from upturn.envs.code.optimisation.heuristics import HEURISTICS
from upturn.envs.code.optimisation.instance import OptimisationInstance
from upturn.envs.code.optimisation.scoring import KINDS, Instances, Scorer, challenge_of, own_score
from upturn.envs.code.options import CodeOptions, Mode
from upturn.envs.code.text import smallest_edit
from upturn.envs.problems import Problem
from upturn.errors import InputError, suggestion
from upturn.hashing import seed_of
from upturn.records import Task
from upturn.tasks import TaskSet, split_by_hash
from upturn.tools import ToolCall

COUNT = 1200
MIN_GAIN = 0.05  # Of the known solution over the baseline.


class Optimisation(Mode):
    def __init__(self, options: CodeOptions) -> None:
        super().__init__(options)
        self.scorer = Scorer(options.sandbox, options.judge_seconds)

    def tasks(self, assets: Path) -> TaskSet:
        options, dropped = self.options, Counter[str]()
        kinds = options.kinds or list(HEURISTICS)
        if options.source:
            raise InputError(f"{options.source}: the mode optimisation makes its own problems; set env.source to null")
        for name, named, known in (("kinds", kinds, list(KINDS)), ("held_out", options.held_out, kinds)):
            for kind in sorted(set(named) - set(known)):
                raise InputError(f"env.{name}: there is no kind {kind}; {suggestion(kind, known)}")
        if set(kinds) == set(options.held_out):
            raise InputError("env.held_out has every kind, which leaves none to train on")
        return options.synthesised("code", self._problems(kinds, dropped), dropped)

    def start(self, task: Task, assets: Path) -> Instance:
        return OptimisationInstance(task, self.options, self.scorer)

    def teacher(self, task: Task, assets: Path, rng: Random) -> Teacher:
        challenge = challenge_of(**task.input)
        if challenge.is_shown:
            old, new = smallest_edit(challenge.baseline, challenge.solution)
            yield ToolCall("edit", {"old": old, "new": new})
        else:
            yield ToolCall("evaluate", {"program": challenge.solution})
        yield ToolCall("submit", {})

    def ask(self, question: str, assets: Path) -> Task:
        raise InputError("the mode optimisation can score only its own problems, so it takes no questions")

    def _problems(self, kinds: list[str], dropped: Counter[str]) -> Iterator[Problem]:
        options = self.options
        for number in range(options.count or COUNT):
            kind, seed = kinds[number % len(kinds)], seed_of(options.seed, "optimisation", number) % 2**48
            challenge = challenge_of(kind, seed)
            scores: dict[str, Any] = {
                instances: [own_score(challenge, p, seed, instances) for p in (challenge.baseline, challenge.solution)]
                for instances in get_args(Instances)
            }
            if any((known - base) * challenge.sign <= MIN_GAIN * abs(base) for base, known in scores.values()):
                dropped["baseline is nearly as good"] += 1
                continue
            rest = split_by_hash(str(seed), options.validation_share, 0.0) if options.held_out else None
            reference, given = {**scores, "solution": challenge.solution}, {"kind": kind, "seed": seed}
            yield Problem(
                challenge.question, reference, given, (kind,), split="test" if kind in options.held_out else rest
            )
