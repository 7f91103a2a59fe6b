from dataclasses import replace
from statistics import fmean

from upturn.demonstrations.densest import Densest
from upturn.demonstrations.scout import Scout
from upturn.engines.rendering import Renderer
from upturn.envs import build_environment
from upturn.envs.game import GameEnvironment
from upturn.rollout.agents.tool_loop import ToolLoop
from upturn.rollout.demonstrations import Classroom
from upturn.settings import EpisodeSettings


def lake(tokenizer, folder):
    environment = build_environment({"name": "game", "count": 60, "levels": ["easy", "medium"]})
    tasks = environment.tasks(folder).split("train")
    return Classroom(environment, folder, tasks, Renderer(tokenizer, "tags"), ToolLoop(), EpisodeSettings(max_turns=8))


def test_the_densest_demonstrations_have_more_calls(tokenizer, tmp_path):
    room = lake(tokenizer, tmp_path)
    (dense, dropped), (plain, _) = Densest()(room, 6), room.demonstrate(6)
    lengths = [fmean(len(group.episodes[0].turns) for group in groups) for groups in (dense, plain)]
    assert len(dense) == 6 and dropped == {"few calls": 18} and lengths[0] == 4 > lengths[1]


def test_a_scout_learns_the_lake_with_no_teacher(tokenizer, tmp_path, monkeypatch):
    monkeypatch.delattr(GameEnvironment, "teacher")
    room = lake(tokenizer, tmp_path)
    room = replace(room, tasks=room.tasks[:60])
    kept, _ = Scout(episodes=800)(room, 60)
    assert len(kept) > 40 and kept[0].episodes[0].turns[0].message["content"].startswith("<move>")
