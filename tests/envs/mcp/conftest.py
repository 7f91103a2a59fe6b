import json
from pathlib import Path

import pytest

from upturn.envs import build_environment

EXAMPLE = Path(__file__).parents[3] / "examples" / "mcp"


@pytest.fixture
def pantry():
    """The example's options."""
    paths = {"source": "tasks.jsonl", "servers": "stdio.json", "files": "files"}
    return {"name": "mcp"} | {key: str(EXAMPLE / name) for key, name in paths.items()}


@pytest.fixture
def opened(tmp_path):
    """Gives the tasks and the world. `servers` and `source` may be what their files are to hold."""
    made = []

    def make(**options):
        if isinstance(options.get("servers"), dict):
            (tmp_path / "mcp.json").write_text(json.dumps({"mcpServers": options["servers"]}))
            options["servers"] = str(tmp_path / "mcp.json")
        if isinstance(options.get("source"), list):
            (tmp_path / "tasks.jsonl").write_text("\n".join(map(json.dumps, options["source"])))
            options["source"] = str(tmp_path / "tasks.jsonl")
        made.append(environment := build_environment({"name": "mcp"} | options))
        return environment.tasks(tmp_path / "assets").tasks, environment.world(tmp_path / "assets")

    yield make
    for environment in made:
        environment.close()
