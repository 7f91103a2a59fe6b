"""CPU time and peak memory of making math tasks, for n problems and for 10 n.

    python -m benchmarks.scaling_math --problems 1500

Memory is what Python allocates, in a second run. `ratio` is the greatest growth; 10 is linear.
"""

import argparse
import json

from benchmarks.growth import growth


def table(folder, count):
    rows = (
        {"question": f"Ann has {n} pens and buys 7. How many?", "answer": f"{n}+7 = <<{n}+7={n + 7}>>\n#### {n + 7}"}
        for n in range(count)
    )
    (path := folder / f"{count}.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return {"name": "math", "source": str(path)}


CASES = {"words": lambda folder, count: {"name": "math", "problems": count}, "table": table}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=1500, help="n")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    figures = growth(CASES, given.problems, warm_up=200)
    print(json.dumps(figures, indent=None if given.json else 2))


if __name__ == "__main__":
    main()
