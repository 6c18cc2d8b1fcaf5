"""The matching score S summed over all rectangles along one direction, at once.

Once a level is resampled so that the axes run down its columns, the products of all mirrored
pairs in a row are one matrix product, and every rectangle is a difference of running sums.
It is NumPy, since each call has a shape of its own, and compiling would outlast the work.
"""

from typing import NamedTuple

import einops
import numpy as np
from jaxtyping import Complex, Float, Int
from scipy import ndimage, sparse

ROWS_IN_BLOCK = 4
_HALF_WIDTHS = np.array([7, 10, 14, 20, 28, 40, 56, 80, 112])
_LENGTHS = np.array([3, 4, 6, 8, 11, 15, 21, 29, 40, 56])  # In blocks.
_SQUATTEST, _SLIMMEST = 0.5, 5.0
_STRAIGHT_RUN = 13
_LEAST_VARIANCE = 10  # So that a few faint cells are never evidence.

Plane = Float[np.ndarray, "rows columns fields"]


class Level(NamedTuple):
    """A picture's harmonic fields at one resolution.

    `cell` is a cell's size in picture pixels, and `chance` is the unit of evidence.
    """

    fields: Complex[np.ndarray, "height width fields"]
    orders: Int[np.ndarray, " fields"]
    cell: Float[np.ndarray, " 2"]
    chance: float = 1.0

    @property
    def spacing(self) -> float:
        return float(self.cell.mean())


class Window(NamedTuple):
    """A rectangle on an axis. Points are x + iy in picture pixels, y down; angles are y up."""

    centre: complex
    angle: float
    half_length: float
    half_width: float
    evidence: float = 0.0

    @property
    def along(self) -> complex:
        return complex(np.exp(-1j * self.angle))

    def local(self, point: complex) -> complex:
        """A point as (distance along the axis) + i (distance from it)."""
        return (point - self.centre) / self.along


def best_windows(level: Level, region: Window, drift: float, count: int) -> list[Window]:
    """The strongest windows in `region`, on distinct axes within `drift` pixels of its own."""
    plane = steered(level, region)
    columns = plane.shape[1]
    reach = min(int(2 * drift / level.spacing) + 1, columns - 1)
    centres = np.arange(columns - 1 - reach, columns + reach)  # In half cells.
    widths = _HALF_WIDTHS[: np.searchsorted(_HALF_WIDTHS, columns / 2.5) + 1]
    matches, variances = _matches(plane, centres, widths)

    best = np.zeros(len(centres), np.float32)
    shapes = np.zeros((len(centres), 3), int)
    for length in _LENGTHS[len(matches) > _LENGTHS]:
        slimness = length * ROWS_IN_BLOCK / (2 * widths)
        if not len(allowed := np.flatnonzero((slimness >= _SQUATTEST) & (slimness <= _SLIMMEST))):
            continue
        match, variance = (
            x[length:, allowed[0] : allowed[-1] + 1] - x[:-length, allowed[0] : allowed[-1] + 1]
            for x in (matches, variances)
        )
        evidence = (match / np.sqrt(np.abs(variance) + _LEAST_VARIANCE)).reshape(-1, len(centres))
        better = np.flatnonzero(evidence.max(axis=0) > best)
        winners = evidence[:, better].argmax(axis=0)
        best[better] = evidence[winners, better]
        start, width = np.divmod(winners, len(allowed))
        shapes[better] = np.stack(np.broadcast_arrays(start, length, widths[allowed[width]]), 1)

    peaks = np.flatnonzero((best == ndimage.maximum_filter1d(best, 9)) & (best > 0))
    found = []
    for peak in peaks[np.argsort(-best[peaks])[:count]]:
        start, length, width = shapes[peak]
        down = ROWS_IN_BLOCK * (start + length / 2) - len(plane) / 2
        across = (centres[peak] - (columns - 1)) / 2
        centre = region.centre + level.spacing * region.along * complex(down, across)
        extent = level.spacing * ROWS_IN_BLOCK * length / 2, level.spacing * width
        found.append(Window(centre, region.angle, *extent, float(best[peak]) / level.chance))
    return found


def chance_spread(level: Level, region: Window) -> float:
    """How far matches stray from zero on arbitrary axes, against independent cells' own spread.

    Neighbouring cells agree more in a blurred picture, where chance alone then scores higher.
    """
    plane = steered(level, region)
    centres = np.arange(0, 2 * plane.shape[1] - 1, 3)
    length = min(_LENGTHS[2], len(plane) // ROWS_IN_BLOCK)
    match, variance = (
        x[length:] - x[:-length] for x in _matches(plane, centres, _HALF_WIDTHS[2:3])
    )
    return float(np.sqrt(np.square(match).sum() / (variance.sum() + _LEAST_VARIANCE)))


def steered(level: Level, region: Window) -> Plane:
    """The fields in the region's own frame, as (real, imaginary) pairs. Rows cross the axis."""
    rows = ROWS_IN_BLOCK * int(np.ceil(2 * region.half_length / level.spacing / ROWS_IN_BLOCK))
    columns = 2 * int(np.ceil(region.half_width / level.spacing)) + 1
    down, across = (np.arange(size) - (size - 1) / 2 for size in (rows, columns))
    points = region.centre + level.spacing * region.along * (down[:, None] + 1j * across).ravel()
    x, y = (points.real + 0.5) / level.cell[0] - 0.5, (points.imag + 0.5) / level.cell[1] - 0.5
    fields = level.fields * np.exp(-1j * region.angle * level.orders).astype(np.complex64)
    samples = _bilinear(x, y, fields.shape[:2]) @ fields.view(np.float32).reshape(
        -1, 2 * len(level.orders)
    )
    return samples.reshape(rows, columns, -1)


def running_sums(
    a: Plane, b: Plane, centres: Int[np.ndarray, " centres"], widths: Int[np.ndarray, " widths"]
) -> Float[np.ndarray, "blocks+1 widths centres"]:
    """Σ a[x]·b[x'] over mirrored pairs up to each width from each axis, down to each block."""
    columns = a.shape[1]
    a = einops.rearrange(a, "(block row) x k -> block x (row k)", row=ROWS_IN_BLOCK)
    b = einops.rearrange(b, "(block row) x k -> block (row k) x", row=ROWS_IN_BLOCK)
    # Only cells left of the last axis can pair, and only with cells right of the first.
    last, first = centres[-1] // 2 + 1, centres[0] // 2
    products = (a[:, :last] @ b[..., first:]).reshape(len(a), -1)
    # The pair nearest the axis is left out: those two cells see the same pixels.
    steps = np.arange(1, widths[-1] + 1)[:, None]
    left, right = centres // 2 - steps, (centres + 1) // 2 + steps
    inside = (left >= 0) & (right < columns)
    pairs = products.take(np.where(inside, left * (columns - first) + right - first, 0), axis=1)
    pairs *= inside
    sums = np.zeros((len(a) + 1, len(widths), len(centres)), np.float32)
    np.cumsum((widths[:, None] >= steps.T).astype(np.float32) @ pairs, axis=0, out=sums[1:])
    return sums


def _matches(plane: Plane, centres: np.ndarray, widths: np.ndarray) -> tuple[np.ndarray, ...]:
    """The running sums of the matching, and their variance were all cells independent."""
    plane = _without_straight_runs(plane)
    conjugate = plane * np.resize(np.array([1, -1], np.float32), plane.shape[-1])
    energy = np.einsum("rck,rck->rc", plane, plane)[..., None]
    return running_sums(plane, conjugate, centres, widths), running_sums(
        energy, energy, centres, widths
    )


def _without_straight_runs(plane: Plane) -> Plane:
    """A straight edge matches itself about every axis that crosses it, so it is no evidence."""
    rows, columns, _ = plane.shape
    plane = _less_local_mean(columns, 1.0) @ plane
    # Edges along the axis count for a little: two of them make a pillar.
    return (_less_local_mean(rows, 0.7) @ plane.reshape(rows, -1)).reshape(plane.shape)


def _less_local_mean(size: int, share: float) -> Float[np.ndarray, "size size"]:
    identity = np.eye(size, dtype=np.float32)
    return identity - share * ndimage.uniform_filter1d(identity, _STRAIGHT_RUN, axis=0)


def _bilinear(x: np.ndarray, y: np.ndarray, shape: tuple[int, ...]) -> sparse.csr_array:
    """The matrix that samples a flattened grid at these points, and gives zero outside it."""
    height, width = shape
    inside = (np.abs(x - (width - 1) / 2) <= width / 2) & (
        np.abs(y - (height - 1) / 2) <= height / 2
    )
    x, y = np.clip(x[inside], 0, width - 1), np.clip(y[inside], 0, height - 1)
    left, top = (
        np.minimum(x.astype(np.int32), width - 2),
        np.minimum(y.astype(np.int32), height - 2),
    )
    dx, dy = (x - left).astype(np.float32), (y - top).astype(np.float32)
    weights = np.stack([(1 - dx) * (1 - dy), dx * (1 - dy), (1 - dx) * dy, dx * dy], axis=1)
    cells = (top * width + left)[:, None] + np.array([0, 1, width, width + 1], np.int32)
    starts = np.concatenate([[0], 4 * np.cumsum(inside)]).astype(np.int32)
    return sparse.csr_array((weights.ravel(), cells.ravel(), starts), (len(inside), height * width))
