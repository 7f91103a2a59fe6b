from tests.envs.promises import assert_keeps_promises
from upturn.envs import build_environment


def test_the_embedded_tasks_keep_the_promises(tmp_path):
    environment = build_environment({"name": "sql", "databases": 10, "queries": 100})
    assert_keeps_promises(environment, environment.tasks(tmp_path).tasks, tmp_path)
