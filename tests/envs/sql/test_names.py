import asyncio

import pytest

from upturn.envs import build_environment
from upturn.envs.attempt import Attempt
from upturn.tools import ToolCall

GOLD = "SELECT i.title FROM item AS i JOIN maker m ON i.maker_id = m.id WHERE city = 'price' OR city = 'Oslo'"


@pytest.fixture
def signals(shop, tmp_path):
    (tmp_path / "own.csv").write_text(f"question,query\nWhich?,{GOLD}\n")
    options = {"name": "sql", "source": str(shop), "questions": str(tmp_path / "own.csv"), "propose": True}
    environment = build_environment(options)
    (task,) = environment.tasks(tmp_path / "assets").tasks

    async def played(calls):
        async with Attempt(environment.world(tmp_path / "assets"), task) as attempt:
            await attempt.replay([ToolCall(name, dict([argument])) for name, *argument in calls])
            return (await attempt.instance.verdict()).signals

    yield lambda *calls: asyncio.run(played(calls))
    environment.close()


def test_names_are_the_share_of_tables_and_columns_in_common(signals):
    assert signals(("submit", "sql", GOLD))["names"] == 1
    assert signals(("submit", "sql", 'SELECT "Title", price FROM ITEM'))["names"] == 2 / 7
    assert signals()["names"] == 0


@pytest.mark.parametrize(
    ("proposal", "right"),
    [
        ("item(title, maker_id) maker(id, city)", 1),
        ('MAKER("city",id), item(maker_id, title);', 1),
        ("item(title, maker_id, price) maker(id, city)", 0),
        ("item(title, maker_id, city) maker(id)", 0),
        (")(('", 0),
    ],
)
def test_the_last_proposal_must_be_exact(signals, proposal, right):
    assert signals(("propose", "columns", "item(id)"), ("propose", "columns", proposal))["proposal"] == right


def test_all_four_phases_must_occur_without_an_error(signals):
    start, end = [("schema", "tables", ""), ("propose", "columns", "item")], ("submit", "sql", GOLD)
    tries = [[("query", "sql", GOLD)], [("query", "sql", "SELECT nope")], []]
    assert [signals(*start, *tried, end)["phases"] for tried in tries] == [1, 0, 0]
