"""An agent on the plain OpenAI client: echo "Who manages Ada?" | python plain.py"""

import json

from directory import PROMPT, TOOLS
from openai import OpenAI

NAME = {"type": "object", "properties": {"name": {"type": "string"}}}
SCHEMAS = [
    {"type": "function", "function": {"name": tool.__name__, "description": tool.__doc__, "parameters": NAME}}
    for tool in TOOLS
]
BY_NAME = {tool.__name__: tool for tool in TOOLS}


def answer(question, base_url=None, api_key=None):
    messages = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    with OpenAI(base_url=base_url, api_key=api_key) as client:
        while True:
            reply = client.chat.completions.create(model="gpt-4.1", messages=messages, tools=SCHEMAS).choices[0].message
            if not reply.tool_calls:
                return reply.content
            messages.append(reply)
            for call in reply.tool_calls:
                result = BY_NAME[call.function.name](json.loads(call.function.arguments).get("name"))
                messages.append({"role": "tool", "tool_call_id": call.id, "content": result})


if __name__ == "__main__":
    print(answer(input()))
