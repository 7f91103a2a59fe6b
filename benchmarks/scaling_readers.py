"""Time and memory to read n rows and ten times as many, in each format. Each reading has a process of its own.

    python -m benchmarks.scaling_readers --rows 10000 --json

Time is CPU time. Memory is the growth of the process's peak, so it includes what Arrow allocates.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from upturn.store.conversations import read_conversations
from upturn.store.sources import read_source

WRITERS = {
    "rows.jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.jsonl.gz": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "rows.json": lambda frame, path: frame.to_json(path, orient="records"),
    "rows.csv": lambda frame, path: frame.to_csv(path, index=False),
    "rows.parquet": lambda frame, path: frame.to_parquet(path),
    "rows.xlsx": lambda frame, path: frame.to_excel(path, index=False),
    "logs.jsonl": lambda frame, path: frame.apply(as_log, axis=1).to_json(path, orient="records", lines=True),
}


def as_log(row):
    return {"messages": [{"role": "user", "content": row.question}, {"role": "assistant", "content": row.answer}]}


def write(path, count):
    import pandas as pd

    rng, words = Random(0), [f"word{number}" for number in range(1000)]
    rows = [{"question": " ".join(rng.choices(words, k=25)), "answer": str(number)} for number in range(count)]
    path.parent.mkdir(exist_ok=True)
    WRITERS[path.name](pd.DataFrame(rows), path)
    return path


def read(path):
    if path.endswith("logs.jsonl"):
        return len(read_conversations(path))
    return sum(map(len, read_source(path, {"question": (), "answer": ()}).values()))


def peak_megabytes():
    """Not `ru_maxrss`, which a child takes over from its parent."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def cost(tiny, path):
    read(tiny)  # So that imports are not counted.
    peak, started = peak_megabytes(), time.process_time()
    rows = read(path)
    return {"rows": rows, "seconds": time.process_time() - started, "megabytes": peak_megabytes() - peak}


def compare(folder, name, rows):
    tiny, *paths = (write(folder / str(count) / name, count) for count in (2, rows, 10 * rows))
    command = [sys.executable, "-m", __spec__.name, "--read", tiny]
    small, large = (json.loads(subprocess.check_output([*command, path])) for path in paths)
    ratios = {f"{key}_ratio": large[key] / small[key] for key in ("seconds", "megabytes")}
    figures = large | ratios | {"file_megabytes": paths[1].stat().st_size / 2**20}
    return {key: round(value, 2) for key, value in figures.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--file", action="append", choices=WRITERS)
    parser.add_argument("--read", nargs=2, help=argparse.SUPPRESS)
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    if options.read:
        print(json.dumps(cost(*options.read)))
        return
    with TemporaryDirectory() as folder:
        results = {name: compare(Path(folder), name, options.rows) for name in options.file or WRITERS}
    worst = max(own[key] for own in results.values() for key in ("seconds_ratio", "megabytes_ratio"))
    print(json.dumps({"ratio": worst, **results}, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
