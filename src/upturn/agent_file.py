"""`agent.json`: what is needed to prompt a policy outside upturn."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from upturn.engines.locating import sees
from upturn.recipes import recipe_of
from upturn.records import Message
from upturn.rollout.agents import Agent
from upturn.settings import Settings
from upturn.store.files import write_json

AGENT_FILE, AGENT_FORMAT = "agent.json", 1


def write_agent_file(
    folder: Path, settings: Settings, opening: Sequence[Message], tools: Sequence[Mapping[str, Any]]
) -> None:
    """`opening` and `tools` are those of any episode, as the policy sees them."""
    agent = {
        "format": AGENT_FORMAT,
        "env": settings.env["name"],
        "agent": recipe_of(settings).agent.written(Agent),
        "actions": settings.model.actions,
        "system_prompt": opening[0]["content"] if opening[0]["role"] == "system" else None,
        "tools": list(tools),
        "max_turns": settings.episode.max_turns,
        "max_reply_tokens": settings.episode.max_reply_tokens,
        "max_images": settings.episode.max_images,
        "keep_opening_images": settings.episode.keep_opening_images,
        "vision": sees(settings.model),
        "image_tiles": settings.model.image_tiles,
        "example_opening": list(opening),
    }
    write_json(folder / AGENT_FILE, agent)
