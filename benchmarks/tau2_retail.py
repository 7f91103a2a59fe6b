"""Replay the reference actions of tau2-bench's retail tasks, then change one argument of one write at a time.

python -m benchmarks.tau2_retail path/to/retail --json
"""

import argparse
import asyncio
import json
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.envs.contract import passes_by_doing_nothing
from upturn.envs.service.goals import Goal
from upturn.envs.service.instance import WrittenAnswer
from upturn.tools import ToolCall, speech

WRITES = ("cancel_", "modify_", "return_", "exchange_")


def other_values(name, value, call, records):
    """Values that the tool may well accept, so that it is the verdict that must tell them apart."""
    order = records["orders"].get(call.arguments.get("order_id"), {})
    user = records["users"][order.get("user_id") or call.arguments["user_id"]]
    if name == "new_item_ids":
        families = [product["variants"] for product in records["products"].values()]
        pools = [
            [k for family in families if item in family for k, v in family.items() if v["available"]] for item in value
        ]
    elif name == "item_ids":
        pools = [[item["item_id"] for item in order["items"]]] * len(value)
    else:
        pool = {
            "order_id": user["orders"],
            "user_id": list(records["users"])[:2],
            "payment_method_id": [*user["payment_methods"], "credit_card_0"],
            "reason": ["no longer needed", "ordered by mistake"],
        }.get(name, [])
        return [other for other in [*pool, f"{value}0"] if other != value]
    swaps = [[*value[:n], item, *value[n + 1 :]] for n, pool in enumerate(pools) for item in pool if item != value[n]]
    return [*swaps, value[1:]]


async def replay(world, task, calls):
    """Whether it passes, and what each call gave. The statements are made first, as a transfer ends the episode."""
    said = [speech(text) for text in task.reference.get("statements", ())]
    async with Attempt(world, task) as attempt:
        await attempt.call(WrittenAnswer("answer", said))
        seen = [await attempt.call(call) for call in calls]
        return await attempt.succeeded(), seen


async def figures(world, tasks, records):
    counts, lists = Counter(tasks=len(tasks)), {"refused": [], "without_effect": [], "missed": [], "idle": []}
    for task in tasks:
        calls, number = Goal.model_validate(task.reference).calls(), task.input["id"]
        passed, seen = await replay(world, task, calls)
        counts.update(replayed=passed, actions=len(calls))
        lists["idle"] += [number] * await passes_by_doing_nothing(world, task)
        for place, call in enumerate(calls):
            before, after = calls[:place], calls[place + 1 :]
            if seen[place].text.startswith("Error"):
                lists["refused"].append(f"{number} {call.name}: {seen[place].text}")
            elif call.name.startswith(WRITES) and (await replay(world, task, before + after))[0]:
                lists["without_effect"].append(f"{number} {call.name}")
            elif call.name.startswith(WRITES):
                counts["writes"] += 1
                for name, value in call.arguments.items():
                    for other in other_values(name, value, call, records):
                        changed = ToolCall(call.name, call.arguments | {name: other})
                        passed, results = await replay(world, task, [*before, changed, *after])
                        counts.update(changes=1, changes_accepted_by_the_tool=not results[place].signals)
                        lists["missed"] += [f"{number} {call.name} {name}={other}"] * passed
    return {"ratio": counts["replayed"] / len(tasks), **counts, **lists}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--json", action="store_true")
    arguments = parser.parse_args()
    environment = build_environment({"name": "service", "source": str(arguments.folder)})
    records = json.loads((arguments.folder / "db.json").read_bytes())
    with TemporaryDirectory() as assets:
        tasks = environment.tasks(Path(assets)).tasks
        found = asyncio.run(figures(environment.world(Path(assets)), tasks, records))
    print(json.dumps(found, indent=None if arguments.json else 2))


if __name__ == "__main__":
    main()
