"""Holds a fork against the same replies played from the start, in any environment and with any agent."""

from dataclasses import replace
from random import Random
from typing import ClassVar

from tests.clumsy import wrong
from tests.doubles import runner_for
from upturn.engines.sampler import Sample
from upturn.rollout.explorers import Explorer
from upturn.rollout.script import Script
from upturn.rollout.speakers import lines_of


class Wobbly(Script):
    """Says the teacher's calls, some of them spoilt. Each seed has its own way."""

    def __init__(self, calls):
        super().__init__()
        self.calls = calls

    async def __call__(self, play, request):
        rng, cue, calls = Random(request.seed), play.cue, self.calls[play.task.id]
        call = calls[min(len(play.log), len(calls) - 1)]
        said = call if cue.example is None else cue.example(call) if callable(cue.example) else cue.example
        if said is call and rng.random() < 0.3:
            said = wrong(call)
        ids = cue.chat.renderer.write(said)[: request.max_tokens]
        return Sample(ids, (-1.0,) * len(ids), 0)


class EveryFork(Explorer):
    """The trunk, then each fork followed by its replay. The last fork is of a fork."""

    needs: ClassVar = frozenset({"forks"})

    async def __call__(self, exploration):
        episodes = [trunk := await exploration.episode(0)]
        for number, turn in enumerate([*range(min(len(trunk.turns), 6)), None]):
            source = episodes[1] if turn is None else trunk
            fork = await exploration.fork(source, len(source.turns) - 1 if turn is None else turn, f"f{number}")
            episodes += [fork, await exploration.retell(f"r{number}", lines_of(fork.turns))]
        return episodes


class WithoutSnapshots(EveryFork):
    needs: ClassVar = frozenset()


def course(episode):
    turns = [(t.role, t.prompt_ids, t.sampled_ids, t.observation, t.signals, t.state_key) for t in episode.turns]
    return episode.opening, turns, episode.stop, episode.verdict


def assert_forks_equal_replays(tokenizer, environment, assets, tasks, agent=None, training=None, explorers=None):
    from upturn.envs.attempt import taught_calls
    from upturn.threads import run_to_end

    calls = {task.id: run_to_end(taught_calls(environment.world(assets), task, 60))[1] for task in tasks}
    limits = {"max_turns": 5, "max_tokens": 60_000, "max_reply_tokens": 2000, "max_error_share": 0.0}
    runner = replace(runner_for(tokenizer, Wobbly(calls), environment=environment, **limits), assets=assets)
    for explorer in explorers or (EveryFork(), WithoutSnapshots()):
        own = replace(runner, explorer=explorer, agent=agent or runner.agent)
        tries = (own.collect(tasks, step=step, size=1, temperature=1.0, training=training) for step in range(9))
        for group in next(groups for groups in tries if len(groups[0].episodes[0].turns) > 1):
            trunk, *rest = group.episodes
            assert trunk.verdict
            for turn, (fork, replay) in enumerate(zip(rest[::2], rest[1::2], strict=True)):
                assert course(fork) == course(replay) and fork.root == trunk.id
                assert fork is rest[-2] or (
                    fork.turns[:turn] == trunk.turns[:turn] and fork.turns[turn] not in trunk.turns
                )
