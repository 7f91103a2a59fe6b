from itertools import pairwise

import numpy as np
import pytest
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFilter

from upturn.envs.draw.similarity import similarity
from upturn.images import Image

SIDE = 256


def disc(x=80, radius=50, colour="red", ground="white"):
    picture = Pillow.new("RGB", (SIDE, SIDE), ground)
    ImageDraw.Draw(picture).circle((x, 128), radius, colour)
    return Image.of(picture)


def of_array(values):
    return Image.of(Pillow.fromarray(np.broadcast_to(values, (SIDE, SIDE)).astype(np.uint8)))


@pytest.fixture(scope="module")
def targets(draw):
    chosen = [(own, task) for own in (draw(), draw(language="matplotlib")) for task in own.tasks(None).tasks[:3]]
    return [*(own.target_of(task, None) for own, task in chosen), disc(colour="yellow", ground="navy")]


def test_what_is_not_a_drawing_of_the_target_scores_about_nothing(targets):
    noise, stripes = np.random.default_rng(0).integers(0, 256, (SIDE, SIDE)), np.arange(SIDE) // 4 % 2 * 255
    for target in targets:
        picture = target.picture()
        fills = ["white", "black", "red", "navy", picture.resize((1, 1)).getpixel((0, 0))]
        assert similarity(target, target) == 1
        assert [similarity(Image.of(Pillow.new("RGB", picture.size, fill)), target) for fill in fills] == [0] * 5
        assert similarity(Image.of(picture.filter(ImageFilter.GaussianBlur(picture.width / 25))), target) < 0.05
        assert similarity(of_array(noise), target) < 0.05 and similarity(of_array(stripes), target) < 0.05


def test_a_target_without_edges_still_pays_nothing_for_a_flat_fill():
    ramp = of_array(np.arange(SIDE))
    assert [similarity(of_array(grey), ramp) for grey in (0, 60, 128, 255)] == [0] * 4
    assert similarity(of_array(np.arange(SIDE) * 0.9 + 13), ramp) > 0.7


@pytest.mark.parametrize(
    "departures",
    [
        [{"x": x} for x in range(80, 181, 5)],
        [{"radius": radius} for radius in range(50, 7, -3)],
        [{"radius": radius} for radius in range(50, 81, 3)],
        [{"colour": (255 - blue, 0, blue)} for blue in range(0, 256, 15)],
        [{"colour": (255, pale, pale)} for pale in range(0, 256, 15)],
    ],
)
def test_it_falls_steadily_with_the_place_the_size_and_the_colour(departures):
    levels = [similarity(disc(**own), disc()) for own in departures]
    assert levels[0] == 1 and levels[-1] < 0.4
    assert all(0 < before - after < 0.25 for before, after in pairwise(levels)), levels
