"""Turn the rollout's evidence into rewards, a shard at a time."""

from contextlib import closing

from upturn.project.stage import Stage
from upturn.recipes import recipe_of
from upturn.scoring import Scoring
from upturn.store.credit import write_score_shards
from upturn.store.files import REPORT, read_report
from upturn.store.tables import group_shards


def run(stage: Stage) -> None:
    rollout = stage.of_round("rollout")
    rewards = recipe_of(stage.settings, phase := read_report(rollout / REPORT)["phase"]).rewards
    with closing(Scoring(stage.settings)) as scoring:
        write_score_shards(stage.output, scoring(group_shards(rollout), rewards, phase))
