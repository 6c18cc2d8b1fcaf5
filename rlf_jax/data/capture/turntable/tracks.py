"""Corners of each frame, followed into the frame before it and the frame after it."""

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float

from rlf_jax.data.capture.turntable import camera, motion, patches

_LEAST_SIDE, _MOST_SIDE = 64, 160  # Of the part that moves.
_CORNERS = 80


class Tracks(NamedTuple):
    """The frames form a ring: link i leads from frame i to the next, and the last to the first.

    Attributes:
        points: Where each corner is in its own frame.
        seen: Where it is in the frame before and in the frame after.
        valid: Whether it was found there.
        pixel: The size of the pixels in which it was followed.
    """

    points: Float[np.ndarray, "2 frames corners"]
    seen: Float[np.ndarray, "2 2 frames corners"]
    valid: Bool[np.ndarray, "2 frames corners"]
    pixel: float


class Tracker:
    """Works on the part of the pictures that moves, and follows each frame's corners once."""

    def __init__(self, pictures: Sequence[motion.Picture]) -> None:
        box = motion.moving_box(pictures)
        self._shape, self._box = pictures[0].shape, box
        side = int(np.clip(max(span.stop - span.start for span in box), _LEAST_SIDE, _MOST_SIDE))
        self.frames = [
            motion.resized(motion.grey(picture[box]).astype(np.float32), side)
            for picture in pictures
        ]
        self._scale = np.divide(pictures[0][box].shape[1::-1], self.frames[0].shape[::-1])
        self._followed = functools.cache(self._follow)

    def ring(self, order: Sequence[int], cut: Sequence[int] = ()) -> Tracks:
        """Through these frames. The links in `cut` are not followed."""
        links = np.ones(len(order), bool)
        links[list(cut)] = False
        before = np.where(np.roll(links, 1), np.roll(order, 1), -1).tolist()
        after = np.where(links, np.roll(order, -1), -1).tolist()
        places, valid = zip(*map(self._followed, order, before, after), strict=True)
        corner = np.array([span.start for span in self._box[::-1]])
        pixels = corner + (np.stack(places, axis=1) + 0.5) * self._scale - 0.5
        points = camera.from_pixels(np.moveaxis(pixels, -1, 0), self._shape)
        pixel = 2 * self._scale.max() / max(self._shape[:2])
        return _moving(Tracks(points[:, 0], points[:, 1:], np.stack(valid, axis=1), float(pixel)))

    def _follow(self, frame: int, *neighbours: int) -> tuple[np.ndarray, np.ndarray]:
        own, others = self.frames[frame], [self.frames[i] for i in neighbours if i >= 0]
        places, valid = np.zeros((3, _CORNERS, 2)), np.zeros((2, _CORNERS), bool)
        points = patches.corners(own, others or [own], _CORNERS)
        places[:, : len(points)] = points
        for side, other in enumerate(neighbours):
            if other >= 0:
                found = patches.follow(own, points, self.frames[other])
                places[1 + side, : len(points)], valid[side, : len(points)] = found
        return places, valid


def _moving(tracks: Tracks) -> Tracks:
    """Highlights and the backdrop stay about where they are, which any small turn explains."""
    moves = np.hypot(*(tracks.seen - tracks.points[:, None])) * tracks.valid
    if not tracks.valid.any():
        return tracks
    least = max(0.5 * tracks.pixel, 0.15 * np.quantile(moves[tracks.valid], 0.8))
    return tracks._replace(valid=tracks.valid & (moves.max(axis=0) > least))
