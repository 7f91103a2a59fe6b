"""Times an RL step beside TRL's `GRPOTrainer`, in one run, early and late in training.

Early is the cold start and late is the final policy of a project that has been run. Where there is none, this trains
the cold start itself, and times only the early step. Both trainers get the same tasks, and a learning rate too small to
change the policy. Each first takes a step that is not counted. Run it on a quiet machine.
"""

import argparse
import json
import os
import sys
from contextlib import ExitStack, closing, redirect_stdout
from dataclasses import asdict
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from unittest.mock import patch

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"

import upturn  # noqa: E402, F401  First, to turn the Hugging Face libraries' telemetry off.
from benchmarks.ablations import without_sharing, without_skipping  # noqa: E402
from benchmarks.rates import synchronised_clock  # noqa: E402
from benchmarks.trl_baseline import Choices, play, time_trl, time_trl_sampling  # noqa: E402
from upturn.envs import build_environment  # noqa: E402
from upturn.loop import Loop  # noqa: E402
from upturn.project import layout  # noqa: E402
from upturn.project.params import changed_text, load_settings, parse_changes, parse_settings  # noqa: E402
from upturn.project.scaffold import params_text  # noqa: E402
from upturn.store.tables import read_tasks  # noqa: E402
from upturn.training.checkpoints import save_checkpoint  # noqa: E402
from upturn.training.cold_start import cold_start  # noqa: E402

SAMPLING = {
    "generate, adapter not merged": Choices(merge_to_sample=False),
    "generate": Choices(),
    **{f"generate_batch, {size} tokens": Choices(batch_tokens=size) for size in (32, 64, 128, 256, 1024)},
}
TRAINING = {
    "TRL's defaults": Choices(micro_batch=8, activation_checkpointing=True),
    **{f"micro-batch {size}": Choices(micro_batch=size) for size in (1, 2, 4, 8, 16, 48)},
    "fp32 weights": Choices(bf16_weights=False),
}
ABLATIONS = {"upturn": (), "no_skipping": (without_skipping,), "neither": (without_skipping, without_sharing)}


def time_upturn(loop, steps, ablations):
    timings = []
    with ExitStack() as stack:
        for ablation in (*ablations, lambda: patch.object(type(loop.recipe.curriculum), "observe")):
            stack.enter_context(ablation())
        for number in range(steps):
            started = synchronised_clock()
            groups = play(loop, number)
            sampled = synchronised_clock()
            step = loop.update(groups, loop.score(groups))
            timing = {"sampling": sampled - started, "seconds": synchronised_clock() - started}
            counts = {f"{kind}_tokens": step.metrics[f"tokens/{kind}"] for kind in ("sampled", "computed")}
            timings.append(timing | counts)
    return timings


def summary(timings):
    seconds = [step["seconds"] for step in timings[1:]]
    medians = {key: median(step[key] for step in timings[1:]) for key in timings[0]}
    return medians | {"least": min(seconds), "most": max(seconds), "steps": timings[1:]}


def compare(loop, checkpoint, steps, choices):
    found = {"trl": summary(time_trl(loop, checkpoint, steps + 1, choices))}
    found |= {name: summary(time_upturn(loop, steps + 1, own)) for name, own in ABLATIONS.items()}
    trl, ours, no_skipping, neither = (own["seconds"] for own in found.values())
    ratios = [a["seconds"] / b["seconds"] for a, b in zip(found["trl"]["steps"], found["upturn"]["steps"], strict=True)]
    factors = {"sharing": neither / no_skipping, "skipping": no_skipping / ours, "rest": trl / neither}
    own = {"ratio": trl / ours, "least": min(ratios), "most": max(ratios), "factors": factors}
    return own | found


def tune(loop, checkpoint, names):
    """The seconds that each choice takes for its half of TRL's step. All that train get the same episodes."""
    groups, seconds = play(loop, 1), {}
    if TRAINING.keys() & names:  # Not counted: the process first takes its memory.
        time_trl(loop, checkpoint, 1, Choices(), groups)
    for name in names:
        if name in SAMPLING:
            seconds[name] = time_trl_sampling(loop, checkpoint, SAMPLING[name])
        else:
            seconds[name] = time_trl(loop, checkpoint, 1, TRAINING[name], groups)[0]["seconds"]
        print(f"{name}: {seconds[name]:.1f} s", file=sys.stderr)
    return seconds


def measure(options, scratch):
    os.chdir(options.project)
    changes, own = parse_changes(options.changes), load_settings()
    text = layout.PARAMS.read_text() if options.env in (None, own.env["name"]) else None
    settings = parse_settings(changed_text(text or params_text("cpu", {"env.name": options.env}), changes))
    settings = settings.model_copy(update={"rl": settings.rl.model_copy(update={"learning_rate": 1e-12})})
    if text and (final := layout.policy_after(len(settings.rounds))).exists():
        tasks, assets = read_tasks(layout.tasks_file("train")), layout.ASSETS
        checkpoints = {"early": layout.SFT, "late": final}
    else:
        assets, checkpoints = scratch / "assets", {"early": scratch / "sft"}
        tasks = build_environment(settings.env).tasks(assets).split("train")
        save_checkpoint(checkpoints["early"], cold_start(settings, tasks, assets, scratch / "work").policy)

    if options.tune is not None:
        loop = Loop(settings, tasks, assets, checkpoints["early"])
        return tune(loop, checkpoints["early"], options.tune or [*SAMPLING, *TRAINING])
    phases, choices = {}, Choices(micro_batch=options.micro_batch, batch_tokens=options.batch_tokens or None)
    for name in (name for name in checkpoints if options.only in (None, name)):
        with closing(Loop(settings, tasks, assets, checkpoints[name])) as loop:
            phases[name] = compare(loop, checkpoints[name], options.steps, choices)
        print(described(name, phases[name]), file=sys.stderr, flush=True)
    return {"ratio": min(phase["ratio"] for phase in phases.values()), **phases, "trl_choices": asdict(choices)}


def described(name, phase):
    line = (
        "  {name}: {seconds:.2f} s ({least:.2f} to {most:.2f}), {sampling:.2f} of them for {sampled_tokens:.0f} tokens"
    )
    return "\n".join(
        [
            "{name}: {ratio:.1f} times as fast as TRL ({least:.1f} to {most:.1f})".format(name=name, **phase),
            *(line.format(name=who, **phase[who]) for who in ("trl", *ABLATIONS)),
            "  factors: " + ", ".join(f"{key} {value:.2f}" for key, value in phase["factors"].items()),
        ]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", type=Path, default=ROOT)
    parser.add_argument("--env", help="default: the project's")
    parser.add_argument("--steps", type=int, default=5, help="timed in each phase, by each trainer")
    parser.add_argument("--only", choices=["early", "late"])
    parser.add_argument("--micro-batch", type=int, default=Choices.micro_batch, help="TRL's")
    parser.add_argument("--batch-tokens", type=int, default=32, help="of TRL's generate_batch; 0 takes generate")
    parser.add_argument("--tune", nargs="*", choices=[*SAMPLING, *TRAINING], help="time these settings of TRL, or all")
    parser.add_argument("-S", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        result = measure(options, Path(scratch))
    if options.json:
        print(json.dumps(result, indent=2))


if __name__ == "__main__":
    main()
