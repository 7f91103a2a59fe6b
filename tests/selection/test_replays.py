import json
from random import Random

import pytest

from tests.groups import credited_as, group_of, task_named
from upturn.errors import InputError
from upturn.selection.replays.best import Best
from upturn.selection.replays.recent import Recent
from upturn.selection.replays.successes import Successes


def added(replay, groups=()):
    return sorted(name for credited in replay.after_credit(groups, Random(0)) for name in credited.by_episode)


def test_an_old_success_joins_only_a_group_of_its_task_that_only_fails():
    replay, failed = Successes(per_task=1), group_of([0, 0, 0])
    replay.observe([credited_as([1, 0], prefix="older"), credited_as([0, 2], prefix="newer")])
    mended = replay.before_credit(failed, Random(0))
    assert mended.rewards == (0, 0, 2) and mended.episodes[-1].id == "newer1"
    for group in (group_of([0, 1]), group_of([0, 0], task=task_named("other"))):
        assert replay.before_credit(group, Random(0)) == group


def test_the_best_come_back_once():
    replay, fresh = Best(stored=0.5, share=0.5), [credited_as([0, 0])]
    replay.observe([credited_as([1, 3, -2, 0.5])])
    assert [added(replay, fresh) for _ in range(3)] == [["1"], ["0"], []]


def test_a_buffer_forgets_the_oldest_and_comes_back_from_its_files(tmp_path):
    replay, loaded = Recent(capacity=2), Recent()
    replay.observe([credited_as([[1, 0.1], 2, [0.3, 0.7]], sizes=[[1, 1], [2], [1, 3]])])
    replay.save(tmp_path)
    loaded.load(tmp_path)
    assert not any(tmp_path.rglob("episodes.parquet"))
    assert added(replay) == ["1", "2"] and loaded.after_credit([], Random(0)) == replay.after_credit([], Random(0))
    (tmp_path / "credit.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(InputError, match="upgrade upturn"):
        loaded.load(tmp_path)
