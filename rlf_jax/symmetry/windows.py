"""The matching score S summed over all rectangles along one direction, at once.

Once a level is resampled so that the axes run down its columns, the products of all mirrored
pairs in a row are one matrix product, and every rectangle is a difference of running sums.
It is NumPy, since each call has a shape of its own, and compiling would outlast the work.
"""

import functools
from typing import NamedTuple

import einops
import numpy as np
from jaxtyping import Float, Int
from scipy import fft, ndimage, sparse

from rlf_jax.symmetry.levels import Level, Tuning

# Both are in blocks.
_HALF_WIDTHS = np.array([1.75, 2.5, 3.5, 5, 7, 10, 14, 20, 28])
_LENGTHS = np.array([3, 4, 6, 8, 11, 15, 21, 29, 40, 56])
_SQUATTEST, _SLIMMEST = 0.5, 5.0
_IDLE_SHARE = 0.04  # Of what a typical row or column of a window adds.
_STRAIGHT_RUN, _LEAST_SLIP, _MOST_SLIP = 13, 3, 5  # In cells.

Plane = Float[np.ndarray, "rows columns fields"]
Cover = Float[np.ndarray, "rows columns"]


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
    plane = _without_straight_runs(*steered(level, region), level.tuning)
    columns = plane.shape[1]
    reach = min(int(2 * drift / level.spacing) + 1, columns - 1)
    centres = np.arange(columns - 1 - reach, columns + reach)  # In half cells.
    widths = np.ceil(level.tuning.block * _HALF_WIDTHS).astype(int)
    widths = widths[: np.searchsorted(widths, columns / 2.5) + 1]
    matches, variances = _matches(plane, centres, widths, level.tuning.block)

    # Every rectangle of a fair shape, as its first block, its length and its width.
    starts, lengths, kinds = np.meshgrid(
        np.arange(len(matches)), _LENGTHS, np.arange(len(widths)), indexing="ij"
    )
    slimness = lengths * level.tuning.block / (2 * widths[kinds])
    fair = (starts + lengths < len(matches)) & (slimness >= _SQUATTEST) & (slimness <= _SLIMMEST)
    if not fair.any():
        return []
    starts, lengths, kinds = starts[fair], lengths[fair], kinds[fair]
    match, variance = (x[starts + lengths, kinds] - x[starts, kinds] for x in (matches, variances))
    evidence = match / np.sqrt(np.abs(variance) + level.tuning.least_variance)
    best = evidence.max(axis=0)

    is_peak = best == ndimage.maximum_filter1d(best, 2 * level.tuning.block + 1)
    peaks = np.flatnonzero(is_peak & (best > 0))
    found = []
    for peak in peaks[np.argsort(-best[peaks])[:count]]:
        winner = evidence[:, peak].argmax()
        start, length, width = starts[winner], lengths[winner], widths[kinds[winner]]
        down = level.tuning.block * (start + length / 2) - len(plane) / 2
        across = (centres[peak] - (columns - 1)) / 2
        centre = region.centre + level.spacing * region.along * complex(down, across)
        extent = level.spacing * level.tuning.block * length / 2, level.spacing * width
        found.append(Window(centre, region.angle, *extent, float(best[peak]) / level.chance))
    return found


def chance_spread(level: Level, region: Window) -> float:
    """How far matches stray from zero on arbitrary axes, against independent cells' own spread.

    Neighbouring cells agree more in a blurred picture, where chance alone then scores higher.
    """
    plane = _without_straight_runs(*steered(level, region), level.tuning)
    centres = np.arange(0, 2 * plane.shape[1] - 1, 3)
    length, width = (
        min(_LENGTHS[2], len(plane) // level.tuning.block),
        int(level.tuning.block * _HALF_WIDTHS[2]),
    )
    match, variance = (
        x[length:] - x[:-length]
        for x in _matches(plane, centres, np.array([width]), level.tuning.block)
    )
    return float(np.sqrt(np.square(match).sum() / (variance.sum() + level.tuning.least_variance)))


def exactness(level: Level, window: Window) -> tuple[float, float]:
    """The cosine between a window's halves, and the share of it lost if one slips a little.

    An arc or a corner is symmetric too, but it keeps much of its match by slipping along an edge.
    """
    halves = _halves(level, window)
    shape = [fft.next_fast_len(size + _MOST_SLIP, real=True) for size in halves[0].shape[:2]]
    left, right = (fft.rfft2(x, shape, (0, 1)) for x in halves)
    matches = fft.irfft2(np.einsum("rck,rck->rc", left, right.conj()), shape)
    if matches[0, 0] <= 0:
        return 0.0, 0.0
    slips = np.hypot(*np.ix_(*(np.fft.fftfreq(size, 1 / size) for size in shape)))
    slipped = matches[(slips >= _LEAST_SLIP) & (slips < _MOST_SLIP + 1)].max()
    cosine = matches[0, 0] / np.sqrt(np.square(halves[0]).sum() * np.square(halves[1]).sum() + 1)
    return float(cosine), float(np.clip(1 - slipped / matches[0, 0], 0, 1))


def trimmed(level: Level, window: Window) -> Window:
    """The window without the ends and sides that add next to nothing, such as a plain sky."""
    # Taking out a row's mean would spread the object over the plain cells beside it.
    level = level._replace(tuning=level.tuning._replace(crosswise=0))
    matches = np.einsum("rck,rck->rc", *_halves(level, window))
    if matches.sum() <= 0:
        return window
    down, outwards = _gains(matches.sum(axis=1)), _gains(matches.sum(axis=0))
    last = (down - np.minimum.accumulate(down)).argmax()
    ends = (np.array([down[:last].argmin(), last]) - len(matches) / 2) * level.spacing
    start, end = np.clip(ends, -window.half_length, window.half_length)
    return window._replace(
        centre=window.centre + window.along * (start + end) / 2,
        half_length=(end - start) / 2,
        half_width=min(window.half_width, (outwards.argmax() + 0.5) * level.spacing),
    )


def steered(level: Level, region: Window) -> tuple[Plane, Cover]:
    """The fields in the region's own frame, as (real, imaginary) pairs, and how much each counts.

    Rows cross the axis.
    """
    rows = level.tuning.block * int(
        np.ceil(2 * region.half_length / level.spacing / level.tuning.block)
    )
    columns = 2 * int(np.ceil(region.half_width / level.spacing)) + 1
    down, across = (np.arange(size) - (size - 1) / 2 for size in (rows, columns))
    points = region.centre + level.spacing * region.along * (down[:, None] + 1j * across).ravel()
    x, y = (points.real + 0.5) / level.cell[0] - 0.5, (points.imag + 0.5) / level.cell[1] - 0.5
    fields = level.fields * np.exp(-1j * region.angle * level.orders).astype(np.complex64)
    samples = _bilinear(x, y, fields.shape[:2]) @ fields.view(np.float32).reshape(
        -1, 2 * len(level.orders)
    )
    height, width = fields.shape[:2]
    depth = 0.5 + np.minimum.reduce([x, y, width - 1 - x, height - 1 - y])
    cover = np.clip(depth / level.tuning.rim, 0, 1).astype(np.float32)
    return samples.reshape(rows, columns, -1), cover.reshape(rows, columns)


def running_sums(
    a: Plane,
    b: Plane,
    centres: Int[np.ndarray, " centres"],
    widths: Int[np.ndarray, " widths"],
    block: int,
) -> Float[np.ndarray, "edges widths centres"]:
    """Σ a[x]·b[x'] over mirrored pairs up to each width from each axis, down to each block."""
    columns = a.shape[1]
    a = einops.rearrange(a, "(block row) x k -> block x (row k)", row=block)
    b = einops.rearrange(b, "(block row) x k -> block (row k) x", row=block)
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


def _matches(
    plane: Plane, centres: np.ndarray, widths: np.ndarray, block: int
) -> tuple[np.ndarray, ...]:
    """The running sums of the matching, and their variance were all cells independent."""
    energy = np.einsum("rck,rck->rc", plane, plane)[..., None]
    return (
        running_sums(plane, _conjugate(plane), centres, widths, block),
        running_sums(energy, energy, centres, widths, block),
    )


def _halves(level: Level, window: Window) -> tuple[Plane, Plane]:
    """One side of the axis, and the mirror image of the other. Columns lead away from the axis."""
    plane = _without_straight_runs(*steered(level, window), level.tuning)
    half = plane.shape[1] // 2
    return plane[:, half - 1 :: -1], _conjugate(plane[:, half + 1 :])


def _gains(profile: Float[np.ndarray, " cells"]) -> Float[np.ndarray, " edges"]:
    """The running sum of what each entry adds beyond an idle one."""
    positive = profile.clip(0)
    typical = np.average(positive, weights=positive)
    return np.cumsum(np.append(0, profile - _IDLE_SHARE * typical))


def _conjugate(plane: Plane) -> Plane:
    return np.ascontiguousarray(plane).view(np.complex64).conj().view(np.float32)


def _without_straight_runs(plane: Plane, cover: Cover, tuning: Tuning) -> Plane:
    """A straight edge matches itself about every axis that crosses it, so it is no evidence."""
    rows, columns, _ = plane.shape
    plane = _scaled(plane, cover)
    # Each mean is over those of the nearby cells that lie on the picture.
    near = _nearby(columns)
    plane -= _scaled(near @ plane, tuning.crosswise * cover / (cover @ near + 1e-6))
    if tuning.lengthwise:
        # Edges along the axis count for a little: two of them make a pillar.
        near = _nearby(rows)
        sums = (near @ plane.reshape(rows, -1)).reshape(plane.shape)
        plane -= _scaled(sums, tuning.lengthwise * cover / (near @ cover + 1e-6))
    if tuning.floor:
        squares = np.einsum("rck,rck->rc", plane, plane)
        plane = _scaled(plane, (squares / (cover**2 + 1e-6) + tuning.floor**2) ** -0.5)
    return plane


def _scaled(plane: Plane, factors: Cover) -> Plane:
    return np.einsum("rck,rc->rck", plane, factors)


@functools.lru_cache(maxsize=64)
def _nearby(size: int) -> Float[np.ndarray, "size size"]:
    cells = np.arange(size)
    return (np.abs(cells[:, None] - cells) <= _STRAIGHT_RUN // 2).astype(np.float32)


def _bilinear(x: np.ndarray, y: np.ndarray, shape: tuple[int, ...]) -> sparse.csr_array:
    """The matrix that samples a flattened grid at these points, and gives zero outside it.

    `resampling.bilinear` would be compiled anew for the shape of each window.
    """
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
