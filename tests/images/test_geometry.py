import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image as Pillow

from tests.doubles import TASK, episode_of, turn_of
from upturn.images.geometry import Box, View
from upturn.images.grounding import grounding
from upturn.rewards.box_overlap import BoxOverlap
from upturn.rewards.box_size import BoxSize
from upturn.rewards.closeness import Closeness
from upturn.rewards.point_in_box import PointInBox
from upturn.tools import BadCall

SHARE = st.floats(0.2, 0.8)


@given(st.integers(200, 900), st.integers(200, 900), SHARE, SHARE, st.integers(90, 700), st.sampled_from([None, 1000]))
def test_a_spot_that_is_seen_in_a_view_maps_back_to_where_it_is(width, height, across, down, side, grid):
    x, y = round(width * across), round(height * down)
    (picture := Pillow.new("L", (width, height))).paste(255, (x - 12, y - 12, x + 12, y + 12))
    view = View.fitting(Box(7, 3, width - 5, height - 11), side, grid, enlarge=True)
    seen = np.asarray(view.of(picture), dtype=float)
    assert max(seen.shape) == side
    rows, columns = np.indices(seen.shape) + 0.5
    centre = [(axis * seen).sum() / seen.sum() for axis in (columns, rows)]
    said = [value * extent / size for value, extent, size in zip(centre, view.extent, view.size, strict=True)]
    assert view.point_in(f"({said[0]:.3f}, {said[1]:.3f})") == pytest.approx((x, y), abs=1)
    assert view.named(view.point(40, 9)) == (40, 9)


@pytest.mark.parametrize("text", ["", "1", "1,2,3", "-1,5", "101,5", "nan,inf", "٣,٤", "9" * 5000 + ",1"])
def test_what_is_no_point_is_a_bad_call(text):
    with pytest.raises(BadCall):
        View(Box(0, 0, 50, 50), (50, 50), 100).point_in(text)


def test_a_box_may_name_any_two_opposite_corners_but_needs_an_area():
    view = View(Box(100, 0, 300, 100), (20, 10))
    assert view.box_in("[x1=15, y1=0, x2=5, y2=10]") == Box(150, 0, 250, 100)
    assert view.spelt(Box(150, 0, 250, 100)) == "5,0,15,10"
    with pytest.raises(BadCall, match="no area"):
        view.box_in("1,1,1,5")


def test_grounding_rewards_by_hand():
    target = Box(0, 0, 10, 10)
    assert grounding(Box(5, 0, 15, 10), target) == pytest.approx(
        {"aimed": 1, "hit": 1, "overlap": 1 / 3, "closeness": np.exp(-0.5), "size_match": 1}
    )
    assert grounding((11, 5), target)["hit"] == grounding(Box(20, 20, 30, 30), target)["overlap"] == 0
    turns = [turn_of(str(n), [1], [2]) for n in range(3)]
    for turn, aim in zip(turns, (Box(0, 0, 10, 5), (50, 50)), strict=False):
        turn.signals.update(grounding(aim, target))
    found = [sum(kind()(TASK, episode_of("e", turns))) for kind in (PointInBox, BoxOverlap, BoxSize, Closeness)]
    assert found == pytest.approx([0.5, 0.25, 0.25, np.exp(-0.125) / 2])
