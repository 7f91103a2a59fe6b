import json

import pytest

from tests.envs.promises import assert_keeps_promises
from tests.envs.service.talking import Service, model
from upturn.envs.service.tables.database import NOW, Database
from upturn.envs.service.tables.desk import TableDesk
from upturn.envs.service.tables.drafts import KINDS
from upturn.errors import InputError
from upturn.tools import BadCall, ToolCall

CLUB = """
    CREATE TABLE team (id INTEGER PRIMARY KEY, name TEXT UNIQUE NOT NULL, crest BLOB);
    CREATE TABLE player (
        id INTEGER PRIMARY KEY, age INTEGER CHECK (age > 0), months AS (age * 12), since DEFAULT CURRENT_TIMESTAMP,
        team_id REFERENCES team DEFERRABLE INITIALLY DEFERRED
    );
    CREATE TABLE "fan ""club" ("the key" TEXT, n INT, team REFERENCES TEAM(ID) ON DELETE CASCADE,
        PRIMARY KEY ("the key", n)) WITHOUT ROWID;
    CREATE TABLE log (what TEXT, at TEXT);
    CREATE TABLE token (id BLOB PRIMARY KEY);
    CREATE TRIGGER noted AFTER UPDATE ON team BEGIN INSERT INTO log VALUES (NEW.name, datetime('now', '+1 day')); END;
    CREATE TRIGGER endless AFTER UPDATE ON player WHEN NEW.age = 99 BEGIN
        SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i FROM n); END;
    CREATE TRIGGER undone BEFORE UPDATE ON player WHEN NEW.age = 98 BEGIN SELECT RAISE(ROLLBACK, 'too old'); END;
    INSERT INTO team VALUES (1, 'Ajax', x'00'), (2, 'Bari', NULL);
    INSERT INTO player VALUES (1, 20, '2001', 1);
    INSERT INTO "fan ""club" VALUES ('a', 1, 2);
"""


@pytest.fixture
def desk(make_database):
    database = Database(make_database(CLUB))
    yield TableDesk(database, list(database.tables))
    database.close()


def run(desk, tool, **arguments):
    return desk.run(ToolCall(tool, arguments)).text


def test_tasks_of_every_kind_come_from_a_database_which_stays_as_it_is(shop, tmp_path):
    before, service = shop.read_bytes(), Service(tmp_path / "assets", source=str(shop), count=150)
    assert {task.tags[0] for task in service.tasks} == set(KINDS) and shop.read_bytes() == before
    shop.unlink()
    assert_keeps_promises(service.environment, service.tasks, service.assets, count=100)


def test_a_request_holds_every_value_that_cannot_be_looked_up_and_another_value_fails(shop, tmp_path):
    service = Service(tmp_path / "assets", source=str(shop), count=80)
    for task in service.tasks:
        actions, facts = task.reference["actions"], task.reference.get("facts", [])
        known = " ".join([task.question, *(fact["answer"] for fact in facts)])
        assert all(fact["value"] in fact["answer"] for fact in facts)
        for (_, arguments), seen in zip(actions, service.play(task, *actions)[0], strict=True):
            assert all(str(value) in known for value in arguments.values())
            known += seen.text
        name, arguments = actions[-1]
        if not name.startswith("find"):
            for column, value in arguments.items():
                assert not service.passes(task, *actions[:-1], (name, arguments | {column: value * 2}))


@pytest.mark.parametrize(
    ("tool", "arguments", "cause"),
    [
        ("update_team", {"id": 1, "name": "Bari"}, "UNIQUE"),
        ("update_team", {"id": 7, "name": "Como"}, "no such row"),
        ("update_team", {"id": 1}, "no change"),
        ("update_team", {"id": 1, "name": "\ud800"}, "surrogates"),
        ("update_player", {"id": 1, "age": 0}, "CHECK"),
        ("update_player", {"id": 1, "age": 10**30}, "too large"),
        ("update_player", {"id": 1, "age": 98}, "too old"),
        ("update_player", {"id": 1, "age": 99}, "interrupted"),
        ("update_player", {"id": 1, "team_id": 7}, "FOREIGN KEY"),
        ("delete_team", {"id": 1}, "FOREIGN KEY"),
    ],
)
def test_the_databases_own_rules_hold(desk, tool, arguments, cause):
    assert cause in run(desk, tool, **arguments) and not desk.state.changes()
    assert run(desk, "update_player", id=1, age=21) == "OK"


def test_values_stay_values_and_only_known_columns_are_taken(desk):
    assert run(desk, "find_team", name="' OR 1 --") == "No row matches."
    assert json.loads(run(desk, "find_team", name="AJAX")) == {"id": 1, "name": "Ajax"}
    for arguments in ({"id": 1, "months": 1}, {"id": 1, "age = 1 --": 1}, {"id": 1, "age": [1]}):
        with pytest.raises(BadCall):
            run(desk, "update_player", **arguments)
    assert "find_token" not in desk.tools


def test_triggers_and_cascades_count_as_changes_and_see_a_clock_that_stands(desk):
    assert json.loads(run(desk, "add_player", age=2)) == {"id": 2, "age": 2, "months": 24, "since": NOW}
    run(desk, "update_team", id=1, name="Como")
    run(desk, "delete_team", id=2)
    changes = desk.state.changes()
    assert ("log", "[1]", "at", "2030-01-02 12:00:00") in changes and ('fan "club', '["a", 1]', None, None) in changes


def test_an_episode_sees_its_own_writes_and_no_others(desk):
    other = desk.fork()
    run(desk, "add_team", name="Como")
    assert [run(one, "find_team", id=3) for one in (desk, other)] == ['{"id": 3, "name": "Como"}', "No row matches."]


def test_a_column_may_have_no_name_as_one_imported_from_a_data_frame_has(make_database, tmp_path):
    script = """CREATE TABLE car ("" TEXT, gears INT); INSERT INTO car VALUES ('Fiat', 4), ('Lotus', 5);"""
    service = Service(tmp_path / "assets", source=str(make_database(script)), count=4)
    task = next(task for task in service.tasks if task.tags[0] != "tell")
    assert service.passes(task, *task.reference["actions"])


def test_a_write_whose_outcome_is_random_makes_no_task(make_database, shop_script, tmp_path):
    trigger = "CREATE TRIGGER t AFTER INSERT ON item BEGIN UPDATE item SET price = random() WHERE id = NEW.id; END;"
    service = Service(tmp_path / "assets", source=str(make_database(shop_script + trigger)), count=60)
    assert service.found.dropped["the same writes give another state"] and "add_item" not in str(service.tasks)


def test_no_task_asks_for_a_value_that_the_verdict_cannot_tell_from_another(make_database, tmp_path):
    rows = ", ".join(f"('Donor {n}', '{kind}')" for n, kind in enumerate(["B+", "B-", "O+", "AB+"] * 3))
    source = make_database(f"CREATE TABLE donor (name TEXT, blood TEXT); INSERT INTO donor VALUES {rows};")
    tasks = Service(tmp_path / "assets", source=str(source), count=60).tasks
    assert {text for task in tasks for text in task.reference.get("statements", ())} == {"O+", "AB+"}


def test_the_user_tells_a_new_value_to_one_who_asks_in_everyday_words(shop, tmp_path):
    service = Service(tmp_path / "assets", source=str(shop), count=30, withheld=1.0)
    (fact,) = (task := service.tagged("update", "asks")).reference["facts"]
    for question in ("What should I change it to?", "What would you like it to be?", "To what?"):
        assert service.play(task, question)[0][0].text == fact["answer"]


def test_a_question_of_ones_own_gets_the_tools_of_the_table_named(shop, tmp_path):
    service = Service(tmp_path / "assets", source=str(shop), count=5)
    assert service.environment.ask("?", service.assets, None).input["tables"] == ["item", "maker"]
    with pytest.raises(InputError, match="did you mean maker"):
        service.environment.ask("?", service.assets, "shop/makers")


def test_an_unusable_source_is_refused(make_database, tmp_path):
    (tmp_path / "notes.db").write_text("not a database")
    empty = make_database("CREATE TABLE t (a)")
    (folder := tmp_path / "sheets").mkdir()
    (folder / "people.csv").write_text("name,age\nAnn,30\n")
    causes = {tmp_path / "notes.db": "not a SQLite", empty: "no table has rows", folder: "load them into SQLite"}
    for source, cause in causes.items():
        with pytest.raises(InputError, match=f"{source.name}: .*{cause}"):
            Service(tmp_path / "assets", source=str(source))


def test_a_designers_script_is_sent_back_until_it_runs_and_reaches_no_file(shop_script, tmp_path):
    faults = []

    def reply(messages):
        if messages[1]["content"] == "a maze":
            return f"ATTACH '{tmp_path}/other.db' AS other; CREATE TABLE other.t (a);"
        faults.append(messages[-1]["content"])
        return f"Here:\n```sql\n{shop_script}\n```" if len(messages) > 2 else "CREATE TABEL t"

    with model(reply) as models:
        service = Service(tmp_path / "assets", models, designer="m", scenarios=["a maze", "a shop"], count=10)
    assert "syntax error" in faults[1] and service.found.dropped["the designer's script does not run"] == 1
    assert {task.input["database"] for task in service.tasks} == {"scenario_2"} and not (tmp_path / "other.db").exists()
