import pytest

from tests.logs import CHAT, write_log
from upturn.errors import InputError
from upturn.project.check import check
from upturn.project.layout import PARAMS
from upturn.project.params import changed_text, parse_changes, parse_settings


def settings_with(*assignments):
    return parse_settings(changed_text(PARAMS.read_text(), parse_changes(assignments)))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("sed=1", "params.yaml: sed is not a setting; did you mean seed?"),
        ("rl.learnig_rate=1e-4", "rl.learnig_rate is not a setting; did you mean learning_rate?"),
        ("env.mach=bird", "env.mach is not a setting; did you mean match?"),
        ("rl.loss.policy.hihg=0.3", "rl.loss.policy.hihg is not a setting; did you mean high?"),
        ("rl.rewards.turncost.weight=1", "rl.rewards.turncost is not in grpo; did you mean turn_cost?"),
        ("rl.rewards.turncost=null", "rl.rewards.turncost is not in grpo; did you mean turn_cost?"),
        ("rl.loss.lk=null", "rl.loss.lk is not in grpo"),
        ("rl.rewards.x={use: signal, name: rnus, default: 0}", "there is no signal rnus; did you mean runs?"),
        ("env.source=", "the value is missing"),
        ("env.query_rows=5", "greater than or equal to 2000"),
        ("env.query_seconds=1e12", "less than or equal to 86400"),
        ("seed=!!bool x", "this is not YAML"),
        ("episode.max_reply_tokens=2", "every demonstration was dropped"),
        ("episode.max_turns=1", "every demonstration was dropped"),
        ("rl.recipe=gpro", "rl.recipe is 'gpro', which is unknown; did you mean grpo?"),
        ("env.name=sqll", "did you mean sql?"),
        ("env.match=lenient", "should be 'strict', 'spider' or 'bird'"),
        ("rl.group_size=eight", "rl.group_size is 'eight', but should be a valid integer"),
        ("rl.group_size=true", "should be a valid integer"),
        ("rl.learning_rate=.nan", "finite"),
        ("env.show_schema=no", "env.show_schema is 'no', but should be a valid boolean"),
        ("rl=3", "rl is 3, but should be a map"),
        ("seed.x=3", "seed is a single value"),
        ("seed", "expected key=value"),
        ("seed=[", "this is not YAML"),
        ("rl.group_size=1", "rl.group_size is 1, but grpo compares episodes; use 2 or more"),
        ("model.tuning=full", "muon trains adapters only"),
        ("rl.top_p=0.9", "top_p would bias the policy gradient"),
        ("rl.top_k=50", "top_k would bias the policy gradient"),
        ("rl.temperature=0", "greater than 0"),
        ("rl.loss.policy.weight=0", "nothing would be learned"),
        ("rl.credit.use=nowhere:Credit", "cannot be imported"),
        ("rl.credit.use=own_parts:Even", "not a subclass of upturn.credit.Credit"),
        ("evaluation.samples=4", "would all be equal"),
        ("rounds=0", "whole number from 1"),
        ("rounds={1: {start: sft}}", "must be quoted"),
        ("rounds={'2': {start: sft}}", "must count from 1"),
        ("format=99", "upgrade upturn"),
        ("env.source=missing.db", "missing.db: no such file or folder"),
        ("env.source=params.yaml", "not a SQLite database"),
        ("env.questions=params.yaml", "env.source must name the database"),
        ("env.databases=1", "too few tasks to split"),
        ("model.name=./missing", "there is no folder"),
        ("model.name=nobody/nothing", "cannot be downloaded"),
        ("model.start=stages", "not an adapter"),
        ("model.start=data/rounds/1/update", "would overwrite"),
        ("model.actions=native", "use model.actions=tags"),
        ("sft.teacher=big", "sft.teacher: there is no models.big"),
        ("evaluation.baselines=[big]", "evaluation.baselines: there is no models.big"),
        ("models.big={use: endpoint, model: m}", "models.big.url is missing"),
        ("models.big={use: endpoint, model: m, url: 'http://localhost', key_env: UNSET_KEY}", "holds no key"),
        ("models={a b: {}}", "models.a b is 'a b', but should be made of letters"),
        ("sampler={name: vllm, program: ./missing}", "./missing is not a program"),
        ("sampler.url=localhost:8000", "should be an address"),
        ("validation.patience=2", "set validation.every"),
        ("validation.every=5", "training has only 4 steps"),
        ("health.no_signal=halt", "should be 'warn', 'stop' or 'ignore'"),
        ("promotion.guarded_tags=[jion]", "no reserved task has the tag jion"),
        ("workers.pools.sfy=gpu", "did you mean sft?"),
        ("workers.pools.sft=upturn-schedules", "choose another name"),
        ("env.wrappers=[{use: notebook, sandbox: {use: bubblewrap, seconds: 200}}]", "exceed the sandbox's 200 s"),
        ("episode.max_tokens=9999", "takes at most 4096"),
    ],
)
def test_bad_input_is_named(project, assignment, message):
    with pytest.raises(InputError) as raised:
        check(settings_with(assignment))
    assert message in str(raised.value) and "\n" not in str(raised.value)


def test_a_start_must_belong_to_the_named_model(project, model_folder, make_policy):
    from upturn.training.checkpoints import save_checkpoint

    with pytest.raises(InputError, match="another kind of model"):
        check(settings_with(f"model.start={model_folder('qwen3')}"))
    save_checkpoint(project / "other", make_policy("qwen3"))
    with pytest.raises(InputError, match="is an adapter for"):
        check(settings_with("model.start=other"))
    save_checkpoint(project / "same", make_policy("llama"))
    assert check(settings_with("model.start=same"))[0]["sft"]["model"]["start"]
    make_policy("llama", tuning="full").save(project / "whole")
    save_checkpoint(project / "on top", make_policy("llama", start="whole"))
    with pytest.raises(InputError, match="is an adapter for whole"):
        check(settings_with("model.start=on top"))


def test_numbers_are_read_as_dvc_reads_them_and_comments_survive_a_change(project):
    assert settings_with("rl.learning_rate=1e-5").rl.learning_rate == 1e-5
    before, after = PARAMS.read_text(), changed_text(PARAMS.read_text(), {"seed": 7, "rounds": 2})
    assert after.count("#") == before.count("#") > 20
    assert after.endswith('"2":\n    start: rounds/1/update\n')


def test_a_source_that_a_stage_would_delete_is_refused(project, shop):
    (project / "data/tasks").mkdir()
    shop.rename(project / "data/tasks/shop.db")
    with pytest.raises(InputError, match="would overwrite"):
        check(settings_with("env.source=data/tasks/shop.db"))


@pytest.mark.parametrize(("demonstrations", "is_idle"), [(0, True), (2, False)])
def test_a_teacher_with_nothing_to_demonstrate_is_warned_of(project, model_folder, caplog, demonstrations, is_idle):
    teacher = ("models.big.use=local", f"models.big.model={model_folder()}", "sft.teacher=big")
    check(settings_with(*teacher, f"sft.demonstrations={demonstrations}"))
    assert ("it will demonstrate nothing" in caplog.text) == is_idle


def test_a_part_that_the_params_added_can_be_removed(project):
    assert settings_with("rl.rewards.brevity=null").rl.rewards["brevity"] is None


def test_logs_are_read_and_counted_before_any_stage_runs(project):
    write_log(project / "chats.jsonl", CHAT, CHAT)
    changes = ("sft.logs=chats.jsonl", "sft.demonstrations=0")
    assert "1 dropped: repeated (such as chats.jsonl, line 2)" in check(settings_with(*changes))[1]["logs"]
    write_log(project / "chats.jsonl", CHAT, {"messages": 7})
    with pytest.raises(InputError, match=r"chats\.jsonl, line 2: messages should be a list"):
        check(settings_with(*changes))
