import json

import pytest

from upturn.envs.mcp.config import Server, read_config
from upturn.errors import InputError

TOKEN = "q7Zx93kLmn04PqrsTuv8Wxyz"


@pytest.fixture
def read(tmp_path):
    def reading(written, encoding="utf-8"):
        text = written if isinstance(written, str) else json.dumps({"mcpServers": {"shop": written}})
        (tmp_path / "mcp.json").write_text(text, encoding)
        return read_config(tmp_path / "mcp.json")

    return reading


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_an_editors_file_is_read_as_it_is(read, encoding):
    text = """{ // Mine.\r
      "inputs": [], "servers": {
        "shop": {"command": "npx", "args": ["a//b", 3,], "env": {"DEBUG": true}, "autoApprove": []}, /* off: */
        "old": {"command": "x", "disabled": true},
        "far": {"type": "streamable-http", "serverUrl": "${SHOP_URL}"},
    }}"""
    shop = Server(command="npx", args=["a//b", "3"], env={"DEBUG": "true"})
    assert read(text, encoding) == {"far": Server(type="http", url="${SHOP_URL}"), "shop": shop}


@pytest.mark.parametrize(
    "settings",
    [
        {"env": {"API_KEY": "hunter2"}},
        {"env": {"ANYTHING": TOKEN}},
        {"env": {"DATABASE": "postgres://me:hunter2@localhost/db"}},
        {"env": {"A": "${SHOP_TOKEN:-hunter2}"}},
        {"env": {"API_KEY": "${SHOP:-hunter2}"}},
        {"env": {"API_KEY": ["hunter2"]}},
        {"env": "API_KEY=hunter2"},
        {"args": ["--password", "hunter2"]},
        {"args": ["--api-key=hunter2"]},
        {"args": ["--header", "Authorization: Bearer hunter2"]},
        {"args": [f"--{TOKEN}", TOKEN]},
        {"command": None, "url": "http://localhost/mcp?token=hunter2"},
        {"command": None, "url": f"http://localhost/{TOKEN}/mcp"},
        {"command": None, "url": "http://localhost/mcp", "headers": {"X-Who": "Bearer hunter2"}},
    ],
)
def test_a_secret_that_is_written_out_is_refused_and_not_repeated(read, settings):
    with pytest.raises(InputError, match=r"mcp\.json: shop") as refusal:
        read({"command": "x"} | settings)
    assert "hunter2" not in str(refusal.value) and TOKEN not in str(refusal.value)


def test_variables_and_ordinary_settings_are_no_secrets(read, tmp_path):
    (tmp_path / TOKEN).touch()
    args = ["-y", "@modelcontextprotocol/server-filesystem@2025.8.21", "--token", "${T}", str(tmp_path / TOKEN)]
    env = {"AUTH": "Bearer ${env:T}", "USE_AUTH": "false", "MAX_TOKENS": "4096", "MODE": "${MODE:-fast}"}
    assert read({"command": "npx", "args": args, "env": env})["shop"].env == env


def test_a_file_of_secrets_is_not_copied_into_the_assets(opened, pantry, tmp_path):
    (tmp_path / "files").mkdir()
    (tmp_path / "files" / ".env").write_text("KEY=hunter2")
    with pytest.raises(InputError, match=r"\.env may hold secrets"):
        opened(**pantry | {"files": str(tmp_path / "files")})


def test_neither_the_table_of_tasks_nor_the_project_is_copied_to_the_agent(opened, pantry, tmp_path):
    with pytest.raises(InputError, match=r"tasks\.jsonl holds the tasks' answers"):
        opened(**pantry | {"files": pantry["files"].removesuffix("files")})
    with pytest.raises(InputError, match="assets holds the tasks' answers"):
        opened(**pantry | {"files": str(tmp_path)})


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("[]", "expected"),
        ('{"mcpServers": {\n"a": }}', "line 2"),
        ({}, "it needs a command"),
        ({"comand": "x"}, "did you mean command"),
        ({"command": "x", "url": "http://localhost:1/mcp"}, r"needs \$\{PORT\}"),
        ({"command": "x", "cwd": "/srv"}, "see env.files"),
        ({"command": "x", "args": ["${input:folder}"]}, "only an editor can ask"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(read, written, message):
    with pytest.raises(InputError, match=rf"mcp\.json.*{message}"):
        read(written)
