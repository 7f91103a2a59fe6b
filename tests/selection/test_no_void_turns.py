from dataclasses import replace

from tests.doubles import TASK, ScriptedSampler, runner_for
from upturn.recipes import build_recipe
from upturn.scores import ScoredGroup
from upturn.settings import RlSettings

WON, LOST = ["<write>x</write>", "<finish></finish>"], ["<write>y</write>", "<finish></finish>"]
VOID = ["<write>y</write>", "Let me think.", "<finish></finish>"]


def test_a_void_turn_ends_its_episode_which_counts_in_the_baseline_and_is_not_trained_on(tokenizer):
    recipe = build_recipe(RlSettings(recipe="simpletir"))

    def play(replies):
        runner = runner_for(tokenizer, ScriptedSampler(tokenizer, lambda _, turn: replies[turn]))
        groups = replace(runner, agent=recipe.agent).collect(
            [TASK], step=replies[0] + replies[1], size=1, temperature=1
        )
        return groups[0].episodes[0]

    won, lost, void = episodes = tuple(map(play, (WON, LOST, VOID)))
    assert len(void.turns) == 2 and not void.verdict.success
    groups = [ScoredGroup(TASK, episodes, (1.0, 0.0, 0.0)), ScoredGroup(TASK, (void, void), (0.0, 0.0))]
    (kept,) = recipe.select[0]([recipe.credit(group) for group in groups])
    assert kept.by_episode.keys() == {won.id, lost.id}
    assert abs(kept.by_episode[won.id][0] + 2 * kept.by_episode[lost.id][0]) < 1e-9
