"""The share of `upturn run` that goes on DVC, Prefect, MLflow, checks and starting processes.

    python -m benchmarks.overhead runs/overhead

It runs a new project, and then the scripts of the same stages in this process, with everything imported. The rest of
the first time is overhead. Loading and saving models counts as work.
"""

import argparse
import json
import subprocess
import sys
import time
from contextlib import chdir, redirect_stdout
from importlib import import_module
from pathlib import Path

from upturn.project import layout
from upturn.project.params import load_settings, parse_changes
from upturn.project.scaffold import create_project
from upturn.project.stage import Work, run_plan
from upturn.store.files import read_report


def bare_seconds():
    import_module("upturn.training.sft")
    scripts, seconds = {name: import_module(f"stages.{name}").run for name in layout.STAGES}, {}

    def timed(stage):
        started = time.perf_counter()
        scripts[stage.name](stage)
        seconds[stage.name] = seconds.get(stage.name, 0) + time.perf_counter() - started

    run_plan()
    for name, _, number in (label.partition("@") for label in layout.stage_order(len(load_settings().rounds))):
        if name != "plan":
            (work := Work(name, int(number or 0))).fill(timed)
            work.place()
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=lambda name: Path(name).absolute())
    parser.add_argument("-S", dest="changes", action="append", default=[], metavar="KEY=VALUE")
    given = parser.parse_args()
    for name in ("whole", "bare"):
        create_project(given.folder / name, "cpu", parse_changes(given.changes))
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "upturn", "run"], cwd=given.folder / "whole", stdout=sys.stderr, check=True)
    whole = time.perf_counter() - started
    with chdir(given.folder / "bare"), redirect_stdout(sys.stderr):
        bare = bare_seconds()
    results = [read_report(given.folder / name / layout.METRICS) for name in ("whole", "bare")]
    assert results[0] == results[1], "the two did not do the same work"
    print(json.dumps({"share": 1 - sum(bare.values()) / whole, "seconds": whole, "work": bare}))


if __name__ == "__main__":
    main()
