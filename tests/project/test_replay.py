import json
import sys

from tests.project.helpers import make_project, run, run_stages
from upturn.project import layout
from upturn.project.params import load_settings
from upturn.project.reporting import report_page
from upturn.store.tables import episode_folders, read_groups


def test_asynchronous_rounds_hand_their_episodes_on_and_replay_exactly(tmp_path, model_folder, monkeypatch, request):
    changes = {"rl.staleness": 2, "rl.steps_per_round": 2, "rounds": 2, "episode.max_reply_tokens": 12}
    project = make_project(tmp_path / "project", model_folder("llama"), changes | {"sft.demonstrations": 0})
    monkeypatch.chdir(project)
    monkeypatch.syspath_prepend(project)
    request.addfinalizer(lambda: sys.modules.pop("own_parts", None))
    run_stages(2)
    episodes = [e for folder in episode_folders(layout.ROUNDS) for group in read_groups(folder) for e in group.episodes]
    assert len(episodes) == len({episode.id for episode in episodes}) == 4 * 2 * 3
    handed_on = read_groups(layout.policy_after(2) / "steps/3")[0].episodes[0]
    assert int(handed_on.id.partition("/")[0]) <= 3 and handed_on.id in report_page(load_settings())

    assert json.loads(run(project, "upturn", "replay", "--json").stdout)["equal"]
    (rewards := layout.policy_after(2) / "steps/4").rename(rewards.with_name("gone"))
    assert "the weights differ" in run(project, "upturn", "replay", "2", status=1).stderr
    assert "no round 3" in run(project, "upturn", "replay", "3", status=2).stderr
