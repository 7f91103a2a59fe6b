import ast
from dataclasses import replace
from typing import ClassVar

from upturn.engines.sampler import Sample
from upturn.libraries import closest
from upturn.records import Episode, Group, Task
from upturn.rollout.exploration import Exploration
from upturn.rollout.explorers import Explorer
from upturn.rollout.recordings import calls_in, tools_in
from upturn.rollout.speakers import Dictated
from upturn.tools import ToolCall

CELL = "cell"
CANDIDATES = 200


class Chained(Explorer):
    """Each episode is followed by one of a like task, which starts with the functions that the first defined (SAGE).

    Both get the signal `skill` if both succeed and the second calls such a function. It needs the `notebook` wrapper.
    """

    needs: ClassVar[frozenset[str]] = frozenset({"notebook"})
    signals: ClassVar[frozenset[str]] = frozenset({"skill"})

    async def groups(self, exploration: Exploration) -> list[Group]:
        following, room = _following(exploration), exploration.arena.limits.max_reply_tokens

        async def chain(number: int) -> tuple[Episode, Episode]:
            first = await exploration.episode(number)
            skills, write = _functions(first), exploration.arena.renderer.using(tools_in(first)).write
            while skills and len(ids := write(ToolCall(CELL, {"code": "\n".join(skills.values())}))) > room:
                skills.popitem()  # They come in one reply.
            lines = [Sample(ids, given=True)] if skills else []
            speaker = Dictated(exploration.speaker, lines, goes_on=True)
            second = await exploration.episode(number, task=following, speaker=speaker)
            kept = {name for name, code in _functions(second).items() if skills.get(name) == code}
            paid = bool(kept & _called(second)) and first.outcome == second.outcome == "success"
            return _with_skill(first, paid), _with_skill(second, paid)

        firsts, seconds = zip(*await exploration.gather(map(chain, range(exploration.size))), strict=True)
        return [Group(exploration.task, firsts), Group(following, seconds)]


def _following(exploration: Exploration) -> Task:
    task = exploration.task
    others = [other for other in exploration.context.tasks if other.family != task.family] or [task]
    drawn = exploration.rng.sample(others, min(CANDIDATES, len(others)))
    return drawn[closest(task.question, [other.question for other in drawn], 1)[0]]


def _cells(episode: Episode) -> list[ast.Module]:
    """Those that ran."""
    calls = (call for turn in episode.turns if not turn.failed for call in calls_in(turn, tools_in(episode)))
    cells = []
    for call in (call for call in calls if call.name == CELL and isinstance(call.arguments, dict)):
        try:
            cells.append(ast.parse(str(call.arguments.get("code"))))
        except (SyntaxError, ValueError, RecursionError, MemoryError):
            continue
    return cells


def _functions(episode: Episode) -> dict[str, str]:
    nodes = (node for cell in _cells(episode) for node in cell.body if isinstance(node, ast.FunctionDef))
    return {node.name: ast.unparse(node) for node in nodes}


def _called(episode: Episode) -> set[str]:
    statements = (node for cell in _cells(episode) for node in cell.body if not isinstance(node, ast.FunctionDef))
    calls = (node.func for statement in statements for node in ast.walk(statement) if isinstance(node, ast.Call))
    return {function.id for function in calls if isinstance(function, ast.Name)}


def _with_skill(episode: Episode, paid: bool) -> Episode:
    verdict = episode.verdict
    return replace(episode, verdict=verdict and replace(verdict, signals={**verdict.signals, "skill": float(paid)}))
