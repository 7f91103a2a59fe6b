"""Programs that know nothing of upturn."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx

LOOK = {"type": "function", "function": {"name": "look", "parameters": {"properties": {"at": {"type": "string"}}}}}
SEEN = []


def post(base_url, route, timeout=None, headers=None, **body):
    return httpx.post(f"{base_url}/{route}", json=body, timeout=timeout, headers=headers, verify=False)


def chat(base_url, *messages, model="m", **options):
    listed = [{"role": "user", "content": own} if isinstance(own, str) else own for own in messages]
    answer = post(base_url, "chat/completions", model=model, messages=listed, **options)
    return answer.raise_for_status().json()["choices"][0]["message"]


def echo(question, base_url):
    first = chat(base_url, question)
    return chat(base_url, question, first, f"Again: {question}")["content"]


def meddler(question, base_url):
    """It extends, reformats, truncates and summarises its history, tries again, and asks two helpers at once."""
    system = {"role": "system", "content": "Take notes."}
    history = [system, question]
    history += [chat(base_url, *history), "1"]
    history += [chat(base_url, *history), "2"]
    history += [chat(base_url, *history), "3"]
    history[2] = {"role": "assistant", "content": f"**{history[2]['content']}**"}
    history += [chat(base_url, *history), "4"]
    chat(base_url, system, *history[-2:])
    chat(base_url, system, *history[-2:])
    summary = chat(base_url, {"role": "system", "content": "Summarise."}, json.dumps(history))["content"]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda text: chat(base_url, text, model="small"), ["left", "right"]))
    return len(chat(base_url, system, f"Notes: {summary}")["content"].encode()) % 3


def does(question, base_url, api_key, task, folder):
    """What the question says."""
    names = {"url": base_url, "key": api_key, "task": task, "folder": folder, "time": time, "suppress": suppress}
    exec(question, names := names | globals())
    return names.get("result")


def checker(outcome):
    return {"reward": float((outcome.folder / "left").read_text()), "signals": {"size": len(outcome.output)}}
