from pathlib import Path

from upturn.project.checkouts import anchored, uncommitted_files
from upturn.project.commands import git
from upturn.settings import Settings


def test_uncommitted_files_have_their_real_names_and_a_renamed_one_has_both(project):
    Path("größe.py").touch()
    git("mv", "stages/score.py", "stages/scoring.py")
    assert {"größe.py", "stages/score.py", "stages/scoring.py"} <= set(uncommitted_files())


def test_a_checkout_reads_the_projects_test_sets(tmp_path):
    sets = {"hard": {"source": "hard.csv"}}
    settings = Settings.read({"env": {"name": "math", "source": "easy.csv"}, "evaluation": {"sets": sets}})
    paths = {"env.source": "easy.csv", "evaluation.sets.hard.source": "hard.csv"}
    assert anchored(settings, tmp_path) == {key: str(tmp_path / name) for key, name in paths.items()}
