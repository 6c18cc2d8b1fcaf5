"""How much every two pictures of a turn differ."""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float

from rlf_jax.data.capture.turntable import motion

Differences = Float[np.ndarray, "pictures pictures"]

_BLACK_LEVEL = 16.0  # Added to every pixel, so that dark pictures can be divided by.


def thumbnails(
    pictures: Sequence[motion.Picture], size: tuple[int, int] = (48, 48)
) -> Float[np.ndarray, "pictures height width 3"]:
    """Of the part that moves."""
    box = motion.moving_box(pictures)
    small = [cv2.resize(each[box], size, interpolation=cv2.INTER_AREA) for each in pictures]
    return np.array(small, np.float32)


def of_pixels(pictures: Sequence[np.ndarray]) -> Differences:
    """Blurred and equally exposed. It tells a repeated picture from a new one."""
    rows = np.stack([cv2.blur(motion.resized(each, 40), (2, 2)).ravel() for each in pictures])
    rows = (rows + _BLACK_LEVEL).astype(float)
    return _root_mean_squares(rows / rows.mean(axis=1, keepdims=True))


def of_edges(small: Float[np.ndarray, "pictures height width 3"]) -> Differences:
    """Between local histograms of gradients, which keep growing with the angle for longer."""
    levels = small.mean(axis=-1) + _BLACK_LEVEL
    levels /= np.median(levels / np.median(levels, axis=0), axis=(1, 2), keepdims=True)
    histograms = []
    for level in levels:
        down, right = np.gradient(cv2.GaussianBlur(level, (0, 0), 0.7))
        slopes = np.maximum(np.dstack([right, down, -right, -down]), 0)
        histograms.append(np.sqrt(cv2.GaussianBlur(slopes, (0, 0), 2)[::2, ::2]).ravel())
    return _root_mean_squares(np.array(histograms, float))


def between(differences: Differences, one: int, other: int) -> Float[np.ndarray, " pictures"]:
    """For each picture of a ring, between those that come so many places after it."""
    places = np.arange(len(differences))
    return differences[np.roll(places, -one), np.roll(places, -other)]


def _root_mean_squares(rows: Float[np.ndarray, "pictures values"]) -> Differences:
    products = rows @ rows.T / rows.shape[1]
    return np.sqrt(np.maximum(np.add.outer(*[np.diag(products)] * 2) - 2 * products, 0))
