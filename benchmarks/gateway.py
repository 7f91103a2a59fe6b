"""Times rollouts through the gateway beside the built-in loop's, on the same tasks and seeds, in one run.

The program is a tool loop on the official OpenAI client, which makes a new client for each episode and calls the
environment's own tools. The policy is the project's cold start; where there is none, this trains it. Run it on a quiet
machine.
"""

import argparse
import asyncio
import json
import os
import sys
import time
from contextlib import closing, redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))

from openai import BadRequestError, OpenAI  # noqa: E402

from upturn.engines.local import LocalSampler  # noqa: E402
from upturn.envs.attempt import Attempt  # noqa: E402
from upturn.envs.program import ProgramEnvironment  # noqa: E402
from upturn.envs.program.instance import ProgramInstance  # noqa: E402
from upturn.envs.program.launching import call_function  # noqa: E402
from upturn.hashing import seed_of  # noqa: E402
from upturn.loop import Loop  # noqa: E402
from upturn.project import layout  # noqa: E402
from upturn.project.params import load_settings  # noqa: E402
from upturn.project.scaffold import preset_settings  # noqa: E402
from upturn.recipes import environment_of  # noqa: E402
from upturn.rollout.agents.program import Program  # noqa: E402
from upturn.rollout.explorers import Explorer  # noqa: E402
from upturn.rollout.speakers import Relay  # noqa: E402
from upturn.store.tables import read_tasks  # noqa: E402
from upturn.tasks import spread  # noqa: E402
from upturn.tools import ToolCall, speech  # noqa: E402
from upturn.training.checkpoints import save_checkpoint  # noqa: E402
from upturn.training.cold_start import cold_start  # noqa: E402


def tool_loop(attempt, wait, reminder, question, base_url):
    messages, tools = [*attempt.opening], [tool.schema for tool in attempt.instance.tools]
    with OpenAI(base_url=base_url, api_key="any") as client:
        while not attempt.done:
            try:
                (choice,) = client.chat.completions.create(model="any", messages=messages, tools=tools).choices
            except BadRequestError:  # Out of turns or of tokens.
                break
            if choice.finish_reason == "length":
                break
            messages.append(choice.message)
            for call in choice.message.tool_calls or ():
                if not attempt.done:
                    seen = wait(attempt.call(ToolCall(call.function.name, json.loads(call.function.arguments))))
                    messages.append({"role": "tool", "tool_call_id": call.id, "content": seen.text})
            if not choice.message.tool_calls:
                seen = wait(attempt.call(speech(choice.message.content)))
                messages.append({"role": "user", "content": seen.text.replace("reply with a tool call", reminder)})
    return wait(attempt.succeeded())


def as_program(runner):
    world = runner.environment.world(runner.assets)

    async def launch(task, told, at, folder):
        loop = asyncio.get_running_loop()
        async with Attempt(world, task) as attempt:
            reminder = runner.renderer.using(attempt.instance.tools).actions.reminder
            program = partial(tool_loop, attempt, lambda work: asyncio.run_coroutine_threadsafe(work, loop).result())
            return await call_function(partial(program, reminder), told, at, folder)

    class Outside(ProgramEnvironment):
        def start(self, task, assets):
            return ProgramInstance(task, self, partial(launch, task))

    outside = Outside(reward="output")
    sampler = LocalSampler(runner.sampler.policy, outside.batch_patience)
    return replace(runner, environment=outside, agent=Program(), sampler=sampler)


class ByTurn(Relay):
    async def __call__(self, play, request):
        return await self.inner(play, replace(request, seed=seed_of(play.seed, len(play.turns))))


class SameSeeds(Explorer):
    """The gateway takes its seeds from a call's content. With the loop's, both play the same episodes."""

    async def __call__(self, exploration):
        return await exploration.play(range(exploration.size), speaker=ByTurn(exploration.speaker))


def compare(loop, repeats):
    own = replace(loop.runner, explorer=SameSeeds())
    runners, runs, equal = {"loop": own, "gateway": as_program(own)}, {"loop": [], "gateway": []}, []
    for step in range(repeats + 1):  # The first warms both up.
        tasks, said = spread(loop.tasks, 8, "gateway", step), []
        for name in sorted(runners, reverse=step % 2):
            started = time.perf_counter()
            groups = runners[name].collect(tasks, step=step, size=8, temperature=loop.settings.rl.temperature)
            seconds, episodes = time.perf_counter() - started, [e for group in groups for e in group.episodes]
            runs[name].append({"seconds": seconds, "tokens": sum(episode.sampled_tokens for episode in episodes)})
            said.append([[turn.sampled_ids for turn in episode.turns] for episode in episodes])
            print(name, runs[name][-1], file=sys.stderr)
        equal += [a == b for a, b in zip(*said, strict=True)] if step else []
    ratios = [b["seconds"] / a["seconds"] for a, b in zip(runs["loop"][1:], runs["gateway"][1:], strict=True)]
    figures = {"ratio": median(ratios), "ratios": ratios, "equal_episodes": sum(equal) / len(equal)}
    return figures | {name: own[1:] for name, own in runs.items()}


def measure(options, scratch):
    os.chdir(options.project)
    settings = load_settings()
    if layout.SFT.exists() and options.env in (None, settings.env["name"]):
        tasks, assets, start = read_tasks(layout.tasks_file("train")), layout.ASSETS, layout.SFT
    else:
        if options.env not in (None, settings.env["name"]):
            settings = preset_settings("cpu", {"env.name": options.env, "model.name": settings.model.name})
        (assets := scratch / "assets").mkdir()
        tasks = environment_of(settings).tasks(assets).split("train")
        save_checkpoint(start := scratch / "sft", cold_start(settings, tasks, assets, scratch / "work").policy)
    if environment_of(settings).has_own_loop:
        sys.exit("A program has no built-in loop to be compared with; name another environment with --env.")
    loop = Loop(settings, tasks, assets, start)
    with closing(loop.runner.environment):
        return compare(loop, options.repeats)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", type=Path, default=ROOT)
    parser.add_argument("--env", help="default: the project's")
    parser.add_argument("--repeats", type=int, default=5, help="of 64 episodes each way")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        result = measure(options, Path(scratch))
    spread_of = f"{min(result['ratios']):.2f} to {max(result['ratios']):.2f}"
    text = f"The gateway takes {result['ratio']:.2f} times as long ({spread_of})."
    print(json.dumps(result, indent=2) if options.json else text)


if __name__ == "__main__":
    main()
