"""Every `upturn` command in the manual is one that the program takes, with params that it accepts."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command

from upturn.cli import app
from upturn.project.params import changed_text, parse_changes, parse_settings
from upturn.project.scaffold import params_text
from upturn.recipes import read_recipe

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def shell_blocks(page):
    return re.findall(r"```sh\n(.*?)```", page.read_text(), re.DOTALL)


def write_files(page, folder):
    """The page's examples that begin with a file's name. Returns those names."""
    files = {found[1]: found[0] for found in re.finditer(r"(?<=\n)# (\w+\.(?:py|yaml))\n[^`]*", page.read_text())}
    for name, text in files.items():
        (folder / name).write_text(text)
    return list(files)


def commands_in(page):
    for block in shell_blocks(page):
        lexer = shlex.shlex(re.sub(r"\\\n", " ", block).replace("\n", "\n;"), posix=True, punctuation_chars=";&|>")
        lexer.whitespace_split, words = True, []
        for word in [*lexer, ";"]:
            if word.strip(";&|>") or not word:
                words.append(word)
                continue
            if "upturn" in words:
                yield words[words.index("upturn") + 1 :]
            words = []


def parsed(words):
    command = get_command(app)
    while hasattr(command, "commands"):
        command, name, words = command.commands[words[0]], words[0], words[1:]
    return name, command.make_context(name, list(words)).params


@pytest.mark.parametrize("page", [page for page in PAGES if any(commands_in(page))], ids=lambda page: page.name)
def test_the_commands_of_a_page(page, tmp_path, monkeypatch):
    """A command's params are laid over those of the page's last project. The user's files are left out."""
    monkeypatch.chdir(tmp_path)
    write_files(page, tmp_path)
    for folder in (tmp_path, *(ROOT / name for name in re.findall(r"^cd (examples/\w+)", page.read_text(), re.M))):
        monkeypatch.syspath_prepend(folder)
    (tmp_path / "tasks.jsonl").write_text('{"question": "Who?", "answer": "Nobody."}')
    project = params_text("cpu", {})
    for name, given in map(parsed, commands_in(page)):
        changes = parse_changes(given.get("changes") or [])
        if name == "init":
            recipe = given["recipe"]
            named = {
                "env.name": given["env"] or (read_recipe(recipe).env if recipe else "sql"),
                "rl.recipe": recipe,
            }
            named["env.source"] = given["source"] if given["env"] == "program" else None
            project = params_text(given["preset"], {key: own for key, own in named.items() if own} | changes)
        elif name in ("run", "check", "study", "create"):
            parse_settings(changed_text(project, changes))
