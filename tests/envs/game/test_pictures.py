import asyncio

import pytest

from tests.envs.promises import taught
from upturn.envs import build_environment
from upturn.envs.game.pictures import picture_of


@pytest.mark.parametrize("game", ["frozen_lake", "sokoban"])
def test_the_same_boards_are_shown_only_as_images(tmp_path, game):
    seeing, reading = (
        build_environment({"name": "game", "game": game, "count": 4, "view": v}) for v in ("image", "grid")
    )
    tasks, as_text = seeing.tasks(tmp_path).tasks, reading.tasks(tmp_path).tasks
    assert [(task.input, task.split) for task in tasks] == [(task.input, task.split) for task in as_text]
    (played, won), (read, _) = (
        asyncio.run(taught(own.world(tmp_path), first)) for own, first in ((seeing, tasks[0]), (reading, as_text[0]))
    )
    shown = [*played.opening[-1]["images"], *(image for _, seen in played.history for image in seen.images)]
    grids = [as_text[0].question, *(seen.text for _, seen in read.history[:-1])]
    assert won and shown == [picture_of(tuple(grid.splitlines())) for grid in grids] and len(set(shown)) == len(shown)
    assert "_" not in "".join([played.opening[-1]["content"], *(seen.text for _, seen in played.history)])
    assert seeing.shows_images and not reading.shows_images
