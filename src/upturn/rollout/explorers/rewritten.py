from dataclasses import replace
from typing import ClassVar

from upturn.engines.sampler import Sample
from upturn.models import NamedModel
from upturn.models._asking import asked
from upturn.records import Episode, Stop
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers._recorded import Recorded
from upturn.rollout.play import Play
from upturn.rollout.recordings import Recording
from upturn.threads import run_detached

INSTRUCTION = "You are given what a user wrote, as JSON. In one sentence, say what kind of replies this user likes."


class Rewritten(Recorded):
    """One reply of a recorded dialogue is written again by the policy, who has read what the user said next (RLHI).

    The group is the recorded reply and the new ones, all without that knowledge. They have no verdict, so a judge or a
    reward model must score them.
    """

    gives: ClassVar[frozenset[str]] = frozenset({"written_turns"})

    profiler: NamedModel | None = None  # It sums the user up, for the system prompt.
    request: str = "(The reply to your next message will be: {reaction} Write it so that this is not needed.)"

    async def __call__(self, exploration: Exploration) -> list[Episode]:
        if not (recorded := await self.recorded(exploration, 1)):
            return []
        recording = Recording.of(recorded[0])
        if not (answered := [n for n, step in enumerate(recording.steps) if step.seen]):
            return []
        cut = exploration.rng.choice([n for n in answered if not recording.steps[n].calls] or answered)
        before, step, persona = recording.steps[:cut], recording.steps[cut], ""
        if profiler := self.profiler:
            words = [exploration.task.question, *(own.seen for own in before if not own.calls)]
            persona = await run_detached(lambda: asked(profiler, INSTRUCTION, {"user": words}))

        async def ending_in(number: str, reply: Sample | None, nudge: str = "") -> Episode:
            async def agent(play: Play) -> Stop:
                chat = play.chat(instruction=persona and f"About the user: {persona}")
                for earlier in before:
                    await play.put(chat, earlier.written(chat.renderer), given=True)
                    await play.act(chat, earlier.actions)
                await (play.put(chat, reply.ids, given=False) if reply else play.reply(chat.told(nudge)))
                return Stop.DONE

            return await exploration.episode(number, world=recording.world(exploration.arena.world), agent=agent)

        async def rewrite(number: int) -> list[Episode]:
            nudge = self.request.replace("{reaction}", step.seen)
            draft = replace(await ending_in(f"{number}.0", None, nudge), hint=nudge, aside=True)
            is_whole = draft.stop is Stop.DONE
            return [draft, await ending_in(f"{number}.1", Sample(draft.turns[-1].sampled_ids))] if is_whole else [draft]

        original = await ending_in("0", Sample(step.written(exploration.arena.renderer.using(recording.tools))))
        rewrites = await exploration.gather(map(rewrite, range(1, exploration.size)))
        return [original, *(episode for own in rewrites for episode in own)]
