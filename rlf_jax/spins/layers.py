"""A frame as a weighted sum of layers, each a photograph that is warped or left as it is.

Layers are worked out on small pictures, and applied to the photographs at their own size.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int, UInt8

from rlf_jax.data.capture.turntable import motion
from rlf_jax.spins.depth import Depth
from rlf_jax.spins.projection import Field, Link, Projection

Picture = UInt8[np.ndarray, "height width _channels"]

_FEATHER = 2.0  # Pixels.
_STILL = 0.5  # What a backdrop counts against an object that the other photograph puts before it.
_UNSEEN = 0.01  # What it counts where the object hid it.
_INDEX_BITS, _DEPTH_STEPS = 20, 1000


class Layer(NamedTuple):
    """Each pixel is taken from `offsets` further on in the picture number `source`."""

    source: int
    weights: Field
    offsets: motion.Flow | None = None

    def scaled(self, share: Field | float) -> "Layer":
        return self._replace(weights=self.weights * share)


def mixed(first: list[Layer], second: list[Layer], share: Field | float) -> list[Layer]:
    """With that share of the second."""
    return [*(each.scaled(1 - share) for each in first), *(each.scaled(share) for each in second)]


def cross_fade(size: tuple[int, ...], t: float) -> list[Layer]:
    return [Layer(i, np.full(size[:2], share, np.float32)) for i, share in enumerate((1 - t, t))]


def along_chords(forth: motion.Flow, back: motion.Flow, t: float) -> list[Layer]:
    """Optical flow's frame, which needs no camera."""
    pairs = zip(cross_fade(forth.shape, t), motion.offsets(forth, back, t), strict=True)
    return [layer._replace(offsets=offsets) for layer, offsets in pairs]


def along_arcs(
    projection: Projection,
    depths: Sequence[Depth],
    hidden: Sequence[np.ndarray],
    links: Sequence[Link],
    t: float,
) -> list[Layer]:
    """For each of two photographs, what moves and then what stands still.

    `hidden` says where each is unlike the backdrop, and `links` lead from each to the frame.
    """
    layers = []
    for source, (depth, link, share) in enumerate(zip(depths, links, (1 - t, t), strict=True)):
        moves = projection.moves(depth.values, link)
        # A margin of backdrop goes along with each outline, and must not cover the object.
        nearness = cv2.normalize(depth.values, None, 0, 1, cv2.NORM_MINMAX)  # type: ignore[call-overload]
        origins = _splatted(moves, depth.moves, nearness + (hidden[source] > 127))
        covered = (origins >= 0).astype(np.float32)
        offsets = _extended(-moves.reshape(-1, 2).take(origins, axis=0), covered)
        moving = _feathered(covered)
        # The backdrop fades out before the place where the object stood.
        stood = np.minimum(3 * _feathered(depth.moves.astype(np.float32)), 1)
        still = (1 - stood) * (1 - moving)
        moving *= 0.1 + 0.9 * _lands_inside(offsets)
        layers += [
            Layer(source, share * moving, offsets),
            Layer(source, share * (_STILL * still + _UNSEEN)),
        ]
    scale = 1 / sum(layer.weights for layer in layers)
    return [layer.scaled(scale) for layer in layers]


def variance(pictures: Sequence[Picture], layers: Sequence[Layer]) -> Field:
    """Of the layers about their sum, in levels squared, averaged over a patch."""
    mean, squares = (np.zeros(pictures[0].shape, np.float32) for _ in range(2))
    for source, weights, offsets in _merged(layers):
        seen = _warped(pictures[source], offsets, cv2.INTER_LINEAR).astype(np.float32)
        weighted = _times(seen, weights)
        mean += weighted
        squares += weighted * seen
    total = np.maximum(cv2.transform(squares - mean * mean, np.full((1, 3), 1 / 3)), 0)
    return cv2.GaussianBlur(total, (0, 0), max(mean.shape) / 60)  # type: ignore[call-overload]


def composed(pictures: Sequence[Picture], layers: Sequence[Layer]) -> Picture:
    """At the pictures' size, whatever that of the layers is."""
    size = pictures[0].shape[1::-1]
    result, total = pictures[0], np.full(size[::-1], 1e-6, np.float32)
    for layer in _merged(layers):
        weights = cv2.resize(layer.weights, size)
        seen = _warped(pictures[layer.source], layer.offsets, cv2.INTER_CUBIC)
        result = cv2.blendLinear(result, seen, total, weights)
        total += weights
    return result


def _merged(layers: Sequence[Layer]) -> list[Layer]:
    """With one unmoved layer for each picture."""
    unmoved: dict[int, Field] = {}
    for source, weights, offsets in layers:
        if offsets is None:
            unmoved[source] = unmoved.get(source, 0) + weights
    moved = [layer for layer in layers if layer.offsets is not None]
    return [*(Layer(*item) for item in unmoved.items()), *moved]


def _warped(picture: Picture, offsets: motion.Flow | None, method: int) -> Picture:
    if offsets is None:
        return picture
    scale = np.diag(np.divide(picture.shape[1::-1], offsets.shape[1::-1]))
    places = cv2.resize(cv2.transform(offsets, scale), picture.shape[1::-1])
    places += motion.pixel_grid(picture.shape)
    return motion.sampled(picture, places, method)


def _splatted(
    moves: motion.Flow, is_moving: np.ndarray, nearness: Float[np.ndarray, "height width"]
) -> Int[np.ndarray, "height width"]:
    """The flat index of the nearest pixel that lands on each, or -1. `nearness` is from 0 to 2."""
    (height, width), origins = is_moving.shape, np.flatnonzero(is_moving)
    x, y = (motion.pixel_grid(moves.shape) + moves).reshape(-1, 2).take(origins, axis=0).T
    # What leaves the picture lands on a rim round it.
    columns = np.clip(np.floor(x) + 2, 0, width + 2).astype(np.intp)
    rows = np.clip(np.rint(y) + 1, 0, height + 1).astype(np.intp)
    keys = (nearness.take(origins) * _DEPTH_STEPS).astype(np.int32) << _INDEX_BITS
    buffer = np.full((height + 2, width + 3), -1, np.int32)
    np.maximum.at(buffer.ravel(), rows * (width + 3) + columns, keys | origins.astype(np.int32))
    # Each covers two columns, and cracks of one pixel close, since a surface stretches as it turns.
    wide = np.maximum(buffer[:, 1:], buffer[:, :-1])
    tall = np.maximum(wide[1:-1], np.minimum(wide[2:], wide[:-2]))
    closed = np.maximum(tall[:, 1:-1], np.minimum(tall[:, 2:], tall[:, :-2]))
    return np.where(closed < 0, -1, closed & (2**_INDEX_BITS - 1))


def _extended(offsets: motion.Flow, covered: Field) -> motion.Flow:
    """Carried on a little past what is covered, for the feathered edge."""
    known = _times(offsets, covered)
    around = _times(cv2.blur(known, (15, 15)), (1 - covered) / (cv2.blur(covered, (15, 15)) + 1e-4))
    return cv2.blur(known + around, (3, 3))


def _lands_inside(offsets: motion.Flow) -> Field:
    height, width = offsets.shape[:2]
    places = motion.pixel_grid(offsets.shape) + offsets
    return cv2.inRange(places, (-1, -1), (width, height)) / np.float32(255)  # type: ignore[call-overload]


def _times(values: np.ndarray, weights: Field) -> np.ndarray:
    """NumPy broadcasts slowly along a short last axis."""
    return values * cv2.merge([weights] * values.shape[2])


def _feathered(mask: Field) -> Field:
    return cv2.GaussianBlur(mask, (0, 0), _FEATHER)
