"""Times an RL step beside TRL's `GRPOTrainer`, in one run, early and late in training.

Early is the cold start and late is the final policy of a project that has been run. Where there is none, this trains
the cold start itself, and times only the early step. Run it on a quiet machine.
"""

import argparse
import json
import os
import sys
import time
from contextlib import redirect_stdout
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
os.environ["TRL_EXPERIMENTAL_SILENCE"] = "1"

import upturn  # noqa: E402, F401  First, to turn the Hugging Face libraries' telemetry off.
from benchmarks.trl_baseline import Choices, time_trl, time_trl_sampling  # noqa: E402
from upturn.envs import build_environment  # noqa: E402
from upturn.loop import Loop  # noqa: E402
from upturn.project import layout  # noqa: E402
from upturn.project.params import load_settings  # noqa: E402
from upturn.store.tables import read_tasks  # noqa: E402
from upturn.training.checkpoints import save_checkpoint  # noqa: E402
from upturn.training.cold_start import cold_start  # noqa: E402

BEST = Choices()
SAMPLING = {
    "generate, adapter not merged": replace(BEST, batch_tokens=None, merge_to_sample=False),
    "generate": replace(BEST, batch_tokens=None),
    **{f"generate_batch, {size} tokens": replace(BEST, batch_tokens=size) for size in (64, 256, 1024)},
}
TRAINING = {
    "TRL's defaults": replace(BEST, micro_batch=8, activation_checkpointing=True),
    **{f"micro-batch {size}": replace(BEST, micro_batch=size) for size in (1, 2, 4, 8)},
    "fp32 weights": replace(BEST, bf16_weights=False),
}


def time_upturn(loop: Loop, steps: int) -> list[dict[str, float]]:
    timings = []
    for _ in range(steps):
        started = time.perf_counter()
        groups = loop.collect()
        sampling = time.perf_counter() - started
        metrics = loop.update(groups, loop.score(groups)).metrics
        timings.append(
            {"sampling": sampling, "seconds": time.perf_counter() - started, "tokens": metrics["tokens/computed"]}
        )
    return timings


def compare(loop: Loop, checkpoint: Path, steps: int) -> dict:
    theirs, ours = time_trl(loop, checkpoint, steps, BEST), time_upturn(loop, steps)
    ratio = fmean(step["seconds"] for step in theirs) / fmean(step["seconds"] for step in ours)
    print(f"{checkpoint}: TRL {theirs}, upturn {ours}", file=sys.stderr)
    return {"ratio": ratio, "trl": theirs, "upturn": ours}


def tune(loop: Loop, checkpoint: Path, names: list[str]) -> dict[str, float]:
    """The seconds that each choice takes for its half of TRL's step. All that train get the same episodes."""
    groups, seconds = loop.collect(), {}
    for name in names:
        if name in SAMPLING:
            seconds[name] = time_trl_sampling(loop, checkpoint, SAMPLING[name])
        else:
            seconds[name] = time_trl(loop, checkpoint, 1, TRAINING[name], groups)[0]["seconds"]
        print(f"{name}: {seconds[name]:.1f} s", file=sys.stderr)
    return seconds


def measure(options: argparse.Namespace, scratch: Path) -> dict:
    os.chdir(options.project)
    settings = load_settings()
    other_env = options.env not in (None, settings.env["name"])
    final = layout.policy_after(len(settings.rounds))
    if final.exists() and not other_env:
        tasks, assets = read_tasks(layout.tasks_file("train")), layout.ASSETS
        checkpoints = {"early": layout.SFT, "late": final}
    else:
        settings = settings.model_copy(update={"env": {"name": options.env}}) if other_env else settings
        assets, checkpoints = scratch / "assets", {"early": scratch / "sft"}
        tasks = build_environment(settings.env).tasks(assets).split("train")
        save_checkpoint(checkpoints["early"], cold_start(settings, tasks, assets, scratch / "work").policy)

    if options.tune is not None:
        loop = Loop(settings, tasks, assets, checkpoints["early"])
        return tune(loop, checkpoints["early"], options.tune or [*SAMPLING, *TRAINING])
    phases = {
        name: compare(Loop(settings, tasks, assets, path), path, options.steps) for name, path in checkpoints.items()
    }
    return {"ratio": min(phase["ratio"] for phase in phases.values()), **phases, "trl_choices": asdict(BEST)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", type=Path, default=ROOT)
    parser.add_argument("--env", help="default: the project's")
    parser.add_argument("--steps", type=int, default=2, help="timed in each phase, by each trainer")
    parser.add_argument(
        "--tune", nargs="*", choices=[*SAMPLING, *TRAINING], help="only time these settings of TRL, or all"
    )
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    with TemporaryDirectory() as scratch, redirect_stdout(sys.stderr):
        result = measure(options, Path(scratch))
    if options.json:
        print(json.dumps(result, indent=2))
        return
    for phase in ("early", "late"):
        if phase in result:
            trl, ours = (fmean(step["seconds"] for step in result[phase][who]) for who in ("trl", "upturn"))
            print(f"{phase}: TRL {trl:.1f} s, upturn {ours:.1f} s, ratio {result[phase]['ratio']:.1f}")


if __name__ == "__main__":
    main()
