"""Watches RL: runs the health checks, validates, stops early, and keeps the policy to fall back on."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from upturn.errors import Diverged
from upturn.evaluation.choosing import evaluation_tasks
from upturn.evaluation.results import Outcomes, compare, outcomes_of, success_of
from upturn.loop import Loop, Step
from upturn.records import Task
from upturn.rollout.explorers.independent import Independent
from upturn.store.course import BUDGET, KEPT, Course
from upturn.store.files import link_tree, remove, replacing
from upturn.training import health

logger = logging.getLogger(__name__)


class Monitor:
    """The kept policy is the best validated one, or with no validation, the last that passed the health checks.

    All of this counts steps and is checkpointed, so rounds and interruptions change none of it.
    """

    def __init__(self, loop: Loop, validation_tasks: Sequence[Task], checkpoint: Path, work: Path) -> None:
        self.loop, self.course = loop, Course.read(checkpoint)
        self.health, self.validation = loop.settings.health, loop.settings.validation
        self.tasks = evaluation_tasks(validation_tasks, self.validation.tasks) if self.validation.every else []
        self._kept, self._candidate = work / KEPT, work / "candidate"
        with replacing(self._kept) as draft:
            if (checkpoint / KEPT).exists():
                link_tree(checkpoint / KEPT, draft)
            else:
                loop.save_agent(draft)

    @property
    def stopped(self) -> bool:
        return self.course.stopped is not None

    def step(self, take: Callable[[], Step]) -> Step | None:
        """Take a step and judge it. None: it broke down, and training has stopped."""
        every, step = self.validation.every, None
        ends_window = (self.loop.step + 1) % self.health.window == 0
        try:
            if every and not self.course.validations:
                self._validate()
            if ends_window and not every:  # A step's figures vouch for the weights that it began with.
                remove(self._candidate)
                self.loop.save_agent(self._candidate)
            step = take()
            self.course.history.append({name: step.metrics[name] for name in health.WATCHED if name in step.metrics})
            if ends_window:
                self._check_window()
            is_last = self.loop.spent >= 1
            if every and (is_last or self.loop.step % every == 0) and not self.stopped:
                self._validate()
            if is_last and not self.stopped:
                self.course.stopped = BUDGET
        except Diverged as error:
            self._find("non_finite", str(error), stop=True)
        return step

    def save(self, folder: Path) -> None:
        """The loop's checkpoint, with all that is known here."""
        self.loop.save(folder)
        self.course.write(folder)
        with replacing(folder / KEPT) as draft:
            link_tree(self._kept, draft)

    def _check_window(self) -> None:
        found = health.symptoms(self.course.history, self.health)
        if not self.loop.recipe.update.trains:
            found.pop("no_signal", None)
        self._judge({name: found.get(name) for name in ("entropy_collapse", "reward_collapse", "no_signal")})
        if not self.validation.every and not any(getattr(self.health, name) == "stop" for name in found):
            with replacing(self._kept) as draft:
                self._candidate.rename(draft)

    def _validate(self) -> None:
        course, step, best = self.course, self.loop.step, self.course.best
        runner = replace(self.loop.runner, explorer=Independent())
        outcomes = outcomes_of(runner.collect(self.tasks, step="validation", size=1, temperature=0.0))
        result = success_of(outcomes)
        course.validations.append({"step": step, **result})
        course.use_kept = self.validation.keep == "best"
        self._judge({"overfitting": self._overfitting(outcomes, result["success"])})
        if best is None or result["success"] >= best["success"]:
            with replacing(self._kept) as draft:
                self.loop.save_agent(draft)
            course.best = {"step": step, "success": result["success"], "outcomes": outcomes}
        scores = [entry["success"] for entry in course.validations]
        waited = len(scores) - 1 - scores.index(max(scores))
        if waited == self.validation.patience and not self.stopped:
            message = f"validation success has not risen above {max(scores):.0%} in {waited} validations"
            self._find("patience", message, stop=False)
            course.stopped = "patience"

    def _overfitting(self, outcomes: Outcomes, success: float) -> str | None:
        if (best := self.course.best) is None:
            return None
        history, window = self.course.history, self.health.window
        then, now = history[: max(best["step"], 1)][-window:], history[-window:]
        rewards = health.mean_of(then, "reward"), health.mean_of(now, "reward")
        if rewards[1] > rewards[0] and compare(outcomes, best["outcomes"])["high"] < 0:
            return health.overfitting(rewards, (best["success"], success), best["step"])
        return None

    def _judge(self, messages: Mapping[str, str | None]) -> None:
        ailing = self.course.ailing
        for name, message in messages.items():
            if message is None and name in ailing:
                ailing.remove(name)
            elif message and name not in ailing and (action := getattr(self.health, name)) != "ignore":
                ailing.append(name)
                self._find(name, message, stop=action == "stop")

    def _find(self, check: str, message: str, *, stop: bool) -> None:
        self.course.findings.append({"step": self.loop.step, "check": check, "message": message})
        if stop:
            self.course.stopped, self.course.use_kept = self.course.stopped or check, True
        ending = " Training stops here, and the last good policy is kept." if stop else ""
        logger.warning("After step %d: %s.%s", self.loop.step, message, ending)
