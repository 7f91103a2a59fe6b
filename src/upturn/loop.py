"""The one RL loop: choose tasks, explore, score, annotate, credit, select, pack, update. It names no method."""

import logging
import time
from collections import defaultdict
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from random import Random
from statistics import fmean

from upturn.credit import Advantages
from upturn.records import Group, Task
from upturn.rollout.ahead import Ticket
from upturn.rollout.stream import Stream
from upturn.scores import Score, ScoredGroup
from upturn.scoring import Scoring
from upturn.tasks import apportion
from upturn.threads import run_to_end
from upturn.training.figures import describe, token_fates
from upturn.training.standing import Standing

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """What one update saw and did."""

    groups: list[Group]  # Refills included.
    scores: dict[str, Score]
    advantages: list[Advantages]  # Of the groups that were selected, and of replayed episodes.
    metrics: dict[str, float]
    draws: list[int]  # Of each group: 0, or the number of its refill.


class Loop(Standing):
    """One step is `groups = loop.collect()`, then `loop.update(groups, loop.score(groups))`."""

    @cached_property
    def _seconds(self) -> dict[str, float]:
        return defaultdict(float)

    @cached_property
    def _lags(self) -> list[int]:
        """Of the replies that this step was given: the updates since each was sampled."""
        return []

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring(self.settings)

    @cached_property
    def _stream(self) -> Stream:
        stream = Stream(self.ahead, self.runner, self.staleness)
        self._change_runners(run=stream.run, shared_lanes=stream.lanes)
        return stream

    def collect(self, draw: int = 0) -> list[Group]:
        """With `rl.staleness`, it takes groups that are ready, and more are played until the loop is closed."""
        self.enter_due_phase()
        if self.staleness:
            with self._timed("sampling"):
                return self._take()
        rl, name = self.settings.rl, f"{self.step + 1}+{draw}" if draw else self.step + 1
        turns = self._limits(chosen := self._choose(self.step, draw))
        with self._timed("sampling"):
            return self.runner.collect(
                chosen, step=name, size=rl.group_size, temperature=rl.temperature, turns=turns, training=self.context
            )

    def score(self, groups: Sequence[Group]) -> dict[str, Score]:
        self.enter_due_phase()
        (scores,) = self._scoring([groups], self.recipe.rewards, self.phase)
        return scores

    def update(self, groups: Sequence[Group], scores: Mapping[str, Score]) -> Step:
        self.enter_due_phase()
        recipe, context, trainer = self.recipe, self.context, self.trainer
        groups, scores, trainer.spent = list(groups), dict(scores), self.spent
        credited, selected = self._select_and_refill(groups, scores, draws := [0] * len(groups))
        fresh = self._scored(groups, scores)
        metrics = {"step": self.step + 1, **describe(groups, scores, fresh, credited)}
        metrics |= {"phase": self.phase + 1} if len(self.phases) > 1 else {}
        metrics |= {"staleness/mean": fmean(self._lags), "staleness/max": max(self._lags)} if self._lags else {}
        self._lags.clear()

        with self._timed("training"):
            for name, annotator in recipe.annotate.items():
                metrics |= {f"{name}/{key}": value for key, value in annotator.learn(selected, context).items()}
            for adjustment in recipe.adjust:
                selected = adjustment(selected)
            if replay := recipe.replay:
                replayed = replay.after_credit(selected, Random(context.seed("replay")))
                replay.observe([entry.only(scores) for entry in (selected if replay.keeps_credit else credited)])
                selected = [*selected, *replayed]
            trained, figures = recipe.update(selected, trainer, context)

        metrics |= figures | token_fates(groups, scores, trained) | self._observe(fresh, credited, scores)
        self.progress.observe(metrics)
        return Step(groups, scores, selected, metrics, draws)

    def take_seconds(self) -> dict[str, float]:
        """The time spent on sampling and on training since the last call. It is no part of any result."""
        seconds = dict(self._seconds)
        self._seconds.clear()
        return seconds

    def close(self) -> None:
        """End its threads, processes and actors. Save first: ranks take their part of the optimizer with them."""
        if "_stream" in vars(self):
            vars(self).pop("_stream").close()
            self._change_runners(run=run_to_end, shared_lanes=None)
        for held in filter(None, [self.runner, self._scoring, self.policy.ranks]):
            held.close()

    def _take(self) -> list[Group]:
        def choose(batch: int) -> list[Ticket]:
            turns = self._limits(chosen := self._choose(batch, 0))
            return [Ticket(batch, task, turns.get(task.id)) for task in chosen]

        stream, size = self._stream, min(self.settings.rl.tasks_per_step, len(self.tasks))
        taken = stream.take(self.runner, self.context, size, choose)
        self._lags.extend(self.step - (own.policy_version or 0) for ticket in taken for own in ticket.replies.values())
        return self.runner.checked([group for ticket in taken for group in ticket.groups or ()])

    def _limits(self, tasks: Sequence[Task]) -> dict[str, int]:
        horizon, most = self.recipe.horizon, self.settings.episode.max_turns
        return {task.id: horizon.turns(task, self.step, most, self.context) for task in tasks} if horizon else {}

    def _observe(
        self, fresh: list[ScoredGroup], credited: list[Advantages], played: Container[str]
    ) -> dict[str, float]:
        recipe = self.recipe
        for observer in filter(None, [recipe.curriculum, recipe.horizon, recipe.explorer]):
            observer.observe(fresh)
        recipe.credit.observe([own.group.only(played) for own in credited])  # Without those that were replayed.
        recipe.explorer.after_update(self.context)
        for annotator in recipe.annotate.values():
            annotator.after_update(self.context)
        if not recipe.library:
            return {}
        learnt = recipe.library.learn([own for own in credited if own.group.task.split == "train"], self.context)
        return {f"library/{key}": value for key, value in learnt.items()}

    def _choose(self, step: int, draw: int) -> list[Task]:
        explorer, wanted = self.recipe.explorer, self.settings.rl.tasks_per_step
        known, due = explorer.tasks(self.tasks), list[Task]()
        if unfinished := explorer.unfinished():
            others = {task.id: task for task in known}
            begun = [others.pop(name) for name in unfinished if name in others]
            known, due = list(others.values()), [] if draw else begun[:wanted]
        return [*due, *self._from_curriculum(known, wanted - len(due), step, draw)]

    def _from_curriculum(self, known: Sequence[Task], wanted: int, step: int, draw: int) -> list[Task]:
        seed = self.settings.seed
        choose = partial(self.recipe.curriculum.choose, seed=seed, step=step, draw=draw)
        tags = {tag for task in known for tag in task.tags}  # A share with no task goes to the others.
        if shares := {tag: share for tag, share in self.runner.environment.shares.items() if tag in tags}:
            counts = apportion(shares, wanted, seed, step, draw)
            pools = [([task for task in known if tag in task.tags], count) for tag, count in counts.items()]
        else:
            pools = [(list(known), wanted)]
        return [task for tasks, count in pools if tasks and count for task in choose(tasks, count)]

    def _select_and_refill(
        self, groups: list[Group], scores: dict[str, Score], draws: list[int]
    ) -> tuple[list[Advantages], list[Advantages]]:
        """All groups with their credit, and those to train on. Refills are added to the arguments."""
        wanted = len(credited := self._credited(groups, scores))
        attempts = max((selector.refill_attempts for selector in self.recipe.select), default=0)
        for draw in range(1, attempts + 1):
            if len(self._selected(credited)) >= wanted:
                break
            groups += (more := self.collect(draw))
            draws += [draw] * len(more)
            scores |= self.score(more)
            credited += self._credited(more, scores)
        selected = self._selected(credited)[:wanted]
        if attempts and len(selected) < wanted:
            message = "Step %d trains on %d of %d groups: the selectors dropped the rest, and refill_attempts is %d."
            logger.warning(message, self.step + 1, len(selected), wanted, attempts)
        return credited, selected

    def _scored(self, groups: Sequence[Group], scores: Mapping[str, Score]) -> list[ScoredGroup]:
        weights = {name: reward.weight for name, reward in self.recipe.rewards.items()}
        return [ScoredGroup.of(g, scores, weights) for g in groups if not all(e.aside for e in g.episodes)]

    def _credited(self, groups: Sequence[Group], scores: Mapping[str, Score]) -> list[Advantages]:
        recipe, scored = self.recipe, self._scored(groups, scores)
        for selector in recipe.select:
            scored = [selector.before_credit(group) for group in scored]
        if recipe.replay:
            scored = [recipe.replay.before_credit(g, Random(self.context.seed("replay", g.task.id))) for g in scored]
        with self._timed("training"):
            for annotator in recipe.annotate.values():
                scored = annotator(scored, self.context)
        return [recipe.credit.assign(group) for group in scored]

    def _selected(self, groups: list[Advantages]) -> list[Advantages]:
        for selector in self.recipe.select:
            groups = selector(groups)
        return groups

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[name] += time.perf_counter() - started
