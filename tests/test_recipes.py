import pytest

from upturn.errors import InputError
from upturn.recipes import build_recipe, recipe_names
from upturn.settings import RlSettings


@pytest.mark.parametrize("name", recipe_names())
def test_every_recipe_builds(name):
    assert build_recipe(RlSettings(recipe=name)).loss


def test_a_recipe_says_only_how_it_differs_and_the_params_have_the_last_word(tmp_path):
    (tmp_path / "parent.yaml").write_text("extends: grpo\nloss: {policy: {high: 0.28, reduce: token}}\n")
    (tmp_path / "own.yaml").write_text("extends: parent.yaml\nrewards: {format: null}\n")
    recipe = build_recipe(RlSettings(recipe=str(tmp_path / "own.yaml"), loss={"policy": {"low": 0.1}}))
    assert recipe.loss["policy"].model_dump(exclude_defaults=True) == {"reduce": "token", "low": 0.1, "high": 0.28}
    assert (list(recipe.rewards), list(recipe.loss)) == (["turn_cost", "verdict"], ["policy"])


def test_naming_another_part_drops_the_old_ones_options():
    assert build_recipe(RlSettings(loss={"policy": {"use": "kl"}})).loss["policy"].needs == {"reference"}


def test_a_recipe_that_extends_itself_is_refused(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: a.yaml\n")
    with pytest.raises(InputError, match="extends itself"):
        build_recipe(RlSettings(recipe=str(tmp_path / "a.yaml")))


def test_a_recipe_from_a_later_release_is_refused(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("format: 1\nextends: grpo")
    assert build_recipe(RlSettings(recipe=str(path))) == build_recipe(RlSettings())
    path.write_text("format: 2\nextends: grpo")
    with pytest.raises(InputError, match="upgrade upturn"):
        build_recipe(RlSettings(recipe=str(path)))
