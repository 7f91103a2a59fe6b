"""The program that stands in until the user names one: an agent with a calculator, on word problems."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import httpx

from upturn.envs.math.arithmetic import NotArithmetic, calculate
from upturn.envs.math.words import word_problems
from upturn.envs.problems import Problem
from upturn.envs.program.tasks import REPLIES

PROMPT = "Work the problem out, then say only the number."
CALCULATOR = {"name": "calc", "parameters": {"type": "object", "properties": {"expression": {"type": "string"}}}}


def problems(seed: int) -> Iterator[Problem]:
    for problem, _ in word_problems(["step", "change", "share"], seed):
        replies = [{"name": "calc", "arguments": {"expression": problem.family}}, problem.reference]
        yield replace(problem, input={REPLIES: replies})


def solve(question: str, base_url: str) -> str:
    messages: list[Any] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    body = {"model": "any", "messages": messages, "tools": [{"type": "function", "function": CALCULATOR}]}
    # The gateway is plain HTTP on loopback, so no certificates need be loaded for each episode.
    with httpx.Client(base_url=base_url, timeout=None, verify=False, trust_env=False) as client:
        while True:
            reply = client.post("/chat/completions", json=body).raise_for_status().json()["choices"][0]["message"]
            if not reply.get("tool_calls"):
                return str(reply["content"])
            results = ({"tool_call_id": call["id"], "content": _result(call)} for call in reply["tool_calls"])
            messages += [reply, *({"role": "tool", **result} for result in results)]


def _result(call: dict[str, Any]) -> str:
    try:
        return str(calculate(str(json.loads(call["function"]["arguments"]).get("expression"))))
    except NotArithmetic as error:
        return f"Error: {error}"
