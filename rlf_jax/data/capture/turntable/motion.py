"""What moves between two pictures, by OpenCV's dense inverse search."""

import functools
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, UInt8

Picture = UInt8[np.ndarray, "height width ..."]
Flow = Float[np.ndarray, "height width 2"]
Box = tuple[slice, slice]

_LEAST_SIDE = 32  # OpenCV's search needs room for a pyramid of patches.
_MARGIN = 0.05  # Around what moves, as a share of its size.


def grey(picture: Picture) -> UInt8[np.ndarray, "height width"]:
    if picture.ndim == 2 or picture.shape[2] == 1:
        return np.ascontiguousarray(picture.reshape(picture.shape[:2]))
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def flow(first: Picture, second: Picture) -> Flow:
    """How far each pixel of the first picture has moved in the second, right and down."""
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    height, width = first.shape[:2]
    least = max(_LEAST_SIDE, max(height, width) // 4)
    margins = 0, max(least - height, 0), 0, max(least - width, 0)
    one, two = (
        cv2.copyMakeBorder(grey(p), *margins, cv2.BORDER_REPLICATE) for p in (first, second)
    )
    return search.calc(one, two, None)[:height, :width]  # type: ignore[call-overload]


def offsets(forth: Flow, back: Flow, t: float) -> tuple[Flow, Flow]:
    """From the view at the share t of the way to each picture, if points move straight."""
    return t**2 * back - t * (1 - t) * forth, (1 - t) ** 2 * forth - t * (1 - t) * back


def interpolated(first: Picture, second: Picture, forth: Flow, back: Flow, t: float) -> Picture:
    """The view at the share t of the way, by optical flow alone."""
    one, two = (
        sampled(picture, pixel_grid(first.shape) + own, cv2.INTER_CUBIC)
        for picture, own in zip((first, second), offsets(forth, back, t), strict=True)
    )
    return cv2.addWeighted(one, 1 - t, two, t, 0).reshape(first.shape)


def pixel_grid(shape: tuple[int, ...]) -> Flow:
    """Each pixel's column and row. The array is shared, and cannot be written."""
    return _pixel_grid(*shape[:2])


@functools.lru_cache(3)
def _pixel_grid(height: int, width: int) -> Flow:
    rows, columns = np.indices((height, width), np.float32)
    grid = cv2.merge([columns, rows])
    grid.setflags(write=False)
    return grid


def sampled(picture: np.ndarray, at: np.ndarray, method: int = cv2.INTER_LINEAR) -> np.ndarray:
    """The picture at `[height, width, 2]` columns and rows."""
    return cv2.remap(picture, at, None, method, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]


def moving_box(pictures: Sequence[Picture]) -> Box:
    """The rows and columns in which anything changes, or all of them if nothing does."""
    shape = pictures[0].shape[:2]
    sample = pictures[:: -(-len(pictures) // 24)]
    small = np.stack(
        [resized(grey(picture), min(96, max(shape))) for picture in sample]
    ) + np.float32(16)
    # Exposure drifts and lamps flicker, and that is no movement.
    small /= np.median(small / np.median(small, axis=0), axis=(1, 2), keepdims=True)
    change = cv2.blur(small.std(axis=0), (3, 3))
    if change.max() < 1:
        return slice(0, shape[0]), slice(0, shape[1])
    spans = []
    for inside, cells, length in zip(
        np.nonzero(change > 0.15 * change.max()), change.shape, shape, strict=True
    ):
        room = 1 + _MARGIN * np.ptp(inside)
        ends = np.array([inside.min() - room, inside.max() + 1 + room]) * length / cells
        spans.append(slice(*np.clip(ends.round().astype(int), 0, length).tolist()))
    return spans[0], spans[1]


def resized(picture: np.ndarray, side: int) -> np.ndarray:
    """With that many pixels on its longer side."""
    scale = side / max(picture.shape[:2])
    size = [max(1, round(scale * length)) for length in picture.shape[1::-1]]
    return cv2.resize(picture, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC)
