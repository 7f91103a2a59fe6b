from upturn.images import images_of
from upturn.records import Episode, Task, Turn, text_of
from upturn.rewards import Reward


class RepeatCost(Reward):
    """-1 for each turn that says what an earlier one said, case and spaces aside, and gets the same result."""

    def __call__(self, task: Task, episode: Episode) -> list[float]:
        first: dict[tuple[str, ...], int] = {}
        keys = (("".join(text_of(t.message).lower().split()), *_results(t)) for t in episode.turns)
        return [-1.0 if first.setdefault(key, place) < place else 0.0 for place, key in enumerate(keys)]


def _results(turn: Turn) -> list[str]:
    return [part for message in turn.observation for part in (text_of(message), *images_of(message))]
