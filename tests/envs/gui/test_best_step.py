from dataclasses import replace

from tests.doubles import runner_for
from tests.envs.gui.test_episodes import from_home, gui, taught
from tests.rollout.forking import assert_forks_equal_replays
from upturn.engines.sampler import Sample
from upturn.rollout.agents.best_step import RATER, BestStep
from upturn.rollout.script import Script
from upturn.tools import ToolCall


class RightInTheMiddle(Script):
    """Of three candidates, the second is right. The rater knows, and has no digit for the first."""

    def __init__(self, calls):
        super().__init__()
        self.calls, self.drawn, self.rated = calls, 0, 0

    async def __call__(self, play, request):
        if play.cue.chat.role == RATER:
            assert min(request.prompt) < 0  # It sees the screen.
            said, self.rated = ("No idea.", "I say 8.", "3")[self.rated % 3], self.rated + 1
        else:
            candidates = ("Hm.", self.calls[len(play.log)], ToolCall("back", {}))
            said, self.drawn = candidates[self.drawn % 3], self.drawn + 1
        ids = play.cue.chat.renderer.write(said)
        return Sample(ids, (-1.0,) * len(ids), 0)


def test_only_the_best_rated_reply_reaches_the_app_and_stays_in_the_context(seeing):
    world, tasks = gui()
    calls = taught(world, task := from_home(tasks, "click click"))[0].calls
    runner = runner_for(seeing, RightInTheMiddle(calls), environment=world.environment, max_tokens=9999)
    (episode,) = replace(runner, agent=BestStep()).collect([task], step=1, size=1, temperature=1.0)[0].episodes
    assert episode.verdict.success and episode.verdict.signals["moves"] == 2
    assert [turn.role for turn in episode.turns] == (["agent"] * 3 + [RATER] * 3 + ["agent"]) * 2
    last = runner.renderer.decode(episode.turns[-1].prompt_ids)
    assert "Hm." not in last and "digit" not in last and episode.turns[6].message["content"] in last


def test_a_fork_equals_a_replay(seeing, tmp_path):
    world, tasks = gui()
    assert_forks_equal_replays(seeing, world.environment, tmp_path, [from_home(tasks, "click click")], BestStep())
