from pathlib import Path

import pytest

from tests.own_parts import Choice, Words
from upturn.errors import UpturnError
from upturn.evaluation import policies


def test_errors_are_counted_over_all_shards(bench, monkeypatch):
    tasks, opened = Words().tasks(Path()).tasks[:17], []  # Shards of 8, 8 and 1.
    changes = {"episode.concurrency": 1, "episode.max_reply_tokens": 1, "episode.max_turns": 1, "evaluation.samples": 1}
    settings = bench.settings("grpo", "tests.own_parts:Words", **changes, **{"episode.max_error_share": 0.2})

    async def opening(self):
        opened.append(self.task)
        if self.task in failing:
            raise ConnectionError("down")
        return [{"role": "user", "content": "a"}]

    monkeypatch.setattr(policies, "EPISODES_AT_ONCE", 1)
    monkeypatch.setattr(Choice, "opening", opening)
    failing = [*tasks[:2], tasks[-1]]
    groups = policies.evaluate(settings, None, tasks, Path(), label="base")
    assert [group.task for group in groups if group.episodes[0].error] == failing

    failing, opened[:] = tasks[:4], []
    with pytest.raises(UpturnError, match="4 of 8 episodes"):
        policies.evaluate(settings, None, tasks, Path(), label="base")
    assert tasks[8] not in opened
