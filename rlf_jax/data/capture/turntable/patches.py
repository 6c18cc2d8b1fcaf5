"""Finding a corner of one picture in another, though the turn has foreshortened it.

Optical flow loses a patch that turns by 20° or more. A search of the whole picture does not, and
fitting each patch's affine map leaves no bias in where it lands.
"""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float
from numpy.lib.stride_tricks import sliding_window_view

from rlf_jax.data.capture.turntable import motion

Level = Float[np.ndarray, "height width"]
Places = Float[np.ndarray, "corners 2"]
Maps = Float[np.ndarray, "corners 2 3"]

_RADIUS = 6
_SHAPES = np.array(  # Squeezed or sheared, as a turn about the vertical leaves a patch.
    [[[a, 0], [b, 1]] for a, b in ((1, 0), (0.7, 0), (1.4, 0), (1, 0.3), (1, -0.3))], np.float32
)
_LEAST_CORRELATION = 0.9
_LEAST_ROUNDNESS = 0.06  # Of a patch's gradients: 0 for an edge, and 0.25 for a dot.
_ITERATIONS = 6


class _Window(NamedTuple):
    offsets: Float[np.ndarray, "3 pixels"]  # Homogeneous.
    weights: Float[np.ndarray, " pixels"]  # Of unit length.

    @classmethod
    def spaced(cls, spacing: int) -> "_Window":
        x, y = np.meshgrid(*[np.arange(-_RADIUS, _RADIUS + 1, spacing, dtype=np.float32)] * 2)
        weights = np.exp(-(x**2 + y**2).ravel() / _RADIUS**2 / 1.5)
        return cls(np.stack([x, y, 1 + 0 * x]).reshape(3, -1), weights / np.linalg.norm(weights))

    def cut(self, level: Level, maps: Maps) -> Float[np.ndarray, "corners pixels"]:
        return motion.sampled(level, np.ascontiguousarray((maps @ self.offsets).mT))

    def normalised(self, patches: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Patches whose products are correlations, and the contrast that each had."""
        centred = (patches - (patches @ self.weights**2)[:, None]) * self.weights
        contrast = np.sqrt(np.einsum("ij,ij->i", centred, centred) + 0.1)[:, None]
        return centred / contrast, contrast


_COARSE, _FINE = _Window.spaced(2), _Window.spaced(1)


def corners(level: Level, others: list[Level], count: int) -> Places:
    """The most distinct points among those that look different in one of the other pictures."""
    change = np.max([_local_variance(level - other) for other in others], axis=0)
    dx, dy = (cv2.Scharr(level, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (cv2.blur(each, (7, 7)) for each in (dx * dx, dx * dy, dy * dy))
    # Along an edge a match slides, and most edges are outlines, which are no fixed points.
    is_round = xx * yy - xy**2 > _LEAST_ROUNDNESS * (xx + yy) ** 2
    # A backdrop that merely shakes changes little for its contrast.
    where = is_round & (change > 2 + 0.5 * _local_variance(level))
    apart = max(3.0, 0.6 * np.sqrt(where.sum() / count))
    found = cv2.goodFeaturesToTrack(level, count, 1e-3, apart, mask=where.astype(np.uint8))
    return np.zeros((0, 2), np.float32) if found is None else found.reshape(-1, 2)


def follow(level: Level, points: Places, other: Level) -> tuple[Places, Bool[np.ndarray, " n"]]:
    """Where the points are in the other picture, and whether each was found."""
    if not len(points):
        return points, np.zeros(0, bool)
    maps, correlations = _aligned(level, points, other, _searched(level, points, other))
    stretches = np.linalg.svd(maps[..., :2], compute_uv=False)
    is_likely = (stretches[:, 0] < 2) & (stretches[:, 1] > 0.5)
    return maps[..., 2], is_likely & (correlations > _LEAST_CORRELATION)


def _searched(level: Level, points: Places, other: Level) -> Maps:
    """The best of every second position, in each of a few shapes."""
    half = cv2.pyrDown(other)
    padded = np.pad(half, _RADIUS // 2, "edge")
    windows = sliding_window_view(padded, (_RADIUS + 1,) * 2).reshape(half.size, -1)
    candidates, _ = _COARSE.normalised(windows)
    smooth = cv2.GaussianBlur(level, (5, 5), 0)
    shaped = np.stack(
        [
            _COARSE.normalised(_COARSE.cut(smooth, _maps(np.linalg.inv(shape), points)))[0]
            for shape in _SHAPES
        ]
    )
    scores = shaped[0] @ candidates.T
    for patches in shaped[1:]:
        np.maximum(scores, patches @ candidates.T, out=scores)
    # Of two that look alike, the nearer is the likelier, and a turn moves things mostly sideways.
    scores, side = scores.reshape(-1, *half.shape), max(level.shape)
    rows, columns = (2 * np.arange(length, dtype=np.float32) for length in half.shape)
    scores -= np.square((columns - points[:, :1]) / side)[:, None]
    scores -= 5 * np.square((rows - points[:, 1:]) / side)[..., None]
    best = scores.reshape(len(points), -1).argmax(axis=1)
    row, column = np.divmod(best, half.shape[1])
    shapes = _SHAPES[np.einsum("snp,np->sn", shaped, candidates[best]).argmax(axis=0)]
    return _maps(shapes, 2 * np.stack([column, row], axis=1))


def _aligned(level: Level, points: Places, other: Level, maps: Maps) -> tuple[Maps, np.ndarray]:
    """Lucas and Kanade's alignment, in its inverse compositional form."""
    home = _maps(np.eye(2), points)
    template, contrast = _FINE.normalised(_FINE.cut(level, home))
    gradients = (cv2.Scharr(level, cv2.CV_32F, *order) / 32 for order in ((1, 0), (0, 1)))
    slopes = np.stack([_FINE.cut(each, home) * _FINE.weights / contrast for each in gradients], 1)
    slopes = (slopes[:, :, None] * _FINE.offsets).reshape(len(points), 6, -1)
    slopes -= (slopes @ _FINE.weights)[..., None] * _FINE.weights
    damping = np.diag(np.array([0.1, 0.1, 1e-4] * 2, np.float32))
    solver = np.linalg.inv(slopes @ slopes.mT + damping) @ slopes
    for _ in range(_ITERATIONS):
        found, _ = _FINE.normalised(_FINE.cut(other, maps))
        change = (solver @ (found - template)[..., None]).reshape(-1, 2, 3)
        maps = maps - maps[..., :2] @ change
    found, _ = _FINE.normalised(_FINE.cut(other, maps))
    return maps, (found * template).sum(axis=1)


def _maps(shapes: np.ndarray, points: np.ndarray) -> Maps:
    shapes = np.broadcast_to(shapes, (len(points), 2, 2))
    return np.concatenate([shapes, points[..., None]], axis=2, dtype=np.float32)


def _local_variance(values: Level) -> Level:
    return cv2.blur(values**2, (9, 9)) - cv2.blur(values, (9, 9)) ** 2
