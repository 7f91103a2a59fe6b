"""Tiny policies that really are worse, equal and better, in a real MLflow registry."""

import json
import subprocess
import sys
from contextlib import chdir
from pathlib import Path

import pytest

from tests.project.helpers import make_project, run, run_stages
from tests.servers import webhook
from tests.test_docs import example
from upturn.engines.policy import Policy
from upturn.errors import InputError
from upturn.project.layout import PARAMS, tasks_file
from upturn.project.params import changed_text, load_settings
from upturn.project.tracking import tracking_uri
from upturn.project.tracking.promotion import delete_rejected, promote, roll_back
from upturn.project.tracking.publishing import publish_or_fail
from upturn.project.tracking.registry import Registry
from upturn.store.tables import read_groups, read_tasks
from upturn.tasks import is_reserved

pytestmark = pytest.mark.pipeline
WORDS = {
    "model.tuning": "full",
    "episode.max_reply_tokens": 16,
    "episode.max_turns": 1,
    "sft.demonstrations": 48,
    "sft.batch": 4,
    "sft.epochs": 12,
    "sft.optimizer": "adamw",
    "sft.learning_rate": 0.01,
    "sft.checkpoint_every": 999,
    "rl.optimizer": "adamw",
    "rl.learning_rate": 1e-6,
    "rl.steps_per_round": 1,
    "evaluation.split": "validation",
    "evaluation.tasks": 30,
    "promotion.guarded_tags": ["a"],
    "env.name": "own_parts:Words",
}
LOAD = """
import json, sys, mlflow
sys.modules["upturn"] = None
mlflow.set_tracking_uri(sys.argv[1])
print(json.dumps(mlflow.pyfunc.load_model(sys.argv[2]).predict(json.loads(sys.argv[3]))))
"""


def train(changes):
    PARAMS.write_text(changed_text(PARAMS.read_text(), changes))
    run_stages()
    return load_settings()


def loaded_replies(uri, questions):
    """From MLflow's own loader, in a process that cannot import upturn."""
    command = [sys.executable, "-c", LOAD, tracking_uri(), uri, json.dumps(questions)]
    return json.loads(subprocess.check_output(command, cwd=Path.cwd().parent))


@pytest.fixture
def words(project, model_folder):
    with chdir(make_project(project.parent / "words", model_folder("llama"), WORDS)):
        yield Path.cwd()


@pytest.mark.long
def test_only_a_better_policy_becomes_the_champion_and_a_rollback_undoes_it(words, monkeypatch):
    with webhook() as (url, told):
        monkeypatch.setenv("UPTURN_WEBHOOK_URL", url)
        for changes, champion, reason in [
            ({"env.knows": "ac"}, 1, "against the starting model it gains"),
            ({"env.knows": "a"}, 1, "against version 1 it is worse"),
            ({"env.knows": "ac", "seed": 1}, 1, "not clearly better: +0.0%"),
            ({"env.knows": "bc"}, 1, "loses 100.0% on the guarded tag a"),
            ({"env.knows": "abc"}, 5, "against version 1 it gains"),
        ]:
            decision = promote(settings := train(changes))
            assert (decision.champion, reason in decision.reason) == (champion, True), decision
        assert promote(settings).reason == "it is the champion already"
        assert loaded_replies("models:/words@champion", ["a" * 8, "b" * 8]) == ["<say>a</say>", "<say>b</say>"]

        manual = example("promotion.md", "mlflow").replace("shop-agent", "words")
        manual = manual.replace("How many items are red?", "a" * 8)
        assert b"<say>a</say>" in subprocess.check_output([sys.executable, "-c", manual])

        start = Registry(settings).download(Registry(settings).champion())
        child = {"model.start": str(start), "sft.epochs": 1, "sft.learning_rate": 1e-5}
        assert "version 1 again" in run(words, "upturn", "rollback").stdout
        assert loaded_replies("models:/words@champion", "b" * 8) != ["<say>b</say>"]
        assert "rolled back" in promote(settings).reason  # So that the next night does not undo it.
        for version, message in ((None, "no earlier"), (2, "never been the champion"), (5, "rolled back"), (9, "no v")):
            with pytest.raises(InputError, match=message):
                roll_back(settings, version)
        listed = json.loads(run(words, "upturn", "versions", "--json").stdout)
        assert [entry["tags"]["promotion.status"] for entry in listed] == ["promoted", *["rejected"] * 3, "rolled_back"]
        assert [entry["champion"] for entry in listed] == [True, False, False, False, False]
        assert promote(train(child)).reason.startswith("it was trained from version 5, which was rolled back")
        assert promote(load_settings(), even_if_rolled_back=True).champion == 6
    events = [(event["event"], event["version"]) for event in told]
    assert events == [("promoted", 1), ("promoted", 5), ("rolled_back", 1), ("promoted", 6)]

    contested = {g.task.id for folder in words.glob(".upturn/contests/*/candidate") for g in read_groups(folder)}
    assert contested == {task.id for task in read_tasks(tasks_file("validation")) if is_reserved(task)}
    assert not contested & {group.task.id for group in read_groups(words / "data/evaluation/rl")}

    (registry := Registry(settings)).client.set_registered_model_alias("words", "mine", "2")
    assert delete_rejected(settings, dry_run=True) == [3]
    assert json.loads(run(words, "upturn", "gc", "--rejected", "--json").stdout)["versions"] == [3]
    assert [int(version.version) for version in registry.versions()] == [1, 2, 4, 5, 6]
    assert len([*words.glob(".upturn/artifacts/*/artifacts/policy-*")]) == 5


def test_a_registered_adapter_brings_the_whole_model_that_it_was_trained_on(words):
    train({"env.knows": "ab"})
    (words / "data/sft/policy").rename(words / "start")
    settings = train({"model.start": "start", "model.tuning": "lora", "sft.demonstrations": 0})
    version = publish_or_fail(settings).version
    (words / "start").rename(words / "gone")
    assert loaded_replies("models:/words/1", [[{"role": "user", "content": "b" * 8}]]) == ["<say>b</say>"]
    start = str(Registry(settings).download(version))
    assert Policy(settings.model.model_copy(update={"start": start})).base_folder == Path(start, "base")


def test_going_back_several_champions_withdraws_them_all_and_shared_files_stay(project):
    registry = Registry(settings := load_settings())
    client, key = registry.client, "0" * 16
    published = client.create_run(client.create_experiment("runs", (project / "artifacts").as_uri())).info
    client.log_text(published.run_id, "weights", f"policy-{key}/file")
    source = f"{published.artifact_uri}/policy-{key}"
    for name in (registry.name, "other"):
        client.create_registered_model(name)
    for previous in ("none", "1", "2", "3"):
        tags = {"promotion.previous": previous, "promotion.status": "promoted"}
        registry.crown(client.create_model_version(registry.name, "elsewhere", tags=tags))
    assert roll_back(settings, 2)[1:] == (4, 2)
    assert [v.tags["promotion.status"] for v in registry.versions()] == ["promoted"] * 2 + ["rolled_back"] * 2

    client.create_model_version("other", source, published.run_id)
    registry.delete(client.create_model_version(registry.name, source, published.run_id, {"upturn.policy": key}))
    assert len(registry.versions()) == 4 and [*project.glob("artifacts/**/file")]
