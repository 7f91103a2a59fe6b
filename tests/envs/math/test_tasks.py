import json
from collections import Counter

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.envs.promises import assert_keeps_promises, measure
from upturn.envs import build_environment
from upturn.envs.math.gym import PROGRAMS
from upturn.envs.math.sources import program_from
from upturn.errors import InputError


def made(folder, **options):
    environment = build_environment({"name": "math", **options})
    return environment, environment.tasks(folder / "assets")


def read(folder, text, name="rows.jsonl", **options):
    (folder / name).write_text(text if isinstance(text, str) else "\n".join(map(json.dumps, text)))
    return made(folder, source=str(folder / name), **options)


@pytest.mark.parametrize("synthesis", ["words", "targets"])
def test_synthesised_tasks_keep_the_promises(tmp_path, synthesis):
    environment, found = made(tmp_path, synthesis=synthesis, problems=1200)
    assert len({task.family for task in found.tasks}) >= 1000
    assert_keeps_promises(environment, found.tasks, tmp_path / "assets", count=50)


def test_the_teacher_solves_every_kind_from_reasoning_gym(tmp_path):
    environment, found = made(tmp_path, synthesis="gym", levels=[1], problems=60)
    one_each = {task.tags[0]: task for task in found.tasks}
    assert one_each.keys() == PROGRAMS.keys()
    figures = measure(environment, list(one_each.values()), tmp_path / "assets", len(one_each), constants=1)
    assert (figures["teacher"], figures["idle"]) == (1, 0)


def test_a_task_of_reasoning_gym_that_is_not_listed_is_refused():
    with pytest.raises(InputError, match="countdown is not among those of gym"):
        build_environment({"name": "math", "synthesis": "gym", "kinds": ["countdown"]})


def test_more_problems_keep_the_earlier_ones_and_another_seed_gives_others(tmp_path):
    few, many, other = (made(tmp_path, problems=n, seed=seed)[1].tasks for n, seed in [(50, 0), (300, 0), (50, 1)])
    assert many[:50] == few and not {task.id for task in few} & {task.id for task in other}
    assert max(Counter(task.reference for task in many).values()) <= 9
    assert {task.tags for task in made(tmp_path, problems=9, kinds=["price"])[1].tasks} == {("price",)}


def test_a_worked_solution_is_rewritten_as_code_which_the_teacher_runs(tmp_path):
    solution = "She has 16-7 = <<16-7=9>>9 left.\nShe earns 9*2 = $<<9*2=18>>18.\n#### 18"
    assert program_from(solution, "18") == "a = 16-7\na*2"
    rows = [{"question": "How much?", "answer": solution}, {"question": "And now?", "answer": "<<2*3=7>>\n#### 7"}]
    environment, found = read(tmp_path, rows)
    assert [task.reference for task in found.tasks] == ["18", "7"]
    assert [measure(environment, [task], tmp_path / "assets")["teacher"] for task in found.tasks] == [1, 0]


def test_the_layouts_of_math_and_verl_and_a_table_of_ones_own_are_read(tmp_path):
    row = {"problem": "Half?", "solution": r"It is $\boxed{\frac{1}{2}}$.", "level": "Level 2", "type": "Algebra"}
    (task,) = read(tmp_path, [row])[1].tasks
    assert (task.question, task.reference, task.tags) == ("Half?", r"\frac{1}{2}", ("algebra", "level 2"))
    verl = {"prompt": [{"role": "user", "content": "Two?"}], "reward_model": {"ground_truth": "2"}}
    pq.write_table(pa.Table.from_pylist([verl]), tmp_path / "verl.parquet")
    own = read(tmp_path, "Frage;Antwort\nTwo?;2\n", "own.csv", columns={"question": "Frage", "answer": "Antwort"})
    for _, found in (made(tmp_path, source=str(tmp_path / "verl.parquet")), own):
        assert [(task.question, task.reference) for task in found.tasks] == [("Two?", "2")]


def test_rows_without_a_clear_answer_are_counted_and_a_missing_column_is_named(tmp_path):
    answers = [0, "", "We add 3 apples to 4 pears and are done"]
    found = read(tmp_path, [{"question": f"Q{n}?", "answer": answer} for n, answer in enumerate(answers)])[1]
    assert [task.reference for task in found.tasks] == ["0"] and list(found.dropped.values()) == [1, 1]
    with pytest.raises(InputError, match=r"rows\.jsonl.*env\.columns\.answer"):
        read(tmp_path, [{"question": "Two?", "outcome": 2}])


def test_numbers_as_spreadsheets_write_them_are_read_or_else_warned_of(tmp_path, caplog):
    def references(delimiter, *answers):
        rows = "".join(f"Q{n}?{delimiter}{answer}\n" for n, answer in enumerate(answers))
        return [task.reference for task in read(tmp_path, f"question{delimiter}answer\n{rows}", "a.csv")[1].tasks]

    assert references("\t", "1\xa0234.5", "5-", "2-Jan", "1,250") == ["1234.5", "-5", "1,250"] and not caplog.text
    assert references(";", "2,5", "1.234.000", "1,250", "x, y") == ["2.5", "1234000", "1.250", "x, y"]
    for unclear, reading in [("-2,1", "is taken for a list"), ("(5)", "is not taken for a negative")]:
        assert references("\t", "1", unclear)[1] == unclear
        assert f"a.csv, line 3: the answer {unclear} {reading}" in caplog.text
