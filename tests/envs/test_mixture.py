import asyncio
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.envs.promises import assert_keeps_promises
from upturn.envs import build_environment
from upturn.errors import InputError
from upturn.evaluation.choosing import limited
from upturn.evaluation.grading import grade
from upturn.evaluation.results import results
from upturn.loop import Loop
from upturn.project import trial
from upturn.settings import Settings
from upturn.tasks import apportion
from upturn.training.checkpoints import save_checkpoint

MIX = {
    "db": {"name": "sql", "databases": 12, "queries": 48, "weight": 3, "wrappers": ["retry"]},
    "home": {"name": "examples.shelves:Shelves"},
}


def test_each_member_keeps_its_tools_its_share_and_its_results(tmp_path, make_policy):
    env, policy = {"name": "mixture", "mix": MIX}, make_policy()
    environment = build_environment(env)
    found = environment.tasks(tmp_path)
    assert_keeps_promises(environment, found.tasks, tmp_path)
    save_checkpoint(tmp_path / "start", policy)
    sizes = {"rl": {"tasks_per_step": 8, "group_size": 2}, "episode": {"max_turns": 1, "max_reply_tokens": 2}}
    settings = Settings.read({"env": env, "model": policy.settings.model_dump(), **sizes})
    groups = Loop(settings, found.split("train"), tmp_path, tmp_path / "start").collect()
    first_tools = Counter((group.task.tags[0], group.episodes[0].tools[0]["function"]["name"]) for group in groups)
    assert first_tools == {("db", "schema"): 6, ("home", "find"): 2}
    tags = results({"rl": groups})["rl"]["tags"]
    assert (tags["db"]["tasks"], tags["home"]["tasks"]) == (6, 2) and "db/filter" in tags
    assert Counter(task.tags[0] for task in limited(found.tasks, 20)) == {"db": 10, "home": 10}


def test_a_small_member_is_held_to_the_contract(tmp_path):
    mix = {"home": MIX["home"], "lamp": {"name": "tests.envs.test_contract:Clocked"}}
    environment = build_environment({"name": "mixture", "mix": mix})
    with pytest.raises(InputError, match="rule of determinism"):
        asyncio.run(trial._contract(environment.world(tmp_path), environment.tasks(tmp_path), 5))


def test_answers_to_a_members_file_are_graded_by_that_member_without_its_wrappers(tmp_path):
    (table := tmp_path / "sums.csv").write_text("question,answer\n" + "".join(f"{n}+1?,{n + 1}\n" for n in range(30)))
    sums = {"name": "math", "source": str(table), "wrappers": [{"use": "unreliable", "rate": 0.99}]}
    environment = build_environment({"name": "mixture", "mix": {"sums": sums}})
    first, second = environment.tasks(tmp_path).files["sums/sums.csv"][:2]
    try:
        assert grade(environment, tmp_path, [(first, "1"), (second, "")])["correct"] == 1
    finally:
        environment.close()


@given(st.lists(st.floats(0.01, 100), min_size=1, max_size=5), st.integers(1, 40))
def test_shares_add_up_and_hold_on_average(weights, count):
    shares = dict(zip("abcde", weights, strict=False))
    steps = [apportion(shares, count, step) for step in range(200)]
    assert all(sum(step.values()) == count for step in steps)
    for name, weight in shares.items():
        wanted = count * weight / sum(weights)
        assert all(abs(step[name] - wanted) <= 1 for step in steps)
        assert sum(step[name] for step in steps) / 200 == pytest.approx(wanted, abs=0.15)


@pytest.mark.parametrize(
    ("member", "message"),
    [
        ({"name": "sql", "weight": 0}, "mix.a.weight is 0"),
        ({"name": "sql", "mach": 1}, "mix.a.mach is not a setting"),
        ({"name": "sql", "waive": ["reset"]}, "only env.waive counts"),
    ],
)
def test_a_bad_member_is_named(member, message):
    with pytest.raises(InputError, match=message):
        build_environment({"name": "mixture", "mix": {"a": member}})
