"""Hidden cases: ask about a symptom, order the test that it calls for, then name the fault.

This is the mechanism of DoctorAgent-RL and DiagGym, on household machines in place of patients.
"""

import json
from collections.abc import Iterator, Mapping
from random import Random
from typing import Any

from upturn.envs.problems import Problem
from upturn.envs.service.desk import Desk, Refused
from upturn.envs.service.goals import Fact, Goal
from upturn.envs.service.overlay import Overlay
from upturn.models import ChatModel, Exchange
from upturn.records import Message
from upturn.tools import Observation, tool

INSTRUCTION = "Find the fault from the manual. Ask the customer about symptoms, and run tests."
SIMULATION = (
    "You simulate a test bench. You are given, as JSON, the record of a broken machine and the test that was ordered. "
    "Reply with only its result, in a few words that agree with the record. Never name the fault."
)
MAX_RESULT_CHARS = 200
MACHINES, FAULTS, TESTS, SYMPTOMS = map(
    str.split,
    (
        "washer dryer oven fridge boiler mower printer heater",
        "fuse cable pump seal belt motor valve filter switch sensor battery fan hose gear spring relay plug coil timer "
        "chip bearing drum pipe brush",
        "voltage pressure speed current flow torque humidity charge",
        "smell leak smoke shake hum spark rattle stall",
    ),
)


class RepairDesk(Desk):
    needs_expert = True

    def __init__(self, case: Mapping[str, Any], simulator: ChatModel | None = None) -> None:
        super().__init__(INSTRUCTION, Overlay(lambda *_: None))
        self.case, self.simulator, self.blocks = case, simulator, simulator is not None

    @tool
    def test(self, name: str) -> str:
        """Run a test."""
        if (name := name.strip().casefold()) not in TESTS:
            raise Refused("no such test")
        if self.simulator is None:
            return str(self.case["readings"][name])
        reply = self.simulator.chat(_order(self.case, name))
        return str(reply["content"]).strip()[:MAX_RESULT_CHARS].encode("utf-8", "replace").decode() or "no result"

    @tool
    def diagnose(self, fault: str) -> Observation:
        """Name the fault."""
        if (fault := fault.strip().casefold()) not in FAULTS:
            raise Refused("no such fault")
        self.state.put("case", 1, {"fault": fault})
        return Observation("Noted.", done=True)

    def preface(self) -> str:
        return "\n".join(self.case["manual"])

    def is_lookup(self, name: str) -> bool:
        return name == "test"


def exchanges(case: Mapping[str, Any]) -> list[Exchange]:
    return [Exchange(_order(case, test), {case["readings"][test]: 1.0}) for test in TESTS]


def _order(case: Mapping[str, Any], test: str) -> list[Message]:
    order = json.dumps({"record": case, "test": test}, sort_keys=True)
    return [{"role": "system", "content": SIMULATION}, {"role": "user", "content": order}]


def problems(count: int, seed: int, *, withheld: float) -> Iterator[Problem]:
    return (_problem(Random(f"diagnosis/{seed}/{number}"), withheld) for number in range(count))


def _problem(rng: Random, withheld: float) -> Problem:
    """Four faults. The symptom rules out two, and says which test tells the others apart."""
    shown = {symptom: rng.random() < 0.5 for symptom in SYMPTOMS}
    readings = {test: rng.choice(["high", "low"]) for test in TESTS}
    symptom, tests, faults = rng.choice(SYMPTOMS), rng.sample(TESTS, 2), rng.sample(FAULTS, 4)
    signs = [(present, tests[present], reading) for present in (True, False) for reading in ("high", "low")]
    manual = [
        f"{fault}: {'' if present else 'no '}{symptom}, {test} {reading}"
        for fault, (present, test, reading) in zip(faults, signs, strict=True)
    ]
    rng.shuffle(manual)
    test = tests[shown[symptom]]
    fault = faults[signs.index((shown[symptom], test, readings[test]))]

    hidden = rng.random() < withheld
    states = {name: f"It {name}s." if present else f"It does not {name}." for name, present in shown.items()}
    facts = [
        Fact(
            topic=name,
            question=f"Does it {name}?",
            cues=(name, f"{name}s", f"{name.removesuffix('e')}ing", f"{name}{name[-1]}ing"),
            answer=state,
            needed=hidden and name == symptom,
        )
        for name, state in states.items()
    ]
    question = f"My {rng.choice(MACHINES)} is broken." + ("" if hidden else f" {states[symptom]}")
    case = {"manual": manual, "readings": readings}
    goal = Goal(actions=[("test", {"name": test}), ("diagnose", {"fault": fault})], facts=facts)
    tags = ("diagnose", "asks") if hidden else ("diagnose",)
    return Problem(question, RepairDesk(case).reached(goal).reference(), case, tags)
