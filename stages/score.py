"""Turn the rollout's evidence into rewards."""

from upturn.project.stage import Stage
from upturn.recipes import build_recipe
from upturn.rewards import score
from upturn.store.tables import read_groups, write_scores


def run(stage: Stage) -> None:
    settings, groups = stage.settings, read_groups(stage.of_round("rollout"))
    rewards = build_recipe(settings.rl, settings.models).rewards
    write_scores(stage.output, score(groups, rewards, settings.episode.max_error_share))
