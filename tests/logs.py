"""Messages of logs, in OpenAI's spelling."""

import json

WEATHER = {
    "name": "weather",
    "description": "Look outside.",
    "parameters": {"type": "object", "properties": {"city": {"type": "string"}, "day": {"type": "integer"}}},
}
OSLO, LIMA = {"city": "Oslo", "day": 1}, {"city": "Lima", "day": 2}


def user(text):
    return {"role": "user", "content": text}


def reply(text, **more):
    return {"role": "assistant", "content": text, **more}


def calling(*arguments, name="weather", text=None):
    functions = enumerate({"name": name, "arguments": json.dumps(each)} for each in arguments)
    return reply(text, tool_calls=[{"id": f"c{n}", "type": "function", "function": f} for n, f in functions])


def result(text, number=0):
    return {"role": "tool", "tool_call_id": f"c{number}", "content": text}


CHAT = [{"role": "system", "content": "Help."}, user("Rain?"), calling(OSLO), result("wet"), reply("Yes.")]


def write_log(path, *rows):
    """A row that is a list is the messages alone."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(json.dumps({"messages": row} if isinstance(row, list) else row) for row in rows))
    return str(path)
