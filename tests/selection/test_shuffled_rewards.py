from collections import Counter

from tests.doubles import TASK, episode_of
from tests.groups import by_token, group_of, near
from upturn.credit.dual_track import DualTrack
from upturn.scores import ScoredGroup
from upturn.selection.selectors.shuffled_rewards import ShuffledRewards


def test_every_episode_is_as_likely_to_get_the_winners_reward():
    def shuffled(step):
        episodes = tuple(episode_of(f"{step}/{number}") for number in range(4))
        parts = {episode.id: {"verdict": float(episode is episodes[0])} for episode in episodes}
        return ShuffledRewards().before_credit(ScoredGroup(TASK, episodes, (1.0, 0.0, 0.0, 0.0), parts))

    groups = [shuffled(step) for step in range(800)]
    assert all(sorted(group.rewards) == [0, 0, 0, 1] and list(group.rewards) == group.outcomes() for group in groups)
    winners = Counter(group.rewards.index(1) for group in groups)
    assert all(160 < winners[place] < 240 for place in range(4)) and shuffled(0) == groups[0]


def test_an_estimator_still_finds_the_reward_that_it_names():
    group = ShuffledRewards().before_credit(group_of([[0, 1], [0]], signals=[[{"end": 1}, {}], [{"end": 1}]]))
    credited = DualTrack(reward="turns", ends_at=["end"]).assign(group)
    assert by_token(credited, credited.tracks["early"]) == near([2 * reward - 1 for reward in group.rewards])
