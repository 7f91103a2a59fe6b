"""`upturn serve`, and a program's whole way through the real commands."""

import json
import re
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import chdir
from pathlib import Path

import httpx
import openai
import pytest

from tests.project.helpers import make_project, run, started, wait_for
from tests.project.test_promotion import WORDS, train
from tests.test_docs import example
from upturn.project import checkouts, layout
from upturn.project.orchestration.scheduled import _train
from upturn.project.params import load_settings
from upturn.project.plan import make_plans
from upturn.project.serving import open_agent
from upturn.project.tracking.promotion import promote, roll_back
from upturn.store.served import read_served
from upturn.store.tables import read_groups

EXAMPLES = Path(__file__).parents[2] / "examples/agents"


def address(server):
    return wait_for(lambda: server.poll() or re.search(r"at (http://127\.0\.0\.1:\d+/v1)", server.output()), 300)[1]


def test_a_programs_code_is_part_of_the_plans_of_the_stages_that_run_it(tmp_path, model_folder):
    shutil.copytree(EXAMPLES, code := tmp_path / "code")
    (source := tmp_path / "tasks.csv").write_text("question,answer\n" + "".join(f"q{n},a\n" for n in range(40)))
    for name, command in {"inside": "python plain.py", "outside": f"python {code}/plain.py"}.items():
        with chdir(code):
            project = make_project(
                tmp_path / name,
                model_folder("llama"),
                {"env.name": "program", "env.source": str(source), "env.command": command},
            )
        with chdir(project):
            before, tools = make_plans(load_settings()), (project if name == "inside" else code) / "directory.py"
            tools.write_text(tools.read_text() + "# changed\n")
            after = make_plans(load_settings())
        assert [stage for stage in before if before[stage] == after[stage]] == ["score"]


@pytest.mark.pipeline
@pytest.mark.long
def test_the_champion_is_followed_and_a_schedule_learns_from_what_was_served(tmp_path, model_folder, monkeypatch):
    monkeypatch.chdir(project := make_project(tmp_path / "words", model_folder("llama"), WORDS))
    monkeypatch.syspath_prepend(project)
    monkeypatch.setenv(layout.HOME_VARIABLE, str(project))
    (project / "privacy.py").write_text(example("serving.md", "# privacy.py"))
    assert "no champion" in run(project, "upturn", "serve", "--policy", "champion", "--port", "0", status=2).stderr
    assert "UPTURN_API_KEY" in run(project, "upturn", "serve", "--host", "0.0.0.0", status=2).stderr
    promote(train({"env.knows": "a"}))
    run(project, "git", "add", "own_parts.py", "params.yaml")
    run(project, "git", "commit", "--message", "Change")
    models, ended, checkout = [], threading.Event(), checkouts.folder_of("nightly")
    learning = {"rl.recipe": "claw_r1", "rl.explorer.source": "served", "rl.explorer.least": 2, "rl.rewards.even": None}
    options = [
        "--policy",
        "champion",
        "--port",
        "0",
        "--poll",
        "0.2",
        "--record",
        "served",
        "--redact",
        "privacy:redact",
    ]
    with started(project, "upturn", "serve", *options) as server, ThreadPoolExecutor(2) as pool:
        client = openai.OpenAI(base_url=(url := address(server)), api_key="any", max_retries=0)

        def keep_asking():
            while not ended.wait(0.05):
                models.append(client.responses.create(model="any", input="I am ada@example.org").model)

        askers = [pool.submit(keep_asking) for _ in range(2)]
        try:
            promote(settings := train({"env.knows": "abc"}))
            wait_for(lambda: "words-2" in models, 120)
            roll_back(settings, None)
            wait_for(lambda: models[-1] == "words-1", 120)
        finally:
            ended.set()
        assert [asker.result() for asker in askers] == [None, None] and models[0] == "words-1"
        with chdir(project):
            assert "Waiting: 0 conversations" in _train(checkout, learning, True, 1).message
        for score in (1, -1):
            answer = httpx.post(f"{url}/agent", json={"question": f"Say {score}"}, timeout=60).json()
            httpx.post(f"{url}/feedback", json={"id": answer["id"], "score": score}).raise_for_status()
    assert server.returncode == 0
    stored = read_served(project / "served")
    assert len(stored) == len(models) + 2 and "example.org" not in str(stored)
    assert "Say -1" in run(project, "upturn", "show", "served", "--limit", "1").stdout
    with chdir(project):
        assert _train(checkout, learning | {"rl.select": []}, True, 1).message.startswith("Version 3 of words")
    trained = read_groups(checkout / "data/rounds/1/rollout")
    assert sorted(group.task.question for group in trained) == ["Say -1", "Say 1"]
    with chdir(tmp_path), open_agent("words", "champion") as agent:
        assert agent.ask("Say 1").model == "words-1" and Path.cwd() == tmp_path
    manual = example("serving.md", "open_agent").replace("shop-agent", str(project))
    exec(manual.replace("How many products are red?", "a" * 8), {"print": (said := []).append})
    assert [type(result) for result in said] == [str]
    sys.modules.pop("own_parts", None)


@pytest.mark.pipeline
@pytest.mark.long
def test_the_manuals_program_is_trained_and_then_runs_on_the_served_policy(tmp_path, model_folder):
    shutil.copytree(EXAMPLES, tmp_path, dirs_exist_ok=True)
    tasks = run(tmp_path, "python", "directory.py").stdout.splitlines()
    (tmp_path / "tasks.jsonl").write_text("\n".join(tasks[::20]))
    small = [
        "sft.demonstrations=2",
        "rl.steps_per_round=1",
        "rl.tasks_per_step=1",
        "rl.group_size=2",
        "evaluation.tasks=2",
    ]
    made = ["--preset", "smoke", "--model", model_folder("llama"), *(word for own in small for word in ("-S", own))]
    run(
        tmp_path,
        "upturn",
        "init",
        "agent",
        "--env",
        "program",
        "--source",
        "tasks.jsonl",
        "-S",
        "env.command=python plain.py",
        *made,
    )
    project = tmp_path / "agent"
    assert json.loads(run(project, "upturn", "run", "--json").stdout)["rl"]["tasks"] == 2
    (group,) = read_groups(project / "data/rounds/1/rollout")
    assert [episode.tools[0]["function"]["name"] for episode in group.episodes] == ["boss", "boss"]
    with started(project, "upturn", "serve", "--port", "0") as server:
        variables = {"OPENAI_BASE_URL": address(server), "OPENAI_API_KEY": "any"}
        run(project, "python", "-c", "import plain; plain.answer('Who manages Ada?')", **variables)
        answer = httpx.post(f"{variables['OPENAI_BASE_URL']}/agent", json={"question": "Who manages Ada?"}, timeout=120)
    assert answer.json()["messages"][1] == {"role": "user", "content": "Who manages Ada?"}
