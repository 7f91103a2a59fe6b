"""Whether logs reach the cold start whole: rows are accounted for, and the tokens to train on hold the logged calls.

    python -m benchmarks.logs chats.jsonl runs.json --json

Only a tokenizer is loaded. No reward is asked for, and the context is as long as the conversations need.
"""

import argparse
import json
import time
from pathlib import Path

from upturn.engines.policy import load_tokenizer
from upturn.engines.rendering import Renderer
from upturn.settings import Settings
from upturn.store.conversations import read_conversations
from upturn.tools import Tool
from upturn.training.logs import import_logs


def measure(source, settings, renderer):
    started = time.process_time()
    logs = import_logs(
        settings.model_copy(update={"sft": settings.sft.model_copy(update={"logs": [source]})}), renderer
    )
    seconds = time.process_time() - started
    logged = {conversation.origin: conversation for conversation in read_conversations(source)}
    same = 0
    for group in logs.groups:
        (episode,) = group.episodes
        reader = renderer.using([Tool(**schema["function"]) for schema in episode.tools])
        read = [call for turn in episode.turns for call in reader.read(turn.sampled_ids, turn.prompt_ids)[1]]
        calls = [call for exchange in logged[group.task.origin].exchanges for call in exchange.calls]
        same += sum(one == other for one, other in zip(read, calls, strict=False))
    return logs.report() | {"calls_read_back_exactly": same, "cpu_seconds": round(seconds, 2)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="+")
    parser.add_argument("--model", default=Settings().model.name)
    parser.add_argument("--actions", choices=("tags", "native"), default="tags")
    parser.add_argument("--template", help="one of TRL's chat templates, such as qwen3, in place of the model's")
    parser.add_argument("--json", action="store_true")
    options = parser.parse_args()
    values = {"model": {"name": options.model}, "sft": {"min_reward": None}, "episode": {"max_tokens": 10**6}}
    tokenizer = load_tokenizer((settings := Settings.read(values)).model)
    if options.template:
        import trl

        tokenizer.chat_template = (Path(trl.__file__).parent / f"chat_templates/{options.template}.jinja").read_text()
    renderer = Renderer(tokenizer, options.actions)
    results = {Path(source).name: measure(source, settings, renderer) for source in options.sources}
    print(json.dumps(results, indent=None if options.json else 2))


if __name__ == "__main__":
    main()
