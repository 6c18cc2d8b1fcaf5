"""What stands still behind the object, and over it."""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Bool, Float, UInt8

Picture = UInt8[np.ndarray, "height width 3"]

_NOISE = 12  # Levels by which a still pixel may change.
_FAINT, _CLEAR = 5, 30  # Levels of contrast at which an object begins to show, and is sure.


class Backdrop(NamedTuple):
    """`colours` go on smoothly behind the object. `marks` are edges that no photograph moves."""

    colours: Picture
    marks: Bool[np.ndarray, "height width"]

    @classmethod
    def of(cls, pictures: UInt8[np.ndarray, "frames height width 3"]) -> "Backdrop":
        usual = np.median(pictures[:: -(-len(pictures) // 24)], axis=0).astype(np.uint8)
        change = np.maximum(pictures.max(axis=0) - usual, usual - pictures.min(axis=0)).max(axis=-1)
        square = np.ones((3, 3), np.uint8)
        weights = (cv2.dilate(change, square) < _NOISE)[..., None] + np.float32(1e-6)
        colours = _spread(np.dstack([usual * weights, weights]))
        contrast = cv2.morphologyEx(usual, cv2.MORPH_GRADIENT, square).max(axis=-1)
        marks = (change < _NOISE) & (contrast > 3 * _NOISE)
        return cls(np.rint(colours).clip(0, 255).astype(np.uint8), marks)

    def hidden_in(self, picture: Picture) -> UInt8[np.ndarray, "height width"]:
        """From 0 where the picture looks like the backdrop, to 255 where it is clearly unlike."""
        red, green, blue = cv2.split(cv2.absdiff(picture, cv2.resize(self.colours, _size(picture))))
        levels = np.interp(np.arange(256), [_FAINT, _CLEAR], [0, 255]).astype(np.uint8)
        return cv2.LUT(cv2.max(red, cv2.max(green, blue)), levels)


def _spread(weighted: Float[np.ndarray, "h w 4"]) -> Float[np.ndarray, "h w 3"]:
    """From colours times their weights, and those weights. Coarser ones fill in for small ones."""
    colours, weights = weighted[..., :3] / weighted[..., 3:], np.minimum(4 * weighted[..., 3:], 1)
    if min(weighted.shape[:2]) <= 2:
        return colours
    coarse = cv2.resize(_spread(cv2.pyrDown(weighted)), _size(weighted))
    return coarse + weights * (colours - coarse)


def _size(picture: np.ndarray) -> tuple[int, int]:
    return picture.shape[1], picture.shape[0]
