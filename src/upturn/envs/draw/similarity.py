"""How much a drawing looks like its target, from 0 to 1, with no model.

A distance between pixels pays for the background, and most of all for a blur. So this is the harmonic mean of two
overlaps that an empty canvas has none of: of the ink, which is whatever differs from the target's background, and of
sharp edges. Each is taken at several scales, so that it rises as a shape comes near its place.
"""

from functools import lru_cache
from statistics import fmean, harmonic_mean
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL.Image import Resampling
from scipy.ndimage import gaussian_filter

from upturn.images import Image

Map = NDArray[np.floating[Any]]  # (rows, columns, channels)
SIDE = 128
SHARP = 0.7  # Pixels. Edges are what this blur keeps and twice this blur loses.
# The side of a cell in pixels, and a blur in cells: 1%, 4% and 11% of the side.
SCALES = ((2, 0.7), (4, 1.2), (8, 1.8))
FAINT_EDGES = 1e-6  # For each cell. Two pictures that have no more, such as gradients, agree in that.
LEAST_CONTRAST = 0.02


class Look(NamedTuple):
    colours: Map
    edges: Map


@lru_cache(maxsize=256)
def look_of(image: Image) -> Look:
    pixels = np.asarray(image.picture().resize((SIDE, SIDE), Resampling.BILINEAR), dtype=np.float32) / 255
    edges = (_blurred(pixels, SHARP) - _blurred(pixels, 2 * SHARP)) ** 2
    return Look(_halved(pixels), _halved(edges))


def is_blank(image: Image) -> bool:
    return float(np.ptp(look_of(image).colours, axis=(0, 1)).max()) < LEAST_CONTRAST


def inks(drawing: Image, target: Image) -> tuple[Map, Map]:
    """How much lighter, and how much darker, each channel is than the target's background."""
    ours, theirs = look_of(drawing).colours, look_of(target).colours
    background = np.median(theirs, axis=(0, 1))
    drawn, wanted = (np.concatenate([own - background, background - own], axis=2).clip(0) for own in (ours, theirs))
    return drawn, wanted


@lru_cache(maxsize=4096)
def similarity(drawing: Image, target: Image) -> float:
    drawn, wanted = inks(drawing, target)
    # Ink that is everywhere, as in a flat fill, noise or hatching, meets the target's by chance.
    spread = np.broadcast_to(np.median(_halved(_halved(_halved(drawn))), axis=(0, 1)), drawn.shape)
    found, chance = (_overlap(own, wanted, 1e-9) for own in (drawn, spread))
    ink = max(found - chance, 0.0) / max(1 - chance, 1e-9)
    return round(float(harmonic_mean([ink, _overlap(look_of(drawing).edges, look_of(target).edges, FAINT_EDGES)])), 4)


def _overlap(ours: Map, theirs: Map, floor: float) -> float:
    """The mean of the weighted Jaccard indices."""
    indices = []
    for cell, blur in SCALES:
        while len(ours) > SIDE // cell:
            ours, theirs = _halved(ours), _halved(theirs)
        a, b = _blurred(ours, blur), _blurred(theirs, blur)
        indices.append((float(np.minimum(a, b).mean()) + floor) / (float(np.maximum(a, b).mean()) + floor))
    return fmean(indices)


def _blurred(values: Map, deviation: float) -> Map:
    return gaussian_filter(values, (deviation, deviation, 0))


def _halved(values: Map) -> Map:
    return (values[::2, ::2] + values[1::2, ::2] + values[::2, 1::2] + values[1::2, 1::2]) / np.float32(4)
