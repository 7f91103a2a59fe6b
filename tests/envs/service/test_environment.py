import asyncio
import json

import pytest

from tests.envs.promises import assert_keeps_promises, taught
from tests.envs.service.talking import Service, model
from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.errors import InputError
from upturn.evaluation.grading import grade
from upturn.recipes import environment_of, read_recipe
from upturn.settings import Settings
from upturn.synthesis import make_tasks
from upturn.tools import ToolCall, speech

RECIPES = ["mua_rl", "agent_world_model", "eigendata", "asil", "userrl", "doctoragent_rl", "diaggym"]


@pytest.fixture
def service(tmp_path):
    return Service(tmp_path, count=60)


@pytest.mark.parametrize("desk", ["orders", "tables", "diagnosis"])
def test_every_embedded_desk_keeps_the_promises(desk, tmp_path):
    service = Service(tmp_path, desk=desk, count=120)
    assert_keeps_promises(service.environment, service.tasks, tmp_path, count=100)
    assert Service(tmp_path, desk=desk, count=120).tasks == service.tasks


def test_the_default_takes_two_to_four_turns(service):
    assert {len(asyncio.run(taught(service.world, task))[0].calls) for task in service.tasks} == {2, 3, 4}


@pytest.mark.parametrize("name", RECIPES)
def test_a_recipes_teacher_earns_every_signal_that_it_rewards(name, tmp_path):
    recipe = read_recipe(name)
    mix = {member: options | {"count": 40} for member, options in recipe.env_options.get("mix", {}).items()}
    options = {"mix": mix} if mix else {"count": 20}
    environment = environment_of(Settings.read({"env": {"name": recipe.env, **options}, "rl": {"recipe": name}}))
    for task in environment.tasks(tmp_path).tasks[::10]:
        attempt, won = asyncio.run(taught(environment.world(tmp_path), task))
        signals = asyncio.run(attempt.instance.verdict()).signals
        assert won and all(signals[r["name"]] > 0 for r in recipe.rewards.values() if r and r["use"] == "signal")


def test_partial_credit_rises_with_each_step_and_one_write_too_many_fails(service):
    task = service.tagged("both")
    steps = task.reference["actions"]
    credits = [service.play(task, *steps[:count])[1].signals["partial"] for count in range(4)]
    assert credits == sorted(set(credits)) and (credits[0], credits[-1]) == (0, 1)
    assert service.passes(task, *reversed(steps))
    everything = [(verb, {"number": number}) for number in task.input["orders"] for verb in ("cancel", "refund")]
    assert not service.passes(task, *everything)


def test_a_list_of_all_answers_is_no_answer(service):
    task = service.tagged("where")
    (city,), rivals = task.reference["statements"], task.reference["rivals"]
    assert service.passes(task, f"to {city.upper()}!")
    assert not service.passes(task, f"{city} or {rivals[0]}.") and not service.passes(task, f"{city}ville.")


def test_a_fork_has_its_own_state_and_its_own_user(service):
    task = service.tagged("drop", "asks")

    async def branches():
        async with Attempt(service.world, task) as trunk, await trunk.fork() as branch:
            heard = [await attempt.call(speech("Your name?")) for attempt in (branch, trunk)]
            await branch.call(ToolCall(*task.reference["actions"][-1]))
            return [seen.signals["user_reward"] for seen in heard], await branch.succeeded(), await trunk.succeeded()

    assert asyncio.run(branches()) == ([1, 1], True, False)


def test_the_state_is_shown_as_json_before_and_after_a_change(tmp_path):
    service = Service(tmp_path, count=30, show_state=True)
    task = service.tagged("send")
    (seen,), verdict = service.play(task, *task.reference["actions"])
    ((_, number, _, city),) = task.reference["changes"]
    before = json.loads(service.opening[1]["content"].splitlines()[0])
    assert verdict.success and before[number]["city"] != city == json.loads(seen.text)[number]["city"]


def test_written_answers_are_graded(service):
    both, where = service.tagged("both"), service.tagged("where")
    steps = [{"tool": name, "arguments": arguments} for name, arguments in both.reference["actions"]]
    right = [
        (both, json.dumps([{"say": "Hello."}, {"tool": "nope"}, *steps])),
        (where, where.reference["statements"][0]),
    ]
    wrong = [(both, json.dumps(steps[:-1])), *((where, text) for text in ("", "7", "[1]", '["say"]', "[" * 9999))]
    assert [grade(service.environment, service.assets, given)["correct"] for given in (right, wrong)] == [2, 0]


def test_a_question_of_ones_own_ends_with_the_first_reply(service):
    task = service.environment.ask("Hello?", service.assets, None)
    (seen,), verdict = service.play(task, "Who are you?")
    assert seen.done and verdict is None


def test_a_models_proposal_gets_its_checker_from_running_it(tmp_path, shop):
    steps = [{"tool": "update_maker", "arguments": {"id": 1, "city": "Bern"}}]
    with model(lambda _: json.dumps({"question": "Maker 1 has moved to Bern.", "steps": steps})) as models:
        settings = Settings.read(
            {
                "env": {"name": "service", "source": str(shop), "count": 20},
                "models": models,
                "synthesis": {"steps": [{"use": "propose", "model": "m", "count": 8, "repairs": 0}]},
            }
        )
        found = make_tasks(settings, environment_of(settings), tmp_path / "assets")
    assert found.tasks[-1].reference["changes"] == [["maker", "[1]", "city", "Bern"]]


def test_a_test_is_simulated_from_the_record_and_needless_ones_cost(tmp_path):
    heard = []
    with model(lambda messages: heard.append(json.loads(messages[-1]["content"])) or "a little high") as models:
        service = Service(tmp_path, models, desk="diagnosis", count=5, withheld=0.0, simulator="m")
        test, diagnosis = (task := service.tasks[0]).reference["actions"]
        other = ("test", {"name": next(name for name in task.input["readings"] if name != test[1]["name"])})
        seen, direct = service.play(task, test, diagnosis)
        _, roundabout = service.play(task, other, test, diagnosis)
    assert seen[0].text == "a little high" and heard[0] == {"record": task.input, "test": test[1]["name"]}
    assert direct.signals["relevant"] == 1 > roundabout.signals["relevant"] > 0 and roundabout.success


def test_a_wrapper_can_withhold_a_key_word(tmp_path):
    service = Service(tmp_path, count=12, wrappers=[{"use": "premise", "share": 1.0}])
    attempt, won = asyncio.run(taught(service.world, service.tagged("both")))
    assert won and "a certain one" in attempt.opening[1]["content"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scenarios": ["a shop"]}, "go together"),
        ({"desk": "tables", "show_state": True}, "show_state is for desk: orders"),
        ({"user": "nobody"}, "there is no models.nobody"),
        ({"source": "postgresql://me:secret@localhost/db"}, "postgresql://localhost/db, but must be a file"),
    ],
)
def test_options_that_cannot_work_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        build_environment({"name": "service", **options})


def test_assets_from_a_later_release_are_refused(service):
    service.environment.close()
    (service.assets / "service.json").write_text('{"format": 2}')
    with pytest.raises(InputError, match="upgrade upturn"):
        service.play(service.tasks[0])
