"""The scripted teacher. It looks up only what it has seen named, and answers only once it has seen the evidence."""

from collections.abc import Generator, Sequence
from random import Random

from upturn.envs import Teacher
from upturn.envs.search.instance import MORE
from upturn.envs.search.matching import CLOSED_ANSWERS, contains, gold_answers, normalise
from upturn.envs.search.trail import Step, trail_of
from upturn.records import Task
from upturn.tools import Observation, ToolCall

MAX_READS = 4
GRAPH_SHARE = 0.5  # Of the tasks of several hops. Showing both ways leaves the choice to RL.


def teach(task: Task, tools: Sequence[str], rng: Random) -> Teacher:
    steps, golds = trail_of(task), gold_answers(task.reference)
    asked = task.input.get("rewrite") or task.question
    seen = [" ".join([*task.input.get("history", ()), task.question])]
    is_synthesised = task.origin == "synthesis"
    if "graph" in tools and len(steps) > 1 and rng.random() < GRAPH_SHARE:
        seen.append((yield ToolCall("graph", {"query": steps[0].query if is_synthesised else asked})).text)
    has_searched_the_question = False
    while (left := [step for step in steps if not any(map(step.is_shown, seen[1:]))]) or len(seen) == 1:
        # A walk's steps are in order. Those of a data set are not, and the question may name none of them.
        named = left[:1] if is_synthesised else [s for s in left if any(contains(t, [s.query]) for t in seen)]
        if named:
            if not (yield from look_up(named[0], tools, seen)):
                return
        elif has_searched_the_question:
            break
        else:
            has_searched_the_question = True
            seen.append((yield ToolCall("search", {"query": asked})).text)
    shown = [gold for gold in golds if any(contains(text, [gold]) for text in seen[1:])]
    if shown and normalise(shown[0]) not in CLOSED_ANSWERS:
        yield ToolCall("answer", {"text": shown[0]})
    elif steps and not left:
        yield ToolCall("answer", {"text": golds[0]})


def look_up(step: Step, tools: Sequence[str], seen: list[str]) -> Generator[ToolCall, Observation, bool]:
    """Search, and if that fails, open the page by a title that has been seen. Returns whether the step was shown."""
    seen.append((yield ToolCall("search", {"query": step.query})).text)
    is_named = any(contains(text, [step.page]) for text in seen)
    for reads in range(MAX_READS if "read" in tools and is_named else 0):
        if step.is_shown(seen[-1]) or (reads and not seen[-1].endswith(MORE)):
            break
        seen.append((yield ToolCall("read", {"title": step.page})).text)
    return step.is_shown(seen[-1])
