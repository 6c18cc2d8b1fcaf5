"""A photograph's depth, by sweeping planes through its neighbours and semi-global matching.

Standing still is one more choice beside the planes, so a backdrop gets no depth and never moves.
"""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Int, UInt8

from rlf_jax.spins.backdrop import Backdrop, Picture
from rlf_jax.spins.projection import Field, Link, Projection

Cost = UInt8[np.ndarray, "height width"]

# Costs are in levels of colour.
_CHANNELS = np.array([[0.6, 1, 1, 1]], np.float32)  # Brightness, two of colour, and fine detail.
_WORST_MATCH = 60
_OUTSIDE_THE_OUTLINE = 50
_FARTHEST = 4  # What is seen of an object is mostly before its axis.
_SLOPE, _JUMP = 8, 90  # For neighbouring pixels on the next plane, and on any other.
_EDGE = 20  # A change of brightness at which a jump costs half.
_SQUARE = np.ones((3, 3), np.uint8)


class Depth(NamedTuple):
    """`values` mean nothing where the pixel does not move."""

    values: Field
    moves: Bool[np.ndarray, "height width"]


def estimate(
    projection: Projection,
    backdrop: Backdrop,
    own: Picture,
    neighbours: Sequence[tuple[Picture, Link]],
) -> Depth:
    """From one or two neighbours, each with the link that leads to it."""
    features, hidden = _features(own), backdrop.hidden_in(own)
    others = [_features(picture) for picture, _ in neighbours]
    outsides = [255 - cv2.dilate(backdrop.hidden_in(picture), _SQUARE) for picture, _ in neighbours]
    maps = [projection.homographies(own.shape, link) for _, link in neighbours]
    planes = projection.planes(own.shape, float(np.mean([abs(link[0]) for _, link in neighbours])))

    def warped(pictures: list[np.ndarray], z: float) -> list[np.ndarray]:
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, hidden.shape[::-1]
        return [
            cv2.warpPerspective(picture, a + z * b, size, None, flags, cv2.BORDER_REPLICATE)
            for picture, (a, b) in zip(pictures, maps, strict=True)
        ]

    costs = np.empty((len(planes) + 1, *hidden.shape), np.uint8)
    for plane, z in enumerate(planes.tolist()):
        # A point of the object may be hidden in a neighbour, but never outside its outline.
        outside = functools.reduce(cv2.max, warped(outsides, z))
        costs[plane] = _mismatch(features, warped(others, z))
        costs[plane] += cv2.multiply(hidden, outside, scale=_OUTSIDE_THE_OUTLINE / 255**2)
        costs[plane] += 1 + round(_FARTHEST * max(z / planes[0], 0))
    as_backdrop = _mismatch(features, [_features(backdrop.colours)])
    costs[-1] = np.minimum(
        _mismatch(features, others) + np.minimum(as_backdrop // 6, 6), as_backdrop
    )
    return _cheapest(_aggregated(costs, features[..., 0]), planes)


def _features(picture: Picture) -> UInt8[np.ndarray, "height width 4"]:
    brightness, *colour = cv2.split(cv2.cvtColor(picture, cv2.COLOR_RGB2YCrCb))
    detail = cv2.addWeighted(brightness, 3, cv2.GaussianBlur(brightness, (0, 0), 1.5), -3, 128)
    return cv2.merge([brightness, *colour, detail])


def _mismatch(own: np.ndarray, others: list[np.ndarray]) -> Cost:
    """The better neighbour counts more, since the point may be hidden in the other."""
    differences = (cv2.transform(cv2.absdiff(own, other), _CHANNELS) for other in others)
    costs = [cv2.blur(np.minimum(each, _WORST_MATCH), (3, 3)) for each in differences]
    least, most = cv2.min(costs[0], costs[-1]), cv2.max(costs[0], costs[-1])
    return cv2.addWeighted(least, 0.75, most, 0.25, 0)


def _aggregated(
    costs: UInt8[np.ndarray, "choices height width"], brightness: Cost
) -> Int[np.ndarray, "choices height width"]:
    """Hirschmüller's sum of the cheapest paths that reach each pixel from four sides."""
    total = np.zeros(costs.shape, np.int16)
    for axis in (1, 2):
        lines, guide = np.moveaxis(costs, axis, 0), np.moveaxis(brightness, axis - 1, 0)
        # The two directions run side by side.
        paths = np.ascontiguousarray(np.concatenate([lines, lines[::-1]], axis=2), np.int16)
        edges = np.abs(np.diff(np.hstack([guide, guide[::-1]]).astype(np.float32), axis=0))
        jumps = np.maximum(_JUMP / (1 + edges / _EDGE), 2 * _SLOPE).astype(np.int16)
        for before, now, jump in zip(paths, paths[1:], jumps, strict=False):
            stay = before - before.min(axis=0)
            best, slope = np.minimum(stay, jump), stay[:-1] + _SLOPE
            np.minimum(best[1:-1], slope[:-1], out=best[1:-1])
            np.minimum(best[:-2], slope[1:], out=best[:-2])
            now += best  # noqa: PLW2901 - a view of `paths`
        forth, back = np.split(paths, 2, axis=2)
        total += np.moveaxis(forth + back[::-1], 0, axis)
    return total


def _cheapest(totals: Int[np.ndarray, "choices height width"], planes: np.ndarray) -> Depth:
    """Between the planes by a parabola, and smoothed except across jumps."""
    best = np.clip(totals[:-1].argmin(axis=0), 1, len(planes) - 2)
    far, at, near = np.take_along_axis(totals, np.stack([best - 1, best, best + 1]), axis=0)
    between = np.clip((far - near) / (2 * np.maximum(far + near - 2 * at, 1)), -0.5, 0.5)
    numbers = cv2.medianBlur((best + between).astype(np.float32), 5)
    moves = totals[:-1].min(axis=0) < totals[-1]
    numbers = cv2.bilateralFilter(np.where(moves, numbers, np.float32(-100)), 7, 4, 3)
    # The pixels just outside an outline hold some of its colour, so they go with it.
    numbers = np.where(moves, numbers, cv2.dilate(numbers, _SQUARE))
    values = planes[0] + (planes[1] - planes[0]) * np.maximum(numbers, 0)
    return Depth(values, numbers > -1)
