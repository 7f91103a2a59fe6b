from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar

from upturn.errors import InputError
from upturn.models import ChatModel
from upturn.records import Episode, Task
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._recorded import Recorded

if TYPE_CHECKING:
    from upturn.recipes import Recipe
    from upturn.settings import Settings


class Stored(Recorded):
    """Offline training: a task's group is drawn from its recorded episodes, and nothing is played."""

    replays: ClassVar[bool] = False
    gives: ClassVar[frozenset[str]] = frozenset({"written_turns", "no_sampled_turns"})

    def try_on(self, settings: "Settings", recipe: "Recipe", tasks: Sequence[Task]) -> None:
        super().try_on(settings, recipe, tasks)
        if not (groups := list(self._stored.values())):
            return
        if "siblings" in recipe.needs and all(len(group.episodes) < 2 for group in groups):
            raise InputError(
                "rl.explorer.source has one episode of each task, and this recipe compares a task's episodes"
            )
        if not any(episode.verdict for group in groups for episode in group.episodes):
            rules = {n: r for n, r in recipe.rewards.items() if not any(isinstance(m, ChatModel) for m in r.members())}
            if blind := [name for name, rule in rules.items() if None in rule.of_groups(groups[:1]).values()]:
                raise InputError(
                    f"rl.explorer.source has no verdicts; give the logs a `reward`, or add a judge and set "
                    f"{' and '.join(f'rl.rewards.{name}' for name in blind)} to null"
                )

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        return await self.recorded(exploration, exploration.size)
