"""One episode with a flawed knowledge base: find the flaw, and edit it so that a fixed reader answers rightly."""

from collections.abc import Sequence

from upturn.envs import Teacher
from upturn.envs.search.drafts import Triple, consult
from upturn.envs.search.instance import NOTHING, Searching
from upturn.envs.search.matching import exact_match, f1, normalise
from upturn.envs.search.passages import one_line
from upturn.envs.search.teacher import look_up
from upturn.envs.search.trail import trail_of
from upturn.records import Message, Task, Verdict
from upturn.tools import BadCall, Observation, ToolCall, tool

MAX_CHANGES = 20


class RefineInstance(Searching):
    edited: tuple[Triple, ...] | None = None

    async def opening(self) -> list[Message]:
        met, _ = _consult(self.task, _triples(self.task, "draft"))
        return [
            {"role": "system", "content": "A reader got this wrong from the facts below it. Search, then mend them."},
            {"role": "user", "content": "\n".join([self.task.question, *map(str, met)])},
        ]

    @tool
    async def facts(self, subject: str) -> str:
        """Show the stored facts."""
        wanted = Triple(subject, "", "").key[0]
        return "\n".join(str(fact) for fact in _triples(self.task, "draft") if fact.key[0] == wanted) or NOTHING

    @tool
    async def edit(self, changes: str) -> Observation:
        """Finish with lines of + or -, then subject | relation | value."""
        base = {triple.key: triple for triple in _triples(self.task, "draft")}
        if not 0 < len(lines := [line for line in map(one_line, changes.splitlines()) if line]) <= MAX_CHANGES:
            raise BadCall(f"give 1 to {MAX_CHANGES} lines")
        for line in lines:
            parts = [part.strip() for part in line[1:].split("|")]
            if line[0] not in "+-" or len(parts) != len(Triple._fields) or not all(parts):
                raise BadCall(f"write + or -, then subject | relation | value, and not {line:.60}")
            if line[0] == "+":
                base[Triple(*parts).key] = Triple(*parts)
            elif not base.pop(Triple(*parts).key, None):
                raise BadCall(f"no such fact is stored: {line[1:].strip():.100}")
        self.edited = tuple(base.values())
        return Observation("", done=True)

    async def verdict(self) -> Verdict | None:
        if self.task.reference is None:
            return None
        draft, golds = _triples(self.task, "draft"), [self.task.reference]
        before, after = (
            _consult(self.task, base)[1] for base in (draft, draft if self.edited is None else self.edited)
        )
        right, gain, evidence = exact_match(after, golds), f1(after, golds) - f1(before, golds), self.evidence()
        signals = {
            "answered": float(self.edited is not None),
            "gain": gain,
            "evidence": evidence,
            "partial": 1.0 if right else (max(gain, 0.0) + evidence) / 3,
            "cost": self.cost,
            "thrift": right / max(self.cost, 1.0),
        }
        return Verdict(right, signals, normalise(after) or None)


def refine(task: Task, tools: Sequence[str]) -> Teacher:
    """Check the reader's facts against the passages in turn, and mend the first that differs."""
    draft, seen = _triples(task, "draft"), [task.question]
    for step, sound in zip(trail_of(task), _triples(task, "sound"), strict=True):
        if not (yield from look_up(step, tools, seen)):
            return
        wrong = [f"- {triple}" for triple in draft if triple.key[:2] == sound.key[:2] and triple != sound]
        if changes := wrong + [f"+ {sound}"] * (sound not in draft):
            yield ToolCall("edit", {"changes": "\n".join(changes)})


def _triples(task: Task, key: str) -> tuple[Triple, ...]:
    return tuple(Triple(*parts) for parts in task.input[key])


def _consult(task: Task, base: tuple[Triple, ...]) -> tuple[list[Triple], str]:
    sound = _triples(task, "sound")
    return consult(base, sound[0].subject, [triple.relation for triple in sound])
