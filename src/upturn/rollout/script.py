"""The environment's teacher, as a speaker."""

from dataclasses import replace
from random import Random
from weakref import WeakKeyDictionary

from upturn.engines.sampler import Request, Sample
from upturn.envs import Teacher
from upturn.rollout.play import Play
from upturn.rollout.stand import EnvironmentFailure
from upturn.tools import Observation, ToolCall


class Script:
    temperature = 1.0

    def __init__(self) -> None:
        self._lessons: WeakKeyDictionary[Play, _Lesson] = WeakKeyDictionary()

    async def __call__(self, play: Play, request: Request) -> Sample:
        lesson, cue = self._lessons.setdefault(play, _Lesson()), play.cue
        if cue.example is None:
            call = lesson.upcoming(play)
            lesson.places.append(len(play.log))
            said = replace(call, preface="\n".join(filter(None, [cue.preface, call.preface])))
            return Sample(cue.chat.renderer.write(said)[: request.max_tokens])
        ids = cue.chat.renderer.write(cue.example(lesson.upcoming(play)) if callable(cue.example) else cue.example)
        if len(ids) > request.max_tokens and not isinstance(cue.example, ToolCall):  # It teaches to end in time.
            ids = ids[: request.max_tokens - 1] + ids[-1:]
        return Sample(ids[: request.max_tokens])


class _Lesson:
    """A teacher is a generator and cannot go back. When its calls are taken back, a new one hears those that stand."""

    def __init__(self) -> None:
        self.places: list[int] = []  # Of its own calls, in the episode's log.
        self._heard: list[Observation] = []
        self._teacher: Teacher | None = None
        self._call: ToolCall

    def upcoming(self, play: Play) -> ToolCall:
        standing = [place for place in self.places if place < len(play.log)]
        try:
            if self._teacher is None or len(standing) < len(self._heard):
                self._teacher = play.arena.world.teacher(play.task, Random(play.seed))
                del self._heard[len(standing) :]
                self._call = next(self._teacher)
                for seen in self._heard:
                    self._call = self._teacher.send(seen)
            if len(standing) > len(self._heard):
                seen = play.log[-1][1]
                self._heard.append(replace(seen, text=seen.for_other) if seen.for_other else seen)
                self._call = self._teacher.send(self._heard[-1])
        except StopIteration:
            raise EnvironmentFailure("the teacher stopped before the episode was over") from None
        self.places = standing
        return self._call
