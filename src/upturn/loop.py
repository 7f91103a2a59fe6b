"""The one RL loop: choose tasks, explore, score, annotate, credit, select, pack, update. It names no method."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from random import Random

from upturn.credit import Advantages
from upturn.engines.policy import Policy
from upturn.recipes import environment_of, recipe_of
from upturn.records import Group, Task
from upturn.rewards import score
from upturn.rollout.policies import policy_runner
from upturn.scores import Score, ScoredGroup
from upturn.settings import Settings
from upturn.store.checkpoints import OPTIMIZER, Checkpoint
from upturn.tasks import apportion
from upturn.training.checkpoints import load_optimizer, save_checkpoint
from upturn.training.context import Context
from upturn.training.figures import describe, token_fates
from upturn.training.trainer import Trainer

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """What one update saw and did."""

    groups: list[Group]  # Refills included.
    scores: dict[str, Score]
    advantages: list[Advantages]  # Of the groups that were selected, and of replayed episodes.
    metrics: dict[str, float]


class Loop:
    """One step is `groups = loop.collect()`, then `loop.update(groups, loop.score(groups))`."""

    def __init__(
        self,
        settings: Settings,
        tasks: Sequence[Task],
        assets: Path,
        checkpoint: Path,
        start: Path | None = None,
        work: Path | None = None,
    ) -> None:
        """Go on from `checkpoint`. `start` is the one that RL began with, if that is an earlier one.

        With vLLM, finished replies are kept in `work`, so that an interrupted step asks for none of them again.
        """
        self._seconds: dict[str, float] = {}
        self.settings, self.tasks, self._checkpoint = settings, tasks, Checkpoint.open(checkpoint)
        self.recipe = recipe = recipe_of(settings)
        self._checkpoint.restore(recipe.parts())
        self._checkpoint.load(recipe.parts("curriculum", "horizon", "agent", "explorer"))
        self.policy = Policy(settings.model, checkpoint)
        environment = environment_of(settings)
        self.runner = policy_runner(self.policy, environment, assets, settings, recipe.agent, recipe.explorer, work)
        self.context = Context(settings, self.policy, self.runner, start or checkpoint, recipe.needs)

    @property
    def step(self) -> int:
        """Updates so far."""
        return self.policy.version

    @cached_property
    def trainer(self) -> Trainer:
        """With it come the critics and buffers, which collecting does not need."""
        recipe, sampler = self.recipe, self.settings.sampler
        for annotator in recipe.annotate.values():
            annotator.prepare(self.context)
        recipe.update.prepare(self.context)
        self._checkpoint.load(recipe.parts("replay", "annotate", "credit", "select", "adjust", "loss", "update"))
        reference = self.context.start_weights if "reference" in recipe.needs else None
        is_exact = sampler.name == "local" and self.policy.network.dtype.itemsize == 4  # bf16 rounds by the batch.
        cap = None if is_exact else sampler.importance_cap
        replay_cap = recipe.replay.importance_cap if recipe.replay else None
        trainer = Trainer(self.policy, recipe.loss, self.settings.rl, reference, cap, replay_cap)
        if (saved := self._checkpoint.folder / OPTIMIZER).is_file():  # The cold start has none.
            load_optimizer(saved, self.policy.weights(), trainer.optimizer)
        return trainer

    def collect(self, draw: int = 0) -> list[Group]:
        rl, horizon, most = self.settings.rl, self.recipe.horizon, self.settings.episode.max_turns
        chosen, name = self._choose(draw), f"{self.step + 1}+{draw}" if draw else self.step + 1
        turns = {task.id: horizon.turns(task, self.step, most, self.context) for task in chosen} if horizon else {}
        with self._timed("sampling"):
            return self.runner.collect(chosen, step=name, size=rl.group_size, temperature=rl.temperature, turns=turns)

    def score(self, groups: Sequence[Group]) -> dict[str, Score]:
        return score(groups, self.recipe.rewards, self.settings.episode.max_error_share)

    def update(self, groups: Sequence[Group], scores: Mapping[str, Score]) -> Step:
        recipe, context, trainer = self.recipe, self.context, self.trainer
        groups, scores = list(groups), dict(scores)
        credited, selected = self._select_and_refill(groups, scores)
        fresh = self._scored(groups, scores)
        metrics = {"step": self.step + 1, **describe(groups, scores, fresh, credited)}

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

        recipe.curriculum.observe(fresh)
        if recipe.horizon:
            recipe.horizon.observe(fresh)
        return Step(groups, scores, selected, metrics | figures | token_fates(groups, fresh, trained))

    def save(self, folder: Path) -> None:
        save_checkpoint(folder, self.policy, self.trainer.optimizer, self.recipe.parts())

    def take_seconds(self) -> dict[str, float]:
        """The time spent on sampling and on training since the last call. It is no part of any result."""
        seconds, self._seconds = self._seconds, {}
        return seconds

    def _choose(self, draw: int) -> list[Task]:
        seed, wanted = self.settings.seed, self.settings.rl.tasks_per_step
        choose = partial(self.recipe.curriculum.choose, seed=seed, step=self.step, draw=draw)
        tags = {tag for task in self.tasks for tag in task.tags}  # A share with no task goes to the others.
        if shares := {tag: share for tag, share in self.runner.environment.shares.items() if tag in tags}:
            counts = apportion(shares, wanted, seed, self.step, draw)
            pools = [([task for task in self.tasks if tag in task.tags], count) for tag, count in counts.items()]
        else:
            pools = [(list(self.tasks), wanted)]
        return [task for tasks, count in pools if tasks and count for task in choose(tasks, count)]

    def _select_and_refill(
        self, groups: list[Group], scores: dict[str, Score]
    ) -> tuple[list[Advantages], list[Advantages]]:
        """All groups with their credit, and those to train on. Refills are added to `groups` and `scores`."""
        wanted, credited = len(groups), self._credited(groups, scores)
        attempts = max((selector.refill_attempts for selector in self.recipe.select), default=0)
        for draw in range(1, attempts + 1):
            if len(self._selected(credited)) >= wanted:
                break
            groups += (more := self.collect(draw))
            scores |= self.score(more)
            credited += self._credited(more, scores)
        selected = self._selected(credited)[:wanted]
        if attempts and len(selected) < wanted:
            message = "Step %d trains on %d of %d groups: the selectors dropped the rest, and refill_attempts is %d."
            logger.warning(message, self.step + 1, len(selected), wanted, attempts)
        return credited, selected

    def _scored(self, groups: Sequence[Group], scores: Mapping[str, Score]) -> list[ScoredGroup]:
        weights = {name: reward.weight for name, reward in self.recipe.rewards.items()}
        return [ScoredGroup.of(group, scores, weights) for group in groups]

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
        self._seconds[name] = self._seconds.get(name, 0.0) + time.perf_counter() - started
