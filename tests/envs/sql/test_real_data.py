import pytest

from upturn.envs import build_environment
from upturn.errors import InputError
from upturn.evaluation.grading import grade
from upturn.store.answers import read_answers

WITHOUT_ROWS = ["academic", "geo", "imdb", "music_2", "restaurants", "scholar", "yelp"]


def test_the_grader_agrees_with_the_published_dail_sql_predictions(real_data, tmp_path):
    options = {"name": "sql", "source": str(real_data / "spider")}
    tasks = build_environment(options).tasks(tmp_path)
    answers = read_answers(real_data / "spider_predictions" / "DAIL-SQL+GPT-4.txt", tasks)
    for match, correct in (("strict", 771), ("spider", 809)):
        environment = build_environment(options | {"match": match})
        assert grade(environment, tmp_path, answers) == {
            "correct": pytest.approx(correct, abs=3),
            "graded": 972,
            "skipped": 62,
        }
        assert grade(environment, tmp_path, [(task, task.reference) for task in tasks.split("test")])["correct"] == 972


def test_birds_gold_queries_pass_and_its_predictions_are_read(real_data, tmp_path):
    environment = build_environment({"name": "sql", "source": str(real_data / "bird"), "match": "bird"})
    tasks = environment.tasks(tmp_path)
    assert grade(environment, tmp_path, [(task, task.reference) for task in tasks.tasks])["correct"] == len(tasks.tasks)
    counts = grade(
        environment, tmp_path, read_answers(real_data / "bird" / "predict_mini_dev_gpt-4_sqlite.json", tasks)
    )
    assert (counts["graded"], counts["skipped"]) == (52, 448) and counts["correct"] > 20


def test_every_spider_database_with_rows_gives_tasks(real_data, tmp_path):
    refused, databases = [], sorted(real_data.glob("spider/database/*/*.sqlite"))
    for database in databases:
        try:
            assert build_environment({"name": "sql", "source": str(database), "queries": 20}).tasks(tmp_path).tasks
        except InputError as error:
            assert "no table has any rows" in str(error)
            refused.append(database.stem)
    assert (len(databases), refused) == (163, WITHOUT_ROWS)
