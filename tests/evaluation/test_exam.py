import json

import pytest

from tests.project.helpers import run
from tests.servers import chat_reply, serving
from upturn.envs.job import Job
from upturn.errors import InputError
from upturn.evaluation.exam import Exam
from upturn.recipes import environment_of
from upturn.rollout.script import Script
from upturn.settings import Settings
from upturn.store.tables import read_groups


def questions(path, limits):
    rows = [f"Items under {n}?,SELECT count(*) FROM item WHERE price < {n}" for n in limits]
    path.write_text("\n".join(["question,query", *rows]))
    return str(path)


def test_further_sets_are_played_without_what_training_has_seen(tmp_path, shop, model_folder):
    env = {"name": "sql", "source": str(shop), "questions": questions(tmp_path / "own.csv", range(10, 40))}
    sets = {
        "wider": {"questions": questions(tmp_path / "wider.csv", range(10, 45))},
        "patient": {"wrappers": ["reveal"]},
        "home": {"name": "examples.shelves:Shelves"},
    }
    values = {"env": env, "evaluation": {"sets": sets, "tasks": 40}, "model": {"name": str(model_folder("llama"))}}
    settings = Settings.read(values | {"episode": {"max_reply_tokens": 200}})
    found = environment_of(settings).tasks(tmp_path / "assets")
    training, test = found.split("train"), found.split("test")
    exam = Exam(settings, {"teacher": Script()}, tmp_path / "output", tmp_path / "scratch")
    figures = exam.held(test, tmp_path / "assets", training)
    sizes = {name: (own["teacher"]["tasks"], own["seen_in_training"]) for name, own in figures["sets"].items()}
    assert sizes == {"wider": (35 - len(training), len(training)), "patient": (len(test), 0), "home": (40, 0)}
    assert all(own["teacher"]["success"] == 1 for own in (figures, *figures["sets"].values()))
    assert figures["sets"]["patient"]["teacher"]["turns"] == figures["teacher"]["turns"] + 1
    with pytest.raises(InputError, match=r"evaluation\.sets\.wider: it has no test task that training has not seen"):
        exam.held(
            test,
            tmp_path / "assets",
            environment_of(settings.model_copy(update={"env": env | sets["wider"]})).tasks(tmp_path / "more").tasks,
        )


def test_alone_a_set_of_the_same_source_is_played_whole_too(tmp_path, shop, model_folder):
    env = {"name": "sql", "source": str(shop), "questions": questions(tmp_path / "own.csv", range(10, 16))}
    values = {"env": env, "model": {"name": str(model_folder("llama"))}, "episode": {"max_reply_tokens": 200}}

    def figures(**sets):
        settings = Settings.read(values | {"evaluation": {"sets": sets}})
        return Exam(settings, {"teacher": Script()}, tmp_path / "output", tmp_path / "scratch").alone(whole=True)

    assert figures(again={"wrappers": ["retry"]})["sets"]["again"]["teacher"]["tasks"] == 6
    with pytest.raises(InputError, match=r"evaluation\.sets\.notes has no teacher"):
        figures(notes={"name": "tests.evaluation.test_exam:Untaught"})


def test_kept_episodes_are_not_played_again(tmp_path, shop, model_folder):
    env = {"name": "sql", "source": str(shop), "questions": questions(tmp_path / "own.csv", range(10, 16))}
    settings = Settings.read({"env": env, "model": {"name": str(model_folder())}, "episode": {"max_reply_tokens": 200}})

    def success(name, player):
        exam = Exam(settings, {"sft": player}, tmp_path / name, tmp_path / "scratch" / name, {"sft": tmp_path / "kept"})
        return exam.alone(whole=True)["sft"]["success"]

    assert success("first", Script()) == success("second", tmp_path / "no such checkpoint") == 1


class Untaught(Job):
    def succeeded(self):
        return False


def test_an_endpoint_is_evaluated_alone_on_all_of_a_source(tmp_path, shop, model_folder):
    source = ["--source", shop, "--questions", questions(tmp_path / "own.csv", [20, 30, 40, 50])]
    reply = chat_reply("", [("submit", {"sql": "SELECT count(*) FROM item WHERE price < 30"})])
    options = ["-S", f"model.name={model_folder('llama')}", "-S", "evaluation={samples: 2, temperature: 1.0}"]
    with serving(lambda *_: reply) as url:
        command = [
            "evaluate",
            "--url",
            url,
            "--model",
            "m",
            "--teacher",
            *source,
            *options,
            "--output",
            "out",
            "--json",
        ]
        figures = json.loads(run(tmp_path, "upturn", *command).stdout)
    model = figures["model"]
    assert (model["success"], model["tasks"], model["pass_all_2"], model["by_turns"]) == (0.25, 4, 0.25, {"1": 0.25})
    assert figures["teacher"]["success"] == 1 and len(read_groups(tmp_path / "out/model")) == 4
    assert "nobody to play" in run(tmp_path, "upturn", "evaluate", *options, status=2).stderr
