"""Where training stands: the policy, the phase and its parts, and the trainer. A checkpoint holds all of it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from upturn.parts import Part
from upturn.recipes import PLAYING_SLOTS, SLOTS, environment_of, phases_of, recipe_of
from upturn.recipes.files import staleness_of
from upturn.recipes.phases import Progress
from upturn.records import Task
from upturn.rollout.policies import policy_runner
from upturn.settings import Settings
from upturn.store.ahead import read_ahead, write_ahead
from upturn.store.checkpoints import Checkpoint
from upturn.training.checkpoints import load_optimizer, optimizer_file, save_checkpoint
from upturn.training.context import Context
from upturn.training.placed import placed_policy
from upturn.training.tensors import load_tensors, save_tensors
from upturn.training.trainer import Trainer

ANCHOR = "reference.safetensors"


class Standing:
    def __init__(
        self,
        settings: Settings,
        tasks: Sequence[Task],
        assets: Path,
        checkpoint: Path,
        start: Path | None = None,
        work: Path | None = None,
        held_out: Sequence[Task] = (),
    ) -> None:
        """Go on from `checkpoint`. `start` is the one that RL began with, if that is an earlier one.

        With vLLM, finished replies are kept in `work`, so that an interrupted step asks for none of them again.
        Stored episodes of `held_out` tasks are not trained on.
        """
        self.settings, self.tasks, saved = settings, tasks, Checkpoint.open(checkpoint)
        self.phases, self.progress = phases_of(settings.rl), Progress()
        saved.restore([("phase", self.progress)])
        self.policy, self.recipe = placed_policy(settings, checkpoint), recipe_of(settings, self.phase)
        self.staleness, self.ahead = staleness_of(settings.rl), read_ahead(checkpoint, saved.step)
        played = (environment_of(settings), assets, settings, self.recipe, None if self.staleness else work)
        self.runner = policy_runner(self.policy, *played, beside_training=bool(self.staleness))
        self.context = Context(settings, self.policy, self.runner, start or checkpoint, frozenset(), tasks, held_out)
        if (checkpoint / ANCHOR).exists():
            self.context.anchor = self.policy.copy_of_weights()
            load_tensors(checkpoint / ANCHOR, self.context.anchor)
        for name, role in self.recipe.roles.items():
            if name not in self.policy.roles and not role.other:
                self.policy.roles[name] = self.policy.on_device(self.context.start_weights)
        self._take_up(saved)

    @property
    def step(self) -> int:
        """Updates so far."""
        return self.policy.version

    @property
    def phase(self) -> int:
        """From 0."""
        return self.progress.number(self.phases)

    @property
    def spent(self) -> float:
        """The share of `rl.sampled_tokens`."""
        return self.progress.sampled / budget if (budget := self.settings.rl.sampled_tokens) else 0.0

    @cached_property
    def trainer(self) -> Trainer:
        """With it come the critics and buffers, which collecting does not need."""
        recipe, sampler, saved = self.recipe, self.settings.sampler, self._checkpoint
        for annotator in recipe.annotate.values():
            annotator.prepare(self.context)
        recipe.update.prepare(self.context)
        saved.load(recipe.parts(*(slot for slot in SLOTS if slot not in PLAYING_SLOTS)))
        reference = self.context.reference_weights if "reference" in recipe.needs else None
        cap = None if self.context.samples_exactly else sampler.importance_cap
        old_cap = (recipe.replay and recipe.replay.importance_cap) or recipe.explorer.importance_cap
        own = {"": 1.0} | {name: role.rate for name, role in recipe.roles.items() if role.is_trained}
        rates = {name: rate * self.phases[self.phase].rate_factor for name, rate in own.items()}
        trainer = Trainer(self.policy, recipe.loss, self.settings.rl, reference, cap, old_cap, rates, self.staleness)
        for name, optimizer in trainer.optimizers.items():
            if (file := optimizer_file(saved.folder, name)).is_file():  # The cold start has none.
                load_optimizer(file, self.policy.weights(), optimizer)
        return trainer

    def save(self, folder: Path) -> None:
        save_checkpoint(folder, self.policy, self.trainer.optimizers, self._parts())
        if self.context.anchor:
            save_tensors(folder / ANCHOR, self.context.anchor)
        if self.staleness:
            write_ahead(folder, self.ahead)

    def save_agent(self, folder: Path) -> None:
        """All that playing needs, and nothing that only training does."""
        save_checkpoint(folder, self.policy, parts=self.recipe.parts("library"))

    def enter_due_phase(self) -> None:
        """As a step begins, so that no checkpoint depends on a phase that has not begun.

        A part hands its state to one of the same kind in the same place, by way of a checkpoint.
        """
        if not self.progress.is_over(self.phases):
            return
        with TemporaryDirectory(prefix="upturn-") as name:
            self.save(folder := Path(name))
            trained, choosing = list(self.trainer.optimizers), self._choosing()
            self.progress.advance()
            reset, self.recipe = self.phases[self.phase].reset, recipe_of(self.settings, self.phase)
            self.ahead.begin_again(same_tasks=self._choosing() == choosing)
            self.policy.lent.clear()
            self.policy.edits += 1
            for role in trained:
                if "optimizer" in reset:
                    optimizer_file(folder, role).unlink()
                with self.policy.wearing(role):
                    for key, weight in self.policy.weights().items() if "weights" in reset else ():
                        weight.data.copy_(self.context.start_weights[key])
            if "reference" in reset:
                self.context.anchor = self.policy.copy_of_weights()
            del self.trainer
            self._take_up(Checkpoint.open(folder).fitting(self.recipe.parts()))
            self.trainer  # noqa: B018  It reads the folder.

    def _choosing(self) -> list[object]:
        """The parts that decide a step's tasks and their limits, with their options."""
        parts = self.recipe.parts("curriculum", "horizon", "explorer")
        return [(type(member), member.model_dump()) for _, part in parts for member in part.members()]

    def _take_up(self, checkpoint: Checkpoint) -> None:
        recipe, self._checkpoint = self.recipe, checkpoint
        own = {"agent": recipe.agent, "explorer": recipe.explorer, "library": recipe.library}
        self._change_runners(**own)
        self.context.needs = recipe.needs
        if recipe.library:
            recipe.library.prepare(self.context)
        recipe.explorer.prepare(self.context)
        checkpoint.restore(recipe.parts())
        checkpoint.load(recipe.parts(*PLAYING_SLOTS))

    def _change_runners(self, **changes: Any) -> None:
        self.runner, self.context.runner = (replace(runner, **changes) for runner in (self.runner, self.context.runner))

    def _parts(self) -> Iterator[tuple[str, Part]]:
        yield from self.recipe.parts()
        yield "phase", self.progress
