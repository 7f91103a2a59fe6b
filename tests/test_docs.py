"""The manual's examples, run as they are written."""

import pkgutil
import re
from functools import partial
from pathlib import Path

from tests.doubles import TASK, ScriptedSampler, episode_of, runner_for, turn_of
from tests.servers import chat_reply, serving
from upturn import settings
from upturn.envs import build_environment
from upturn.parts import Part, builtin_names
from upturn.project import reference
from upturn.project.params import flatten
from upturn.project.scaffold import params_text
from upturn.recipes import SLOTS, Recipe, build_recipe
from upturn.store.yaml import parse_yaml
from upturn.threads import run_to_end

DOCS = Path(__file__).parents[1] / "docs"


def example(page, containing):
    blocks = re.findall(r"```\w+\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)
    (block,) = (block for block in blocks if containing in block)
    return block


def test_a_recipe_and_a_part_of_ones_own(tmp_path, monkeypatch):
    for name in ("wider.yaml", "brevity.py"):
        (tmp_path / name).write_text(example("recipes.md", f"# {name}"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    recipe = build_recipe(settings.RlSettings(recipe="wider.yaml", rewards={"brevity": {"use": "brevity:Brevity"}}))
    assert (recipe.loss["policy"].high, recipe.select[0].refill_attempts) == (0.28, 3)
    assert recipe.rewards["brevity"](TASK, episode_of("e", [turn_of("t", [1], [2] * 43)], success=True)) == -3


def test_the_loop_in_a_notebook(tmp_path, monkeypatch, model_folder):
    small = {
        "model": {"name": str(model_folder("llama")), "lora_rank": 2},
        "env": {"name": "sql", "databases": 12, "queries": 48},
        "episode": {"max_reply_tokens": 90, "max_turns": 2},
        "sft": {"demonstrations": 2},
        "rl": {"tasks_per_step": 1, "group_size": 2},
    }
    monkeypatch.setattr(settings, "Settings", partial(settings.Settings, **small))
    monkeypatch.chdir(tmp_path)
    exec(example("recipes.md", "Loop("), names := {})
    assert names["loop"].step == 10


def test_an_environment_in_twenty_lines(tmp_path, monkeypatch, tokenizer):
    (tmp_path / "guess.py").write_text(code := example("own-environment.md", "# guess.py"))
    monkeypatch.syspath_prepend(tmp_path)
    environment = build_environment({"name": "guess:Guess"})
    task = environment.tasks(tmp_path).tasks[0]
    replies = ['<above>{"number": 0}</above>', str(task.reference)]
    runner = runner_for(tokenizer, ScriptedSampler(tokenizer, lambda _, turn: replies[turn]), environment=environment)
    (episode,) = runner.collect([task], step=1, size=1, temperature=1)[0].episodes
    assert episode.verdict.success and episode.turns[0].observation[0]["content"] == "True"
    assert len(code.splitlines()) <= 20


def test_an_episode_with_an_image():
    exec(example("images.md", "# spot.py"), names := {})
    spot = names["Spot"]()
    assert run_to_end(spot.opening())[0]["images"][0].size == (512, 256)
    assert [run_to_end(spot.click(point)).signals["hit"] for point in ("65,40", "40,65")] == [1, 0]


def test_an_environment_with_a_simulated_user(tmp_path, monkeypatch, tokenizer):
    (tmp_path / "helpdesk.py").write_text(example("endpoints.md", "# helpdesk.py"))
    monkeypatch.syspath_prepend(tmp_path)
    heard = []
    with serving(lambda path, body, headers: heard.append(body["messages"]) or chat_reply("It is 100.")) as url:
        models = parse_yaml(example("endpoints.md", "key_env"), "")["models"]
        models["big"] |= {"url": url, "key_env": None}
        environment = build_environment({"name": "helpdesk:Helpdesk", "user": "big"}, models)
        replies = ["<ask>Which?</ask>", "<ask>Sure?</ask>", "<cancel>100</cancel>"]
        runner = runner_for(
            tokenizer, ScriptedSampler(tokenizer, lambda _, turn: replies[turn]), environment=environment
        )
        (episode,) = runner.collect(environment.tasks(tmp_path).tasks[:1], step=1, size=1, temperature=1)[0].episodes
    assert episode.verdict.success and episode.turns[0].observation[0]["content"] == "It is 100."
    assert [message["content"] for message in heard[1][1:]] == ["Which?", "It is 100.", "Sure?"]
    assert "100" in heard[0][0]["content"] and "100" not in str(episode.opening)


def test_every_built_in_part_of_a_recipe_is_in_the_manual():
    manual = "".join(page.read_text() for page in DOCS.glob("*.md"))
    slots = {kind for kind in Part.__subclasses__() if re.search(rf"\b{kind.__name__}\b", str(Recipe.__annotations__))}
    assert len(slots) == len(SLOTS)
    assert [name for kind in slots for name in builtin_names(kind) if f"`{name}`" not in manual] == []


def test_the_page_of_params_is_current_and_has_every_setting():
    assert (text := (DOCS / "params.md").read_text()) == reference.page() + "\n"
    values = flatten(parse_yaml(params_text("cpu", {}), "") | {"rounds": 3})
    assert text.count("\n| `") >= len(values) - 1  # The format is no setting.


def test_the_public_names_exist_and_the_manual_and_examples_use_no_others():
    rows = re.findall(r"^\| `(upturn[\w.]*)` \| (.*?) \|", (DOCS / "api.md").read_text(), re.MULTILINE)
    public = {f"{module}.{name}" for module, names in rows for name in re.findall(r"`(\w+)`", names)}
    assert len(public) > 30 and all(map(pkgutil.resolve_name, public))
    text = "\n".join(file.read_text() for file in [*DOCS.glob("*.md"), *(DOCS.parent / "examples").rglob("*.py")])
    imports = re.findall(r"^from (upturn[\w.]*) import (.+)", text, re.MULTILINE)
    assert {f"{module}.{name}" for module, names in imports for name in names.split(", ")} <= public


def test_every_link_leads_to_a_file_and_a_heading():
    def anchors(page):
        headings = re.findall(r"^#+ (.+)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}

    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        prose = re.sub(r"```.*?```|`[^`\n]*`", "code", page.read_text(), flags=re.DOTALL)
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / file if file else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (page.name, file, anchor)
