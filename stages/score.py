"""Turn the rollout's evidence into rewards."""

from upturn.project.stage import Stage
from upturn.recipes import recipe_of
from upturn.rewards import score
from upturn.store.credit import write_scores
from upturn.store.files import REPORT, read_report
from upturn.store.tables import read_groups


def run(stage: Stage) -> None:
    settings, groups = stage.settings, read_groups(stage.of_round("rollout"))
    rewards = recipe_of(settings, read_report(stage.of_round("rollout") / REPORT)["phase"]).rewards
    write_scores(stage.output, score(groups, rewards, settings.episode.max_error_share))
