"""The one RL loop: choose tasks, explore, score, credit, select, pack, update. It names no method."""

import logging
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from statistics import fmean, pstdev

from upturn.credit import Advantages
from upturn.engines.policy import Policy
from upturn.errors import InputError
from upturn.recipes import build_recipe, environment_of
from upturn.records import Group, Stop, Task
from upturn.rewards import Score, ScoredGroup, score
from upturn.rollout.policies import policy_runner
from upturn.settings import Settings
from upturn.store.checkpoints import Checkpoint
from upturn.tasks import apportion
from upturn.training.checkpoints import load_optimizer, save_checkpoint
from upturn.training.trainer import Trainer, credited_episodes

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Step:
    """What one update saw and did."""

    groups: list[Group]  # Refills included.
    scores: dict[str, Score]
    advantages: list[Advantages]  # Of the groups that were selected.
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
        self.settings, self.tasks, self._start = settings, tasks, start or checkpoint
        self._checkpoint = Checkpoint.open(checkpoint)
        self.recipe = build_recipe(settings.rl, settings.models)
        for place, part in self.recipe.parts():
            if saved := self._checkpoint.parts.get(place):
                if saved["kind"] != (kind := type(part).__name__):
                    raise InputError(f"{checkpoint}: it holds the state of {saved['kind']}, but rl.{place} is {kind}")
                part.restore(saved["state"])
        self.policy = Policy(settings.model, checkpoint)
        environment = environment_of(settings)
        agent, explorer = self.recipe.agent, self.recipe.explorer
        self.runner = policy_runner(self.policy, environment, assets, settings, agent, explorer, work)

    @property
    def step(self) -> int:
        """Updates so far."""
        return self.policy.version

    @cached_property
    def trainer(self) -> Trainer:
        reference = None
        if any("reference" in term.needs for term in self.recipe.loss.values()):
            reference = Policy(self.settings.model.model_copy(update={"device": "cpu"}), self._start).copy_of_weights()
        cap = None if self.settings.sampler.name == "local" else self.settings.sampler.importance_cap
        trainer = Trainer(self.policy, self.recipe.loss, self.settings.rl, reference, cap)
        load_optimizer(self._checkpoint.folder, self.policy, trainer.optimizer)
        return trainer

    def collect(self, draw: int = 0) -> list[Group]:
        rl = self.settings.rl
        choose = partial(self.recipe.curriculum.choose, seed=self.settings.seed, step=self.step, draw=draw)
        tags = {tag for task in self.tasks for tag in task.tags}  # A share with no task goes to the others.
        if shares := {tag: share for tag, share in self.runner.environment.shares.items() if tag in tags}:
            counts = apportion(shares, rl.tasks_per_step, self.settings.seed, self.step, draw)
            pools = [([task for task in self.tasks if tag in task.tags], count) for tag, count in counts.items()]
        else:
            pools = [(list(self.tasks), rl.tasks_per_step)]
        chosen = [task for tasks, count in pools if tasks and count for task in choose(tasks, count)]
        name = f"{self.step + 1}+{draw}" if draw else self.step + 1
        with self._timed("sampling"):
            return self.runner.collect(chosen, step=name, size=rl.group_size, temperature=rl.temperature)

    def score(self, groups: Sequence[Group]) -> dict[str, Score]:
        return score(groups, self.recipe.rewards, self.settings.episode.max_error_share)

    def update(self, groups: Sequence[Group], scores: Mapping[str, Score]) -> Step:
        groups, scores, wanted = list(groups), dict(scores), len(groups)
        credited, selected = self._credit_and_select(groups, scores)
        attempts = max((selector.refill_attempts for selector in self.recipe.select), default=0)
        for draw in range(1, attempts + 1):
            if len(selected) >= wanted:
                break
            groups += (more := self.collect(draw))
            scores |= self.score(more)
            credited, selected = self._credit_and_select(groups, scores)
        if attempts and len(selected) < wanted:
            message = "Step %d trains on %d of %d groups: the selectors dropped the rest, and refill_attempts is %d."
            logger.warning(message, self.step + 1, len(selected), wanted, attempts)
        selected = selected[:wanted] if attempts else selected

        episodes = credited_episodes(selected)
        metrics = {"step": self.step + 1, **_describe(groups, scores, credited)}
        with self._timed("training"):
            metrics |= self.trainer.step(episodes)
        scored = sum(episode.sampled_tokens for group in credited for episode in group.group.episodes)
        metrics["tokens/unscored"] = metrics["tokens/sampled"] - scored
        metrics["tokens/not_selected"] = scored - sum(entry.episode.sampled_tokens for entry in episodes)
        self.recipe.curriculum.observe([group.group for group in credited])
        return Step(groups, scores, selected, metrics)

    def save(self, folder: Path) -> None:
        states = {
            place: {"kind": type(part).__name__, "state": state}
            for place, part in self.recipe.parts()
            if (state := part.state()) is not None
        }
        save_checkpoint(folder, self.policy, self.trainer.optimizer, states)

    def take_seconds(self) -> dict[str, float]:
        """The time spent on sampling and on training since the last call. It is no part of any result."""
        seconds, self._seconds = self._seconds, {}
        return seconds

    @contextmanager
    def _timed(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self._seconds[name] = self._seconds.get(name, 0.0) + time.perf_counter() - started

    def _credit_and_select(
        self, groups: list[Group], scores: dict[str, Score]
    ) -> tuple[list[Advantages], list[Advantages]]:
        credited = selected = [self.recipe.credit(ScoredGroup.of(group, scores)) for group in groups]
        for selector in self.recipe.select:
            selected = selector(selected)
        return credited, selected


def _describe(groups: list[Group], scores: dict[str, Score], credited: list[Advantages]) -> dict[str, float]:
    episodes = [episode for group in groups for episode in group.episodes]
    columns: dict[str, list[float | None]] = {
        "success": [episode.verdict.success for episode in episodes if episode.verdict],
        "reward": [scores[episode.id].reward for episode in episodes],
        "reward_std": [pstdev(entry.group.rewards) for entry in credited if len(entry.group.rewards) > 1],
        "turns": [len(episode.turns) for episode in episodes],
        "informative_share": [group.informative for group in credited],
        # The mean surprise of the sampled tokens, which estimates the entropy.
        "entropy": [-value for episode in episodes for turn in episode.turns for value in turn.logprobs or ()],
    }
    for episode in episodes:
        for name, value in scores[episode.id].parts.items():
            columns.setdefault(f"reward/{name}", []).append(value)
    known = {name: [value for value in values if value is not None] for name, values in columns.items()}
    stops = Counter(episode.stop for episode in episodes)
    return {
        **{name: fmean(values) for name, values in known.items() if values},
        **{f"stop/{stop}": stops[stop] / len(episodes) for stop in Stop},
        "tokens/sampled": sum(episode.sampled_tokens for episode in episodes),
    }
