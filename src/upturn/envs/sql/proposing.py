"""An episode in TRUST-SQL's four phases: explore the schema, propose a part of it, try a query, and confirm one."""

from dataclasses import replace

from upturn.envs.sql.instance import SqlInstance
from upturn.envs.sql.names import names_in_proposal, names_in_query
from upturn.records import Verdict
from upturn.tools import Observation, ToolCall, tool

PHASES = {"schema": "explored", "search": "explored", "propose": "proposed", "query": "tried", "submit": "confirmed"}
MAX_PROPOSAL_CHARS = 10_000


class ProposingInstance(SqlInstance):
    """The phases may come in any order and may repeat. The last proposal counts."""

    signals = frozenset({"proposal", "phases"})

    proposal = ""
    phases: frozenset[str] = frozenset()
    erred = False

    @tool
    async def propose(self, columns: str) -> str:
        """Name those you need: table(a, b)."""
        self.proposal = columns[:MAX_PROPOSAL_CHARS]
        return "Noted."

    async def call(self, call: ToolCall) -> Observation:
        seen, phase = await super().call(call), PHASES[call.name]
        self.phases, self.erred = self.phases | {phase}, self.erred or "tool_error" in seen.signals
        return replace(seen, signals={**seen.signals, phase: 1.0})

    async def verdict(self) -> Verdict | None:
        if (verdict := await super().verdict()) is None:
            return None
        lookup = self.database.lookup
        signals = {
            "proposal": float(names_in_proposal(lookup, self.proposal) == names_in_query(lookup, self.task.reference)),
            "phases": float(self.phases == set(PHASES.values()) and not self.erred),
        }
        return replace(verdict, signals={**verdict.signals, **signals})
