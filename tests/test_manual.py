"""The manual's commands, run by bash as they are written. Only the model and the sizes are changed, to tiny ones."""

import json
import re
import shlex
import shutil
import subprocess

import pytest
from openpyxl import Workbook

from tests.logs import CHAT
from tests.project.helpers import environment
from tests.test_doc_commands import PAGES, ROOT, shell_blocks, write_files

pytestmark = [pytest.mark.pipeline, pytest.mark.long]

# What a line cannot have here. test_doc_commands.py still checks its options and params.
LACKING = {
    "an installation, or this repository": r"install|^make |\.venv|benchmarks\.",
    "a GPU or a cluster": r"--preset gpu|ray\.address|workers\.",
    "somebody's server or files": r"https?://|hf://|postgresql://|s3://|PGPASSWORD|/mnt/|use: endpoint|logs/|games/",
    "public data or a second model": r"gsm8k|math500|spider/|Qwen/|360M",
    "earlier runs": r"\.\./|3f9a1c|agent/data/",
    "somebody to stop it": r"upturn (serve|worker|schedule|show served)|^curl|&$|^git commit",
    "hours": r"upturn study",  # tests/project/test_study.py runs a small one.
}
TINY = {
    "model.lora_rank": 2,
    "model.precision": "fp32",
    "episode.max_tokens": 20_000,
    "episode.max_reply_tokens": 200,  # The tiny tokenizer takes several for a word.
    "sft.demonstrations": 3,
    "rl.steps_per_round": 1,
    "rl.tasks_per_step": 2,
    "rl.group_size": 2,
    "evaluation.tasks": 2,
}


def script_of(block):
    """Without the lines that lack something, and those that go on in the project of such a line."""
    lines, has_project = [], True
    for line in re.sub(r" +# .*|\\\n", "", block).splitlines():
        is_lacking = any(re.search(pattern, line) for pattern in LACKING.values())
        has_project = not is_lacking if "upturn init" in line else has_project
        if not is_lacking and (has_project or not re.match(r"cd |upturn run", line)):
            lines.append(line.replace(" && ", "; "))  # `set -e` overlooks a failure before &&.
    return "\n".join(lines) if any(re.search(r"\b(upturn|dvc) ", line) for line in lines) else ""


def scripts_of(page):
    return [*filter(None, map(script_of, shell_blocks(page)))]


@pytest.fixture
def home(tmp_path, make_database, shop_script):
    """With the files that the manual supposes its reader to have."""
    for name in ("shop.sqlite", "crm.sqlite"):
        make_database(shop_script, name)
    for folder in ("manuals", "handbook"):
        (tmp_path / folder).mkdir()
        for n in range(40):
            facts = f"Service {n} is owned by Team {n % 7}. It was started in {1980 + n}. It has {n * 13 + 5} users."
            (tmp_path / folder / f"service-{n}.md").write_text(f"# Service {n}\n\n{facts}\n")
    sums = [(f"What is {n} plus 2?", n + 2) for n in range(30)]
    (tmp_path / "aufgaben.csv").write_text("".join(f"{a},{b}\n" for a, b in [("Frage", "Lösung"), *sums]))
    book = Workbook()
    for row in [("question", "answer"), *sums]:
        book.active.append(row)
    book.save(tmp_path / "problems.xlsx")
    (tmp_path / "chats.jsonl").write_text(json.dumps({"messages": CHAT}))
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    return tmp_path


RUN = [page for page in PAGES if page.name != "measurements.md" and scripts_of(page)]


@pytest.mark.parametrize("page", RUN, ids=lambda page: page.name)
def test_a_pages_commands_run(page, home, model_folder, vision_folder):
    """A block that makes no project goes on in the last one, or in a new one on the reader's database."""
    model = (vision_folder if page.name == "images.md" else model_folder)(max_position_embeddings=20_000)
    sizes = TINY | ({"rl.steps_per_round": 5} if page.name == "monitoring.md" else {})  # It validates after five.
    tiny = ["--preset", "smoke", "--model", str(model), *(f"-S{key}={value}" for key, value in sizes.items())]
    files = write_files(page, home)
    lines = [f'upturn() {{ [ "$1" != init ] || set -- init {shlex.join(tiny)} "${{@:2}}"; command upturn "$@"; }}']
    for script in scripts_of(page):
        if "upturn init" in script or script.startswith(("upturn tasks", "upturn evaluate")):
            lines.append("cd ~")
        elif not any("upturn init" in line for line in lines):
            lines += ["upturn init first --source shop.sqlite", "cd first", *(f"cp ~/{name} ." for name in files)]
        lines.append(script)
    variables = environment() | {"HOME": str(home), "BROWSER": "true"}
    options = {"cwd": home, "env": variables, "capture_output": True, "text": True, "timeout": 900}
    result = subprocess.run(["bash", "-exc", "\n".join(lines)], **options, check=False)
    assert result.returncode == 0, result.stderr[-4000:]
