from dataclasses import replace

from tests.doubles import ScriptedSampler, runner_for
from upturn.envs import build_environment
from upturn.records import Task
from upturn.rollout.agents.program import Program

PROGRAMS = "tests.envs.program.programs"


def task_of(question, reference="yes", **given):
    return Task("program", "train", question, given, reference, family=question)


def runner_of(tokenizer, sampler, env, agent=None, **limits):
    environment = build_environment({"name": "program", "source": "unread.jsonl"} | env)
    return replace(runner_for(tokenizer, sampler, environment=environment, **limits), agent=Program.read(agent or {}))


def played(tokenizer, question, replies="yes", env=None, agent=None, training=None, **limits):
    """By default, of the program that does what the question says."""
    sampler = ScriptedSampler(tokenizer, replies if callable(replies) else lambda request, turn: replies)
    env = ({} if "command" in (env or {}) else {"function": f"{PROGRAMS}:does"}) | (env or {})
    runner = runner_of(tokenizer, sampler, env, agent, **limits)
    return runner.collect([task_of(question)], step=1, size=1, temperature=1.0, training=training)[0].episodes[0]
