import json
import subprocess
import sys

import pytest

from tests.project.helpers import run
from upturn.cli.output import plain


def upturn(folder, *arguments):
    return json.loads(run(folder, "upturn", *arguments, "--json").stdout)


@pytest.fixture
def source(shop):
    rows = ["How many?,SELECT count(*) FROM item", "Broken?,SELECT nope", "Cities?,SELECT city FROM maker"]
    (shop.parent / "own.csv").write_text("\n".join(["question,query", *rows]))
    return ["--env", "sql", "--source", shop, "--questions", "own.csv"]


def test_tasks_come_in_the_sources_order(tmp_path, source):
    assert [task["question"] for task in upturn(tmp_path, "tasks", *source)] == ["How many?", "Cities?"]
    (task,) = upturn(tmp_path, "tasks", "--env", "sql", "--limit", "1", "-S", "env.databases=2")
    assert task["id"] and task["reference"].startswith("SELECT")


def test_grading_by_line_and_by_id(tmp_path, source):
    (tmp_path / "lines.txt").write_text("SELECT 50\r\n\r\nSELECT DISTINCT city FROM maker\r\n\r\n")
    grade = ["grade", *source, "--answers"]
    assert upturn(tmp_path, *grade, "lines.txt") == {"correct": 1, "graded": 2, "skipped": 1}
    assert upturn(tmp_path, *grade, "lines.txt", "-S", "env.match=bird")["correct"] == 2
    task = upturn(tmp_path, "tasks", *source)[1]
    (tmp_path / "ids.jsonl").write_text(json.dumps({"id": task["id"], "answer": task["reference"]}))
    assert upturn(tmp_path, *grade, "ids.jsonl") == {"correct": 1, "graded": 1, "skipped": 0}
    (tmp_path / "gold.txt").write_text("SELECT count(*) FROM item\tshop\nSELECT city FROM maker ORDER BY 1\tshop\n")
    assert upturn(tmp_path, *grade, "gold.txt")["correct"] == 2
    (tmp_path / "map.json").write_text(json.dumps({"2": task["reference"], "1": "", "0": "SELECT 50"}))
    assert upturn(tmp_path, *grade, "map.json") == {"correct": 2, "graded": 2, "skipped": 1}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "SELECT 1\n" * 5, "there are 5 answers, one a line, but the source needs 3 for own.csv"),
        ("a.txt", "SELECT 50\nSELECT 1\n\n", "it follows own.csv, and without them all tasks"),
        ("a.txt", "", "there are 0 answers"),
        ("a.jsonl", '{"id": "x", "answer": "SELECT 1"}', "line 1: no task has the id 'x'"),
    ],
)
def test_answers_that_do_not_fit_are_refused(tmp_path, source, name, content, message):
    (tmp_path / name).write_text(content)
    result = run(tmp_path, "upturn", "grade", *source, "--answers", name, "--json", status=2)
    assert message in result.stderr and not result.stdout and len(result.stderr.splitlines()) == 1


def test_tasks_with_no_answer_are_reported(tmp_path, shop):
    tasks = [task for task in upturn(tmp_path, "tasks", "--source", shop) if task["split"] == "test"]
    (tmp_path / "one.jsonl").write_text(json.dumps({"id": tasks[0]["id"], "answer": "SELECT 1"}))
    result = run(tmp_path, "upturn", "grade", "--source", shop, "--answers", "one.jsonl")
    assert f"{len(tasks) - 1} test tasks have no answer" in result.stderr


def test_an_upgrade_does_not_ignore_other_options(tmp_path):
    assert "no other option" in run(tmp_path, "upturn", "init", ".", "--upgrade", "-S", "seed=1", status=2).stderr


def test_recipes(tmp_path):
    listed = upturn(tmp_path, "recipes")
    assert all({"name", "systems", "env"} <= recipe.keys() for recipe in listed)
    assert "grpo" in [recipe["name"] for recipe in listed]


@pytest.mark.parametrize("command", [["run"], ["check"], ["show"], ["ask", "Why?"], ["export", "out"]])
def test_commands_that_need_a_project_say_so(tmp_path, command):
    assert "no project here" in run(tmp_path, "upturn", *command, status=2).stderr


def test_a_project_is_made_and_checked_and_the_second_check_does_not_import_torch(tmp_path, shop, model_folder):
    before = shop.read_bytes()
    run(tmp_path, "upturn", "init", "new", "--source", shop.name, "--model", model_folder("llama"), "-S", "seed=3")
    run(tmp_path / "new", "upturn", "check")
    command = [sys.executable, "-X", "importtime", "-m", "upturn", "check", "--json"]
    result = subprocess.run(command, cwd=tmp_path / "new", capture_output=True, text=True, check=True)
    assert json.loads(result.stdout)["tasks"]["test"] > 0
    assert " upturn.settings\n" in result.stderr and " torch\n" not in result.stderr
    assert "is missing" in run(tmp_path / "new", "upturn", "export", "out", status=2).stderr
    assert shop.read_bytes() == before


def test_tasks_without_a_teacher_are_said_to_get_no_cold_start_unless_a_model_teaches(tmp_path, model_folder):
    (tmp_path / "tasks.csv").write_text("question,answer\n" + "".join(f"Where is {n}?,{n}\n" for n in range(40)))
    (tmp_path / "bot.py").write_text("def answer(question, base_url): ...")
    program = ["--env", "program", "--source", "tasks.csv", "-S", "env.function=bot:answer"]
    teacher = ["-S", f"models.big={{use: local, model: {model_folder('llama')}}}", "-S", "sft.teacher=big"]
    assert "no cold start" not in run(tmp_path, "upturn", "init", "taught", *program, *teacher).stdout
    assert "demonstrations: 128" in (tmp_path / "taught/params.yaml").read_text()
    said = run(tmp_path, "upturn", "init", ".", *program).stdout
    assert "no cold start" in said and said.endswith("Next: upturn run\n")


def test_a_new_project_finds_a_judge_that_was_named_by_a_relative_path(tmp_path):
    (tmp_path / "tiny").mkdir()
    run(tmp_path, "upturn", "init", "new", "-S", "models.a={use: local, model: tiny}")
    assert str(tmp_path / "tiny") in (tmp_path / "new/params.yaml").read_text()


def test_stored_text_cannot_steer_the_terminal():
    assert plain("a\x1b[2J\r\n[red]é") == "a\\x1b[2J\\r\n[red]é"
