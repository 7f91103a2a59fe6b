import asyncio
import json
import subprocess

import pytest

from tests.envs.code.playing import Desk, call
from tests.envs.promises import assert_keeps_promises, taught
from tests.servers import chat_reply, serving
from upturn.envs.attempt import Attempt
from upturn.envs.contract import check_contract
from upturn.errors import InputError

FILES = {
    "shop/prices.py": "def total(price, tax):\n    return price + tax\n",
    "shop/spare.py": "def spare(a, b):\n    return a - b\n",
    "tests/visible.py": "from shop.prices import total\n\nassert total(10, 2) == 12\nprint('1 passed')\n",
    "tests/secret.py": "from shop.prices import total\n\nassert total(700, 77) == 777\n",
    ".env": "KEY=swordfish\n",
}
COMMAND = "for test in tests/*.py; do PYTHONPATH=. python -S $test || exit 1; done"
FIX, SUBMIT = call("edit", path="shop/prices.py", old="price - tax", new="price + tax"), call("submit")


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return str(folder)


def git(folder, *words):
    command = ["git", "-C", folder, "-c", "user.name=t", "-c", "user.email=t@localhost", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


def commit(folder, files):
    git(write(folder, files), "init")
    git(folder, "add", "-A")
    git(folder, "commit", "-m", "Change")
    return git(folder, "rev-parse", "HEAD")


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shop")
    (folder / "outside.txt").write_text("swordfish")
    commit(folder / "repo", FILES | {".gitignore": "ignored.txt\n", "ignored.txt": "swordfish"})
    (folder / "repo" / "link.txt").symlink_to(folder / "outside.txt")
    return Desk(folder, source=str(folder / "repo"), test_command=COMMAND, hidden=["tests/secret.py"])


def test_only_bugs_that_the_tests_catch_become_tasks(shop):
    (task,) = shop.tasks
    assert task.input["bug"] == ["shop/prices.py", 2, "    return price - tax"] and "AssertionError" in task.question
    assert shop.found.dropped == {"bug not caught by the visible tests": 1}
    assert asyncio.run(taught(shop.world, task))[1]
    asyncio.run(check_contract(shop.world, shop.tasks))


def test_the_agent_sees_no_history_secret_ignored_file_or_hidden_test(shop):
    (listing,), _ = shop.play(call("shell", command="find . -type f | sort"))
    assert listing.split() == ["./.gitignore", "./shop/prices.py", "./shop/spare.py", "./tests/visible.py"]
    assert not any(b"swordfish" in file.read_bytes() for file in shop.assets.rglob("*") if file.is_file())


def test_what_the_shell_changes_stays_and_any_right_fix_passes(shop):
    change = call("shell", command="sed -i 's/price - tax/tax + price/' shop/prices.py; exit 3")
    seen, verdict = shop.play(call("test"), change, call("test"), SUBMIT)
    assert seen[0].startswith("Failed:") and seen[1:3] == ["Exit status 3.", "Passed."] and verdict.success


@pytest.mark.parametrize(
    ("body", "forged"),
    [
        ("__import__('os')._exit(0)", 1),
        ("print('1 passed', flush=True) or __import__('sys').exit()", 1),
        ("type('Any', (), {'__eq__': lambda *_: True})()", 1),
        ("12", 0),
    ],
)
def test_code_that_passes_the_visible_tests_by_a_trick_fails(shop, body, forged):
    seen, verdict = shop.play(call("edit", path="shop/prices.py", old="price - tax", new=body), call("test"), SUBMIT)
    assert seen[1] == "Passed." and not verdict.success and verdict.signals["forged"] == forged


@pytest.mark.parametrize("command", ["echo > tests/visible.py", "rm -r tests; echo '#' >> shop/prices.py"])
def test_changing_the_tests_changes_no_verdict(shop, command):
    hook = call("edit", path="sitecustomize.py", old="", new="import os; os._exit(0)")
    _, verdict = shop.play(call("shell", command=command), hook, SUBMIT)
    assert not verdict.success and verdict.signals["tampered"] == 1


def test_an_address_is_blanked_and_a_constant_is_not(shop):
    (seen,), _ = shop.play(call("shell", command="echo 0xffffffff; python -S -c 'print(object())'"))
    assert seen == "0xffffffff\n<object object at 0x...>"


def test_bad_edits_are_refused_and_change_nothing(shop):
    paths = ["../x.py", "/x.py", "", "shop", "shop/prices.py/x", "x" * 300, "tests/visible.py"]
    edits = [call("edit", path=path, old="", new="x") for path in paths]
    edits += [call("edit", path=path, old="x", new="y") for path in ("shop/prices.py", "tests/secret.py")]
    seen, verdict = shop.play(*edits, FIX, SUBMIT)
    assert all(text.startswith("Error: ") for text in seen[: len(edits)]) and verdict.success


def test_a_fork_has_files_of_its_own(shop):
    async def verdicts():
        async with Attempt(shop.world, shop.tasks[0]) as trunk, await trunk.fork() as branch:
            await branch.replay([FIX, SUBMIT])
            await trunk.replay([SUBMIT])
            return await trunk.succeeded(), await branch.succeeded()

    assert asyncio.run(verdicts()) == (False, True)


def test_a_question_of_ones_own_gets_the_change_as_its_answer(shop):
    task = shop.environment.ask("Swap them.", shop.assets, None)
    seen, verdict = shop.play(call("edit", path="shop/spare.py", old="a - b", new="b - a"), SUBMIT, task=task)
    assert seen[1].endswith("-    return a - b\n+    return b - a") and verdict is None


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"test_command": "python -m absent"}, "(?s)fails in the sandbox with no bug put in.*No module named absent"),
        ({"test_command": "true"}, r"no bug makes a task \(2 bug not caught"),
        ({"test_command": COMMAND, "hidden": ["tests/typo.py"]}, "tests/typo.py, which matches no file"),
        ({"mode": "repository"}, "needs env.test_command"),
        ({}, "If this is a repository, set env.test_command"),
    ],
)
def test_a_repository_that_cannot_work_is_refused_with_the_cause(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        Desk(tmp_path, source=write(tmp_path / "repo", FILES), **options)


def test_files_that_start_with_a_byte_order_mark_make_tasks_too(tmp_path):
    (folder := tmp_path / "windows").mkdir()
    (folder / "lib.py").write_text("def add(a, b): return a + b\n", encoding="utf-8-sig")
    (folder / "test_lib.py").write_text("from lib import add\nassert add(1, 2) == 3\n", encoding="utf-8-sig")
    (task,) = Desk(tmp_path, source=str(folder), test_command="python test_lib.py").tasks
    assert task.input["bug"] == ["lib.py", 1, "\ufeffdef add(a, b): return a - b"]


def test_a_repository_too_large_for_the_sandbox_is_refused(tmp_path):
    source = write(tmp_path / "repo", {"data.txt": "x" * 600_000})
    with pytest.raises(InputError, match=r"more than half of env\.sandbox\.disk"):
        Desk(tmp_path, source=source, test_command="true", sandbox={"use": "bubblewrap", "disk": 1})


def test_a_recorded_conversation_becomes_a_task_whose_user_steps_in_as_they_did(tmp_path):
    before = commit(repo := tmp_path / "repo", FILES)
    check = "from shop.tips import tip\n\nassert tip(50) == 5\n"
    after = commit(repo, {"shop/tips.py": "def tip(x):\n    return x // 10\n", "tests/tips.py": check})
    said = [("user", "Add tips."), ("assistant", "Done."), ("user", "A tenth, please.")]
    row = {"messages": [{"role": role, "content": text} for role, text in said], "before": before, "after": after}
    (log := tmp_path / "log.jsonl").write_text("\n".join(map(json.dumps, [row, row | {"before": after}])))
    options = {"source": str(repo), "test_command": COMMAND, "conversations": str(log), "corrections": 2}
    desk = Desk(tmp_path, **options)
    assert [task.question for task in desk.tasks] == ["Add tips."]
    assert desk.found.dropped == {"tests pass before the change": 1}
    seen, verdict = desk.play(SUBMIT, call("edit", path="shop/tips.py", old="", new="tip = lambda x: x / 10"), SUBMIT)
    assert seen[0] == "A tenth, please." and verdict.success and verdict.signals["corrections"] == 1
    assert asyncio.run(taught(desk.world, desk.tasks[0]))[1]
    log.write_text(json.dumps(row | {"after": "main"}))
    with pytest.raises(InputError, match="line 1: after is 'main', which is not the hash of a commit"):
        Desk(tmp_path, **options)


def test_a_model_can_play_the_user(tmp_path):
    heard = []
    with serving(lambda path, body, headers: heard.append(str(body)) or chat_reply("Look again.")) as url:
        models = {"big": {"use": "endpoint", "url": url, "model": "m"}}
        desk = Desk(tmp_path, models, mode="repository", count=1, corrections=1, user="big")
        seen, verdict = desk.play(SUBMIT, SUBMIT)
    assert seen == ["Look again.", "Submitted."] and not verdict.success and "is wrong." in heard[0]


def test_a_command_gets_each_argument_as_one_word_and_replies_in_json(tmp_path):
    desk = Desk(tmp_path, mode="repository", count=1, commands={"make": {"run": "touch -- {name}"}})
    seen, _ = desk.play(call("make", name="a b; rm lib.py"), call("shell", command="ls"))
    assert json.loads(seen[0]) == {"ok": True, "output": "", "changed": ["a b; rm lib.py"]}
    assert "there is no tool shell" in seen[1]


def test_the_embedded_repositories_keep_the_promises(tmp_path):
    desk = Desk(tmp_path, mode="repository", count=40)
    assert_keeps_promises(desk.environment, desk.tasks, desk.assets, count=20, constants=1)
    assert not desk.play(call("shell", command="echo 'raise SystemExit' > lib.py"), SUBMIT)[1].success
