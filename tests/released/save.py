"""Saves a small finished project of this release, which all later ones must open: `python -m tests.released.save`."""

import json
import re
import tarfile
from contextlib import chdir
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx

from tests.project.helpers import TINY, run, started, wait_for
from tests.tiny import save_model
from upturn import __version__
from upturn.project.serving import open_agent
from upturn.store.credit import read_advantages, read_scores
from upturn.store.served import read_served
from upturn.store.tables import read_groups, read_tasks

QUESTION = "How many products are there?"
TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
OWN_CODE = """\
from upturn.rewards import Reward


class Even(Reward):
    def __call__(self, task, episode):
        ids = [token for turn in episode.turns for token in turn.sampled_ids]
        return sum(token % 2 == 0 for token in ids) / len(ids)
"""
# So that its checkpoint has a critic, a buffer, episodes under way and a kept policy.
CHANGES = {key: value for key, value in TINY.items() if not key.startswith(("env.", "rl.curriculum"))} | {
    "model.name": "model",
    "env.queries": 40,
    "rl.recipe": "turn_ppo",
    "rl.rewards.even.use": "mine:Even",
    "rl.replay.use": "successes",
    "rl.staleness": 1,
    "rl.steps_per_round": 2,
    "validation.every": 1,
    "validation.tasks": 2,
}


def contents(project):
    """What its tables hold, as JSON values by their paths."""
    readers = {
        "data/tasks/*.parquet": lambda path: [*map(asdict, read_tasks(path))],
        "data/**/episodes.parquet": lambda path: [*map(asdict, read_groups(path.parent))],
        "data/**/rewards.parquet": lambda path: {name: asdict(own) for name, own in read_scores(path.parent).items()},
        "data/**/advantages.parquet": lambda path: [*read_advantages(path.parent).items()],
        "served": lambda path: [*map(asdict, read_served(path))],
    }
    found = {str(p.relative_to(project)): read(p) for name, read in readers.items() for p in sorted(project.glob(name))}
    return json.loads(json.dumps(found))


def reply(project):
    with open_agent(project) as agent:
        return agent.ask(QUESTION).messages[-1]["content"]


def make(project):
    (save_model(project / "model") / "chat_template.jinja").write_text(TEMPLATE)
    (project / "mine.py").write_text(OWN_CODE)
    rows = (f"{n},Product {n},{['red', 'blue', 'green'][n % 3]},{n * 7 % 61}\n" for n in range(40))
    (project / "products.csv").write_text("id,title,color,price\n" + "".join(rows))
    changes = [f"-S{key}={value}" for key, value in (CHANGES | {"env.source": "products.csv"}).items()]
    run(project, "upturn", "init", ".", *changes)
    run(project, "upturn", "run")
    with started(project, "upturn", "serve", "--port", "0", "--record", "served") as server:
        url = wait_for(lambda: server.poll() or re.search(r"http://127\.0\.0\.1:\d+/v1", server.output()))[0]
        answer = httpx.post(f"{url}/agent", json={"question": QUESTION}, timeout=60).json()
        httpx.post(f"{url}/feedback", json={"id": answer["id"], "score": 1}).raise_for_status()
    (project / "expected.json").write_text(json.dumps({"contents": contents(project), "reply": reply(project)}))


def portable(member):
    """Without what belongs to the machine, or is made again."""
    if {".git", ".upturn", "__pycache__", "tmp"} & set(Path(member.name).parts):
        return None
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


if __name__ == "__main__":
    with TemporaryDirectory() as folder, chdir(folder):
        make(project := Path(folder, "shop"))
        with tarfile.open(Path(__file__).with_name(f"{__version__}.tar.xz"), "x:xz") as archive:
            archive.add(project, project.name, filter=portable)
