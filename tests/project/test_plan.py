import shutil
import sqlite3
from contextlib import closing
from copy import deepcopy
from pathlib import Path

import pytest

import upturn
from upturn.errors import UpturnError
from upturn.project import code
from upturn.project.layout import PARAMS, STAGES, TASKS, phase_plan_folder
from upturn.project.params import apply_changes, changed_text, checked_settings, flatten, load_settings, parse_settings
from upturn.project.plan import make_plans, write_plans
from upturn.project.stage import Work, run_plan
from upturn.store.yaml import read_yaml

PLAYING = "sft rollout update evaluate"
# A new value for every param, and the stages whose plans it must change. DVC reruns those and what follows from them.
CHANGES = {
    PLAYING: {
        "seed": 1,
        "model.actions": "native",
        "model.lora_rank": 3,
        "model.lora_alpha": 3,
        "model.device": "cpu",
        "model.precision": "bf16",
        "model.pass_tokens": 9,
        "model.kernels": False,
        "model.vision": False,
        "model.image_tiles": True,
        "model.revision": "v2",
        "env.match": "bird",
        "env.wrappers": [{"use": "retry"}],
        "env.show_schema": True,
        "env.propose": True,
        "env.shown_rows": 9,
        "env.teacher_tries": 1.0,
        "episode.max_turns": 9,
        "episode.max_reply_tokens": 9,
        "episode.max_tokens": 999,
        "episode.max_images": 2,
        "episode.keep_opening_images": False,
        "episode.concurrency": 9,
        "rl.agent": {"use": "more_parts:OtherAgent"},
        "rl.roles.agent.use": "own",
    },
    f"synthesize {PLAYING}": {
        "env.seed": 1,
        "env.databases": 9,
        "env.queries": 9,
        "env.phrasings": 3,
        "env.validation_share": 0.3,
        "env.test_share": 0.3,
        "env.name": "more_parts:OtherSql",
        "env.query_seconds": 9,
        "env.query_steps": 9,
        "env.query_rows": 9999,
        "env.split_by": "query",
        "env.query_megabytes": 99,
        "env.columns": {"question": "Frage"},
        "env.decimal_mark": ",",
        **{f"env.{verb}_{kind}": ["a"] for verb in ("allow", "exclude") for kind in ("tables", "columns")},
    },
    "synthesize": {"synthesis.steps": [{"use": "paraphrase", "model": "big"}]},
    "rollout update evaluate": {"sampler.name": "vllm", "rl.library.use": "lessons"},
    "sft update": {"rl.demonstrations.use": "densest"},
    "sft": {
        "sft.teacher": "big",
        "sft.demonstrations": 0,
        "sft.logs": "wider.yaml",
        "sft.columns": {"messages": "chat"},
        "sft.min_reward": None,
        "sft.conversations": 9,
        "sft.epochs": 9,
        "sft.batch": 9,
        "sft.cluster": 9,
        "sft.learning_rate": 0.9,
        "sft.balance_tags": False,
        "sft.optimizer": "adamw",
    },
    "rollout update": {
        "rl.tasks_per_step": 9,
        "rl.group_size": 9,
        "rl.temperature": 0.9,
        "rl.staleness": 2,
        "rl.curriculum": {"use": "shuffled"},
        "rl.horizon": {"use": "schedule"},
        "rl.explorer": {"use": "more_parts:OtherExplorer"},
    },
    "score update": {"rl.rewards.format.weight": 0.9},
    "update": {
        "rl.steps_per_round": 9,
        "rl.sampled_tokens": 9,
        "rl.learning_rate": 0.9,
        "rl.warmup_steps": 9,
        "rl.decay_steps": 9,
        "rl.optimizer": "adamw",
        "rl.max_grad_norm": 9,
        "rl.credit.epsilon": 0.9,
        "rl.loss.kl.weight": 0.9,
        "rl.select": [{"use": "mixed_outcomes"}],
        "rl.replay": {"use": "successes"},
        "rl.annotate.gain": {"use": "belief_gain"},
        "rl.adjust": [{"use": "whiten"}],
        "rl.update.epochs": 9,
        "rl.recipe": "wider.yaml",
        "validation.every": 9,
        "validation.tasks": 9,
        "validation.keep": "last",
        "health.window": 9,
        "health.collapse_share": 0.9,
        **{f"health.{check}": "stop" for check in ("entropy_collapse", "reward_collapse", "no_signal", "overfitting")},
    },
    "evaluate": {
        "evaluation.split": "validation",
        "evaluation.tasks": None,
        "evaluation.blank_observations": True,
        "evaluation.temperature": 0.9,
        "evaluation": {"samples": 2, "temperature": 1.0},
        "evaluation.baselines": ["big"],
        "evaluation.sets": {"other": {"seed": 1}},
        "rounds": 9,
        "rl.phases": [{"steps": 9}, {"rate_factor": 0.9}],  # The rounds have files of their own for it.
    },
    "": {
        "episode.tool_seconds": 9,
        "env.waive": ["reset"],
        "episode.max_error_share": 0.9,
        "sft.checkpoint_every": 9,
        "rl.checkpoint_every": 9,
        "rl.loss.kl.reduce": "token",
        "models.big.model": "unused",
        "promotion.automatic": True,
        "promotion.name": "other",
        "promotion.tasks": 9,
        "promotion.guarded_tags": ["join"],
        "promotion.tolerance": 0.9,
        "workers.pools.sft": "gpu",
        "workers.retries": 9,
        "workers.remote": "store",
        "episode.max_starting": 9,
        "episode.warm": 9,
        "episode.max_grading": 9,
        "sampler.lockstep": False,
        "trainer.ranks": 2,
        "trainer.strategy": "fsdp",
        "trainer.checkpoint_activations": True,
        "ray.address": "local",
        **{f"ray.{key}": 9 for key in ("environments", "scorers", "retries", "seconds")},
        **{f"ray.{key}": False for key in ("sampler", "trainer")},
        "workers.silent_seconds": 99,
        "workers.queue_seconds": 9,
    },
}
TESTED_APART = {
    "format",
    "model.tuning",
    "env.source",
    "env.questions",
    "env.data_version",
    "model.name",
    "model.start",
}
BIG = {"models.big": {"use": "endpoint", "url": "http://localhost/v1", "model": "m"}}
# Params that count only beside others.
BESIDE = [
    ({"evaluation": {"samples": 2, "temperature": 1.0}}, {"evaluation.verifier": "big"}, "evaluate"),
    ({"synthesis.steps": [{"use": "difficulty"}]}, {"episode.max_turns": 9}, f"synthesize {PLAYING}"),
    ({"env": {"name": "mixture", "mix": {"a": {"name": "sql"}}}}, {"env.mix.a.weight": 9}, "rollout update"),
    ({"env": {"name": "mixture", "mix": {"a": {"name": "sql"}}}}, {"env.mix.a.match": "bird"}, PLAYING),
    ({"validation.every": 9}, {"validation.patience": 9}, "update"),
    ({"sampler.name": "vllm"}, {"sampler.arguments": ["--quantization=fp8"]}, "rollout update evaluate"),
    ({"sampler.name": "vllm"}, {"sampler.importance_cap": 9}, "update"),
    ({"model.precision": "bf16"}, {"sampler.importance_cap": 9}, "update"),
    (
        {"sampler.name": "vllm"},
        {"sampler.url": "http://localhost", "sampler.program": "p", "sampler.gpu_share": 0.9, "sampler.sleep": True},
        "",
    ),
    ({"sampler.name": "vllm"}, {"sampler.seconds": 9, "sampler.max_gap": 9}, ""),
    ({"sampler.name": "vllm"}, {"sampler.replicas": 2, "sampler.tensor_parallel": 2, "sampler.own_gpus": True}, ""),
    ({"rl.staleness": 1}, {"sampler.importance_cap": 9}, "update"),
    ({"sft.teacher": "big"}, {"models.big.model": "other"}, "sft"),
    ({"sft.teacher": "big"}, {"models.big.key_env": "K", "models.big.concurrency": 9, "models.big.seconds": 9}, ""),
    ({"rl.rewards.j": {"use": "judge", "model": "big"}}, {"models.big.options.temperature": 0.9}, "score update"),
]
MORE_PARTS = """
from upturn.envs.sql import SqlEnvironment
from upturn.rollout.agents.tool_loop import ToolLoop
from upturn.rollout.explorers.independent import Independent
class OtherSql(SqlEnvironment): ...
class OtherAgent(ToolLoop): ...
class OtherExplorer(Independent): ...
"""


def plans(changes=None):
    apply_changes(values := read_yaml(PARAMS), deepcopy(BIG | (changes or {})))
    return make_plans(checked_settings(values))


def differing(before, after):
    return " ".join(stage for stage in STAGES if before[stage] != after[stage])


def test_each_param_changes_the_plans_of_its_own_stages_and_no_others(project):
    (project / "more_parts.py").write_text(MORE_PARTS)
    (project / "wider.yaml").write_text("extends: grpo\nloss: {policy: {high: 0.28}}")
    before, expected = plans(), {key: stages for stages, changes in CHANGES.items() for key in changes}
    found = {k: differing(before, plans({k: v})) for changes in CHANGES.values() for k, v in changes.items()}
    assert found == expected
    adamw = {"sft.optimizer": "adamw", "rl.optimizer": "adamw"}
    assert differing(plans(adamw), plans(adamw | {"model.tuning": "full"})) == PLAYING
    assert [differing(plans(a), plans(a | b)) for a, b, _ in BESIDE] == [stages for *_, stages in BESIDE]
    keys = [*expected, *(key for _, changes, _ in BESIDE for key in changes)]
    covered = {".".join(key.split(".")[:2]) for key in keys} | TESTED_APART | {"evaluation.samples"}
    assert {".".join(key.split(".")[:2]) for key in flatten(read_yaml(PARAMS)) if "rounds" not in key} <= covered


def test_a_round_depends_only_on_the_phases_that_it_may_reach(project):
    def rounds(*phases):
        changes = {"rounds": 3, "rl.steps_per_round": 2, "rl.phases": [{"steps": 2}, *phases]}
        write_plans(made := plans(changes), parse_settings(changed_text(PARAMS.read_text(), changes)))
        own = [(phase_plan_folder(number) / "report.json").read_text() for number in (1, 2, 3)]
        return [[made[stage] for stage in STAGES[:-1]], *own]

    def changed(*phases):
        return [a != b for a, b in zip(rounds({"steps": 2}, {}), rounds(*phases), strict=True)]

    assert changed({"steps": 2}, {"loss": {"kl": {"weight": 0.9}}}) == [False, False, False, True]
    assert changed({"steps": 2, "reset": ["optimizer"]}, {}) == [False, False, True, True]
    assert changed({"steps": 3}, {}) == changed({"steps": 2}) == [False, False, False, True]


def test_stored_episodes_and_skills_count_by_their_content(project):
    (project / "skills").mkdir()
    (project / "chats.jsonl").write_text("one")
    (project / "skills/general.md").write_text("one")
    changes = {
        "rl.recipe": "dpo",
        "rl.explorer.source": "chats.jsonl",
        "rl.library": {"use": "skills", "folder": "skills"},
    }
    for name, stages in {"chats.jsonl": "rollout update", "skills/general.md": "rollout update evaluate"}.items():
        before = plans(changes)
        (project / name).write_text("two")
        assert differing(before, plans(changes)) == stages


def test_a_source_counts_by_its_content_and_not_its_place(project, shop):
    before = plans({"env.source": str(shop)})
    assert differing(before, plans({"env.source": shutil.copy(shop, project)})) == ""
    (project / "own.csv").write_text("question,query\n")
    assert differing(before, plans({"env.source": str(shop), "env.questions": "own.csv"})) == "synthesize"
    with closing(sqlite3.connect(shop)) as connection, connection:
        connection.execute("DELETE FROM item WHERE id = 1")
    assert differing(before, plans({"env.source": str(shop)})) == "synthesize"


def test_logs_count_by_their_content_and_not_their_place(project):
    for folder in ("a", "b"):
        (project / folder).mkdir()
        (project / folder / "chats.jsonl").write_text("{}")
    before = plans({"sft.logs": "a"})
    assert differing(before, plans({"sft.logs": [str(project / "b")]})) == ""
    (project / "a/chats.jsonl").write_text("{}\n{}")
    assert differing(before, plans({"sft.logs": "a"})) == "sft"


def test_other_weights_of_a_judge_are_noticed(project, model_folder):
    shutil.copytree(model_folder("llama"), "judge")
    before = plans(
        given := {"models.j": {"use": "local", "model": "judge"}, "rl.rewards.j": {"use": "judge", "model": "j"}}
    )
    shutil.copy(model_folder("qwen3") / "model.safetensors", "judge")
    assert differing(before, plans(given)) == "score update"


@pytest.mark.parametrize("key", ["model.name", "model.start"])
def test_other_weights_under_the_same_name_are_noticed(project, model_folder, key):
    shutil.copytree(model_folder("llama"), "model")
    before = plans({key: "model"})
    shutil.copy(model_folder("qwen3") / "model.safetensors", "model")
    assert differing(before, plans({key: "model"})) == PLAYING


def test_the_users_parts_and_what_they_import_are_fingerprinted(project):
    with (project / "own_parts.py").open("a") as file:
        file.write("\ndef later():\n    from helpers.deep import value\n")
    (project / "helpers").mkdir()
    (project / "helpers/deep.py").write_text("value = 1")
    before = plans()
    (project / "helpers/deep.py").write_text("value = 2")
    assert differing(before, plans()) == "rollout score update"


@pytest.mark.parametrize(
    ("file", "stages"),
    [
        ("envs/sql/worker.py", f"synthesize {PLAYING}"),
        ("envs/sql/matching.py", f"synthesize {PLAYING}"),
        ("engines/attention.py", PLAYING),
        ("training/sft.py", "sft"),
        ("rewards/turn_cost.py", "score update"),
        ("training/losses/clipped.py", "update"),
        ("training/losses/kl.py", ""),
        ("evaluation/statistics.py", "update evaluate"),
        ("evaluation/policies.py", "evaluate"),
        ("evaluation/report/charts.py", ""),
        ("cli/output.py", ""),
    ],
)
def test_changed_code_reruns_the_stages_that_use_it(project, monkeypatch, file, stages):
    before, original, find = plans(), Path(upturn.__file__).parent / file, code._source_of
    (edited := project / "edited.py").write_text(original.read_text() + "\nEDITED = True\n")
    monkeypatch.setattr(code, "_source_of", lambda name: edited if find(name) == original else find(name))
    assert differing(before, plans()) == stages


def test_a_stage_whose_source_changes_while_it_runs_is_not_taken_for_done(project, shop):
    PARAMS.write_text(changed_text(PARAMS.read_text(), {"env.source": str(shop)}))
    run_plan()
    with pytest.raises(UpturnError, match="sources of synthesize changed"):
        Work("synthesize", 0).fill(lambda stage: shop.write_bytes(b"other"))
    assert not TASKS.exists()


def test_work_is_resumed_only_under_the_same_settings(project):
    seen = []

    def interrupted(stage):
        seen.append([path.name for path in stage.output.iterdir()])
        (stage.output / "half").touch()
        raise KeyboardInterrupt

    for seed in (0, 0, 1):
        PARAMS.write_text(changed_text(PARAMS.read_text(), {"env.seed": seed, "env.databases": 40}))
        run_plan()
        with pytest.raises(KeyboardInterrupt):
            Work("synthesize", 0).fill(interrupted)
    assert seen == [[], ["half"], []]
    assert load_settings().env["seed"] == 1 and len(list(project.glob(".upturn/work/*/output"))) == 1


def test_an_output_that_dvc_deleted_before_it_was_recorded_is_not_made_again(project):
    run_plan()
    for script in (lambda stage: (stage.output / "whole").touch(), pytest.fail):
        shutil.rmtree(TASKS, ignore_errors=True)
        (work := Work("synthesize", 0)).fill(script)
        work.place()
        assert [path.name for path in TASKS.iterdir()] == ["whole"]
