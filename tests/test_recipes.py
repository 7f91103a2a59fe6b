import re
from pathlib import Path

import pytest

from upturn import loop
from upturn.credit import Credit
from upturn.errors import InputError
from upturn.project.params import parse_changes
from upturn.project.scaffold import preset_settings
from upturn.recipes import build_recipe, read_recipe, recipe_names
from upturn.recipes.page import page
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


def test_a_misspelt_removal_in_a_file_is_refused(tmp_path):
    (path := tmp_path / "mine.yaml").write_text("extends: grpo\nrewards: {formt: null}")
    with pytest.raises(InputError, match=r"mine\.yaml: it extends no rewards\.formt; did you mean format"):
        read_recipe(str(path))


def test_a_part_inside_another_is_checked_as_it_would_be_alone():
    def nested(recipe, **changes):
        inner = build_recipe(RlSettings(recipe=recipe)).credit.written(Credit) | changes
        return build_recipe(RlSettings(recipe=recipe, credit={"use": "each_role", "estimator": inner}))

    assert nested("ppo").needs == build_recipe(RlSettings(recipe="ppo")).needs
    with pytest.raises(InputError, match=r"there is no rl\.rewards\.shema"):
        nested("trust_sql", reward="shema")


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


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ("rl.roles.plannr.use=own rl.recipe=planner_executor", "no role plannr; did you mean planner"),
        ("rl.recipe=spiral rl.rewards.partner.role=partnr env.name=game", "did you mean partner"),
        ("rl.roles.agent.use=frozen", "no role is trained.*rl.update.use to none"),
        ("rl.explorer.use=stored", "only for sampled turns.*use likelihood"),
        ("rl.explorer.use=stored rl.loss.policy.turns=sampled", "samples none"),
        ("rl.explorer.use=nothing", "no rl.replay to train on"),
        ("rl.explorer.source=x", "name another with rl.explorer.use"),
        ("rl.phases.0.steps=2", "must be given whole"),
        ("rl.recipe=zzzzzz", "`upturn recipes` lists them"),
        ("rl.recipe=agent_r rl.explorer.search=guided", "must play one group"),
        ("rl.recipe=ui_s1 rl.agent.use=summary", "rl.agent.use=tool_loop"),
        ("rl.agent={use: workflow, nodes: [{role: a, next: a}, {role: b, acts: 1, finishes: true}]}", "is reached"),
        ("rl.update.use=dpo", "add one with `track: preference`"),
        ("rl.recipe=dpo rl.loss.policy.reduce=token", "must be likelihood with"),
        ("rl.loss.t.use=divergence", "add it with -S rl.annotate.teacher.use=teacher"),
        ("rl.recipe=skill_sd rl.library=null", "add it with -S rl.library.use="),
        ("rl.library={use: lessons, reader: teacher}", "none reads it"),
        ("rl.recipe=sdpo rl.roles.agent.use=own", "cannot work with rl.roles.agent"),
        ("rl.recipe=tree_grpo env.waive=[determinism]", "waives determinism"),
        ("rl.explorer.use=chained", "add notebook to env.wrappers"),
        ("rl.phases=[{}, {}]", "phases.0 never ends"),
        ("rl.phases=[{step: 2}]", "did you mean steps"),
        ("rl.phases=[{steps: 2}, {credit: {use: turn_gae}}]", "with rl.phases.1, rl.credit needs turn_values"),
        ("rl.agent={use: workflow, nodes: [{role: a}]}", "no node can end the episode"),
        ("rl.credit.use=turn_gae", "needs turn_values.*add it with -S rl.annotate.critic.use=critic"),
        ("rl.recipe=ppo rl.annotate.critic=null", "needs token_values.*add it with"),
        ("rl.recipe=ppo rl.credit.use=group", "would run for nothing.*-S rl.annotate.critic=null"),
        ("rl.recipe=gigpo rl.group_size=1", "compares episodes; use 2 or more"),
        ("rl.recipe=ppo rl.group_size=1 rl.rewards.verdict.use=shortest_success", "use 2 or more"),
        ("rl.recipe=ppo rl.replay.use=best", "older critic; use successes"),
        ("rl.update.use=off_policy", "add it with -S rl.credit.use=immediate"),
        ("rl.recipe=trust_sql rl.loss.schema=null", "add one with `track: early`"),
        ("rl.recipe=trust_sql rl.credit.reward=shema", "did you mean schema"),
        ("rl.loss.policy.track=early", "add it with -S rl.credit.use=dual_track"),
        ("rl.rewards.verdict.use=improvement", "add .*second_attempt to env.wrappers"),
        ("rl.recipe=aem rl.annotate.entropies=null", "rl.annotate.entropies.use=entropies"),
        ("rl.recipe=mt_grpo", "no turn signal progress.*made for env.name search"),
        ("rl.recipe=score episode.max_turns=3", "score needs 5 or more"),
        ("rl.recipe=score rl.group_size=1", "use 2 or more"),
        ("rl.recipe=ppo rl.group_size=1 rl.select=[{use: mixed_outcomes}]", "use 2 or more"),
        ("rl.recipe=archer rl.adjust=[{use: whiten}]", "critic learns from"),
        ("rl.recipe=cm2 rl.rewards.checklist.stages=[[{text: a,wieght: 2}]]", "did you mean weight"),
        ("rl.recipe=GiGPO", "did you mean gigpo"),
    ],
)
def test_a_recipe_that_cannot_work_is_refused_with_the_remedy(changes, message):
    with pytest.raises(InputError, match=message):
        preset_settings("cpu", parse_changes(re.split(r" (?=[\w.]+=)", changes)))


@pytest.mark.parametrize(
    "changes",
    ["rl.credit.use=turn_gae rl.annotate.critic.use=critic", "rl.recipe=ppo rl.group_size=1", "rl.recipe=hiper"],
)
def test_and_one_that_can_is_not(changes):
    assert preset_settings("cpu", parse_changes(re.split(r" (?=[\w.]+=)", changes)))


def test_the_loop_names_no_method_and_imports_no_part():
    source = Path(loop.__file__).read_text()
    names = {name.lower() for recipe in recipe_names() for name in (recipe, *read_recipe(recipe).systems)}
    assert names & set(re.findall(r"[\w+-]+", source.lower())) == {"loop", "score", "self"}  # Ordinary words too.
    assert not re.search(
        r"upturn\.(credit|rewards|annotators|adjustments|selection|training\.(losses|updates))\.", source
    )
    assert "isinstance" not in source


def test_the_page_of_methods_is_up_to_date():
    assert (Path(__file__).parents[1] / "docs/methods.md").read_text() == page() + "\n"
    assert all(recipe.basis for recipe in map(read_recipe, recipe_names()) if recipe.systems)
