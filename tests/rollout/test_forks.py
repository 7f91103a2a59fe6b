from collections import Counter
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import pytest

from tests.clumsy import clumsily
from tests.doubles import TASK, Notebook, Notes, ScriptedSampler, runner_for
from tests.rollout.forking import EveryFork, WithoutSnapshots, assert_forks_equal_replays
from upturn.engines.decoders import TreeDecoder
from upturn.envs import Environment, build_environment
from upturn.envs.attempt import taught_calls
from upturn.parts import builtin_names
from upturn.recipes import environment_of, recipe_names, recipe_of
from upturn.records import Stop
from upturn.rollout.agents import Agent
from upturn.rollout.explorers import Explorer
from upturn.threads import run_to_end

# OpenEnv and PostgreSQL need their servers, and are with their other tests.
ENVIRONMENTS = {
    "sql": {"name": "sql", "databases": 3, "queries": 12},
    "search": {"name": "search", "pages": 200, "walks": 40},
    "math": {"name": "math", "problems": 40},
    "programs": {"name": "code", "count": 20},
    "repository": {"name": "code", "mode": "repository", "count": 20},
    "optimisation": {"name": "code", "mode": "optimisation", "count": 20},
    "orders": {"name": "service"},
    "tables": {"name": "service", "desk": "tables"},
    "diagnosis": {"name": "service", "desk": "diagnosis"},
    "slippery lake": {"name": "game", "count": 4, "game": {"use": "frozen_lake", "slip": 0.1}},
    "textarena": {"name": "game", "count": 8, "game": "Nim-v0"},
    "zoom": {"name": "zoom", "count": 1},
    "gui": {"name": "gui", "count": 12, "pixels": 128},
    "mcp": {"name": "mcp"},
    "browser": {"name": "browser", "count": 7},
    "draw": {"name": "draw", "problems": 20, "size": 64, "teacher_slips": 1.0},
    "mixture": {"name": "mixture", "mix": {"a": {"name": "game", "count": 4}}},
    "notebook": {"name": "sql", "databases": 3, "queries": 12, "wrappers": ["notebook"]},
    "wrapped": {"name": "sql", "databases": 3, "queries": 12, "wrappers": ["unreliable", "retry"]},
    "job": {"name": "examples.shelves:Shelves"},
    "trl": {"name": "examples.trl.lockers:Lockers", "script": "examples.trl.attendant:attend"},
}
AGENTS = ["sliding_window", "memsearcher", "agent_omit", "mem_alpha", "mr_search", "reveal", "wideseek", "spiral"]
AGENTS += ["trained_user", "mars_sql", "magrpo", "hiper", "simpletir", "guided_gui", "checker_reward", "grpo"]


def several_turns(environment, assets, tasks):
    world = environment.world(assets)
    return [next(task for task in tasks if len(run_to_end(taught_calls(world, task, 60))[1]) > 1)]


def test_these_are_all_environments_and_all_agents(bench):
    """But for a program, which cannot be forked."""
    assert {own["name"] for own in ENVIRONMENTS.values()} | {"openenv", "program"} >= set(builtin_names(Environment))
    agents = {type(recipe_of(bench.settings(name)).agent).__module__.rpartition(".")[2] for name in AGENTS}
    assert agents | {"program"} == set(builtin_names(Agent)) and set(AGENTS) <= set(recipe_names())


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_a_fork_equals_a_replay_in_every_environment(name, tokenizer, seeing, tmp_path):
    with closing(build_environment(ENVIRONMENTS[name])) as environment:
        tokenizer = seeing if environment.shows_images else tokenizer
        tasks = several_turns(environment, tmp_path, environment.tasks(tmp_path).tasks)
        assert_forks_equal_replays(tokenizer, environment, tmp_path, tasks)


@pytest.mark.parametrize("name", AGENTS)
def test_a_fork_equals_a_replay_with_every_agent(name, tokenizer, seeing, bench):
    (tasks, assets), settings = bench.tasks(bench.settings(name)), bench.settings(name)
    with closing(environment_of(settings)) as environment:
        tokenizer = seeing if environment.shows_images else tokenizer
        chosen, agent = several_turns(environment, assets, tasks), recipe_of(settings).agent
        assert_forks_equal_replays(tokenizer, environment, assets, chosen, agent, training=object())


COUNTS = Counter()


class Counted(Notebook):
    def __init__(self, task, drifts=False):
        super().__init__(task, 0)
        self.drifts = drifts
        COUNTS["open"] += 1

    async def call(self, call):
        COUNTS["calls"] += 1
        seen = await super().call(call)
        return replace(seen, text=f"{seen.text}{COUNTS['calls'] if self.drifts else ''}")

    async def snapshot(self):
        (other := Counted(self.task)).notes = [*self.notes]
        return other

    async def close(self):
        COUNTS["open"] -= 1


class Counting(Notes):
    drifts: bool = False

    def start(self, task, assets):
        return Counted(task, self.drifts)


class LastTurn(EveryFork):
    async def __call__(self, exploration):
        trunk = await exploration.episode(0)
        return [trunk, await exploration.fork(trunk, 2, 1, nudge="Mind!")]


class LastTurnReplayed(LastTurn, WithoutSnapshots):
    needs = WithoutSnapshots.needs


def played(tokenizer, explorer, **options):
    COUNTS.clear()
    sampler = ScriptedSampler(tokenizer, lambda _, turn: "<write>x</write>")
    runner = replace(runner_for(tokenizer, sampler, environment=Counting(**options), max_turns=3), explorer=explorer)
    return runner.collect([TASK], step=1, size=2, temperature=1.0)[0].episodes, sampler


@pytest.mark.parametrize(("explorer", "calls"), [(LastTurn(), 4), (LastTurnReplayed(), 6)])
def test_shared_turns_are_not_sampled_again_and_every_snapshot_is_closed(tokenizer, explorer, calls):
    (_, fork), sampler = played(tokenizer, explorer)
    assert (len(sampler.requests), COUNTS["calls"], COUNTS["open"]) == (4, calls, 0)
    assert fork.hint == "Mind!" and "x x\nMind!" in tokenizer.decode(fork.turns[2].prompt_ids)


def test_a_replay_that_differs_leaves_the_fork_unscored(tokenizer):
    (_, fork), _ = played(tokenizer, LastTurnReplayed(), drifts=True)
    assert fork.stop is Stop.INFRASTRUCTURE_ERROR and "a replay of write" in fork.error


def test_shared_turns_stay_as_they_were_under_other_advice(bench):
    loop = clumsily(bench.loop(bench.settings("tree_grpo", **{"rl.library.use": "evolved", "rl.group_size": 8})))
    forks = [episode for group in loop.collect() for episode in group.episodes if episode.root]
    for before, turn in (pair for fork in forks for pair in pairwise(fork.turns)):
        said = loop.runner.renderer.decode(before.sampled_ids)
        assert f"<|im_start|>assistant\n{said}" in loop.runner.renderer.decode(turn.prompt_ids)
    assert any(fork.turns[0].id.startswith(f"{fork.root}/") for fork in forks)


class Later(Explorer):
    needs = EveryFork.needs

    async def __call__(self, exploration):
        (trunk,) = await exploration.play([0])
        return [trunk, *await exploration.gather([exploration.fork(trunk, 0, 1)])]


def test_a_fork_finds_its_prefix_in_the_samplers_cache(bench, monkeypatch):
    made, begin = [], TreeDecoder.__init__
    monkeypatch.setattr(TreeDecoder, "__init__", lambda own, *given: made.append(own) or begin(own, *given))
    loop = bench.loop(bench.settings("grpo", **{"episode.max_reply_tokens": 3, "rl.tasks_per_step": 1}))
    loop.runner = replace(loop.runner, explorer=Later())
    (group,) = loop.collect()
    (decoder,) = made
    assert len(decoder._tokens) <= len(group.episodes[0].turns[0].prompt_ids) + 2 * 3
