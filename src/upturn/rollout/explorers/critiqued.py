from dataclasses import replace
from typing import ClassVar, Literal

from upturn.models import NamedModel
from upturn.models._asking import asked
from upturn.records import Episode, Group
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.speakers import lines_of
from upturn.threads import run_detached

INSTRUCTION = "You are given an assistant's conversation as JSON. In a sentence or two, say what it should do better."


class Critiqued(Explorer):
    """A critic says what was wrong with an episode, and the task is played again with that in the prompt (RLTF).

    The second attempt is then told again without the critique. That written episode joins the first ones' group.
    """

    gives: ClassVar[frozenset[str]] = frozenset({"written_turns"})

    critic: NamedModel
    of: Literal["failures", "all"] = "failures"
    show_reference: bool = False
    trains_hinted: bool = False  # The attempts that saw a critique are a group too. Otherwise they are set aside.
    retells: Literal["successes", "all"] = "successes"

    async def groups(self, exploration: Exploration) -> list[Group]:
        task, firsts = exploration.task, await exploration.play(range(exploration.size))

        async def again(number: int, first: Episode) -> list[Episode]:
            case = {"conversation": first.conversation} | ({"reference": task.reference} if self.show_reference else {})
            if not (critique := await run_detached(lambda: asked(self.critic, INSTRUCTION, case))):
                return []
            second = await exploration.episode(f"{number}.0", hint=f"An earlier attempt was told: {critique}")
            if not second.verdict or (self.retells == "successes" and not second.verdict.success):
                return [second]
            return [second, await exploration.retell(f"{number}.1", lines_of(second.turns))]

        wanted = ("failure",) if self.of == "failures" else ("failure", "success")
        later = await exploration.gather(again(n, e) for n, e in enumerate(firsts) if e.outcome in wanted)
        hinted = [replace(own[0], aside=not self.trains_hinted) for own in later if own]
        return [Group(task, (*firsts, *(e for own in later for e in own[1:]))), Group(task, tuple(hinted))]
