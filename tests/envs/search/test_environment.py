import pytest

from tests.envs.promises import assert_keeps_promises
from tests.envs.search.playing import build
from upturn.envs import build_environment
from upturn.errors import InputError
from upturn.recipes import build_recipe, environment_of, read_recipe, recipe_names
from upturn.settings import Settings

SMALL = {"pages": 100, "walks": 60, "top_k": 1}


@pytest.mark.parametrize("name", [name for name in recipe_names() if read_recipe(name).env == "search"])
def test_each_recipes_tasks_keep_the_promises_and_give_the_signals_that_it_rewards(tmp_path, name):
    settings = Settings.read({"env": {"name": "search", **SMALL}, "rl": {"recipe": name}})
    environment = environment_of(settings)
    assert_keeps_promises(environment, environment.tasks(tmp_path).tasks, tmp_path)
    built = build(tmp_path, **SMALL, **read_recipe(name).env_options)
    signals = built.play()[1].signals.keys()
    assert all(reward.signals <= signals for reward in build_recipe(settings.rl).rewards.values())


def test_the_teacher_shows_both_retrievers_where_there_are_two(tmp_path):
    built = build(tmp_path, **SMALL, tools=["search", "graph"], hops=[2])
    assert {built.taught(task)[0].calls[0].name for task in built.tasks[:12]} == {"search", "graph"}


def test_a_question_can_be_asked_with_no_reference(tmp_path):
    built = build(tmp_path, **SMALL)
    page = next(iter(built.pages))
    seen, verdict = built.play(("search", page), task=built.environment.ask(f"Who is {page}?", built.assets, None))
    assert seen[0].text.startswith(page) and verdict is None


def test_a_paraphrase_must_keep_the_name_that_the_first_search_needs(tmp_path):
    built = build(tmp_path, **SMALL, hops=[2])
    assert all(built.environment.key_words(task) == [task.input["trail"][0]["query"]] for task in built.tasks)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"tools": ["read"]}, "search must be one of them"),
        ({"hops": [10]}, "env.hops.0 is 10"),
        ({"job": "refine", "questions": "a.csv"}, "unset questions"),
        ({"retriever": "bm26"}, "bm25"),
        ({"retriever": {"use": "bm25", "language": "germen"}}, "german"),
    ],
)
def test_options_that_cannot_work_are_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        build_environment({"name": "search", **options})
