"""A rough and quick look at how a turning surface drifts across the picture.

It needs no corners, so it still answers for glossy and plain objects, where the turntable's
geometry cannot be fitted, and it costs a tenth as much. It holds for steps of up to 20°.
"""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from rlf_jax.data.capture.turntable import motion

SIDE = 40
_PAIRS = 24
_PAIRS_A_TURN = 90  # Closer frames than this move too little to measure.
_CLEAR = 0.25  # Plain pots come to about 0.1.


class Drift(NamedTuple):
    """`turns` is right within a factor of two. `leftward` is from -1 to 1."""

    turns: float
    leftward: float

    @property
    def direction(self) -> int:
        """1 if the camera goes counter-clockwise, -1 if clockwise, and 0 if that is unclear."""
        return int(np.sign(self.leftward)) if abs(self.leftward) > _CLEAR else 0


def measure(pictures: Sequence[np.ndarray]) -> Drift:
    """Of pictures in order.

    The point furthest from the axis sets both the width of what moves and the top speed. As the
    camera goes counter-clockwise, the near side moves left and, seen from above, the right side
    moves down.
    """
    if len(pictures) < 3 or not (box := motion.moving_box(pictures, margin=0)):
        return Drift(0.0, 0.0)
    frames = np.array([np.atleast_3d(motion.resized(each[box], SIDE)) for each in pictures], float)
    # What stands still, such as highlights and a pot's outline, would drown the marks that move.
    frames -= frames.mean(axis=0)
    frames = np.clip(128 + 40 * frames / (frames.std() + 1e-6), 0, 255).astype(np.uint8)
    count, width = len(frames), frames.shape[2]
    lag = max(1, round(count / _PAIRS_A_TURN))
    speeds, leftward, total = [0.0], 0.0, 1e-12
    for start in np.unique(np.linspace(0, count - 1 - lag, _PAIRS).round().astype(int)):
        right, down = np.moveaxis(motion.flow(frames[start], frames[start + lag]), -1, 0)
        edges = np.square(np.diff(np.float32(frames[start]), axis=1, prepend=frames[start][:, :1]))
        weight = cv2.GaussianBlur(edges.sum(axis=-1), (0, 0), 2)
        speeds += np.abs(right[weight > 0.2 * weight.max()]).tolist()
        weight = np.minimum(weight, np.quantile(weight, 0.8))
        leftward += np.sum(weight * (down * np.linspace(-1, 1, width) - right))
        total += np.sum(weight * np.hypot(right, down))
    turns = np.quantile(speeds, 0.95) / lag * (count - 1) / (np.pi * width)
    return Drift(float(turns), float(leftward / total))
