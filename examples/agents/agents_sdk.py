"""An agent on the OpenAI Agents SDK: echo "Who manages Ada?" | python agents_sdk.py"""

import asyncio

from agents import Agent, OpenAIResponsesModel, Runner, function_tool, set_tracing_disabled
from directory import PROMPT, TOOLS
from openai import AsyncOpenAI

set_tracing_disabled(True)  # Traces go to OpenAI, whatever the base URL.
FUNCTIONS = [function_tool(tool) for tool in TOOLS]


async def answer(question, base_url=None, api_key=None):
    async with AsyncOpenAI(base_url=base_url, api_key=api_key) as client:
        agent = Agent("directory", instructions=PROMPT, tools=FUNCTIONS, model=OpenAIResponsesModel("gpt-4.1", client))
        return (await Runner.run(agent, question)).final_output


if __name__ == "__main__":
    print(asyncio.run(answer(input())))
