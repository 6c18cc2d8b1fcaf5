"""Mirror axes in a picture: search coarse levels at all angles, then confirm on every level."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float
from threadpoolctl import threadpool_limits

from rlf_jax.errors import UserError
from rlf_jax.symmetry import filters, matching
from rlf_jax.symmetry.matching import FeatureMaps
from rlf_jax.symmetry.windows import Level, Window, best_windows, chance_spread

Extractor = Callable[[filters.Picture], FeatureMaps]

SMALLEST_SIDE, MOST_OBLONG = 16, 8
# Each level's size (the root of its area), and how many directions are searched on it.
_LEVELS = ((56, 45), (112, 60), (224, 0))
_CANDIDATES_A_LEVEL = 5
_SUPPORTING_SHARE = 0.6
_ARBITRARY_ANGLES = np.radians([17, 53, 74, 113, 149])
_RELATIVE_FLOOR, _ABSOLUTE_FLOOR = 0.1, 0.03
# The evidence, in standard deviations of chance, that scores 0.5.
# It is set on the `dev` scenes of benchmarks/symmetry.py.
_BORDERLINE = 5.5


class Axis(NamedTuple):
    """A segment in the picture's pixels: x right, y down, (0, 0) the centre of the first."""

    x1: float
    y1: float
    x2: float
    y2: float
    score: float


def detect_axes(
    image: ArrayLike,
    *,
    features: Extractor | ArrayLike = filters.oriented,
    threshold: float = 0.5,
    max_axes: int = 5,
) -> list[Axis]:
    """The mirror axes of a picture, best first; none where nothing is symmetric enough.

    Args:
        image: `[height, width]` or `[height, width, 1 or 3]`; uint8, or floats in [0, 1].
        features: Your own D_n-equivariant features `[height, width, 2n, channels]`, at any
            resolution, or a JAX function that makes them from an RGB picture in [0, 1].
        threshold: The lowest score to report. Scores lie between 0 and 1.
        max_axes: The most axes to report.
    """
    picture = _as_picture(image)
    height, width = picture.shape[:2]
    levels = [_level(picture, features, size) for size, _ in _LEVELS]
    found: list[Window] = []
    # The products are small, so the cores do better on directions of their own than inside BLAS.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
        levels = [_calibrated(level, width, height) for level in levels]
        for index, (_, directions) in enumerate(_LEVELS):
            search = functools.partial(_search, levels[index], width, height)
            proposed = pool.map(search, np.linspace(0, np.pi, directions, endpoint=False))
            best = _distinct(
                [w for some in proposed for w in some], max(_CANDIDATES_A_LEVEL, max_axes)
            )
            found += pool.map(functools.partial(_confirmed, levels=levels, found_on=index), best)
    axes = [_segment(window, width, height) for window in _distinct(found, max_axes)]
    return [axis for axis in axes if axis.score >= threshold]


def _as_picture(image: ArrayLike) -> Float[np.ndarray, "height width 3"]:
    picture = np.atleast_3d(np.asarray(image))
    if picture.ndim != 3 or picture.shape[2] not in (1, 3):
        raise UserError(f"expected an image [H, W] or [H, W, 1 or 3], got {np.shape(image)}")
    short, long = sorted(picture.shape[:2])
    if short < SMALLEST_SIDE or long > MOST_OBLONG * short:
        raise UserError(
            f"the image is {picture.shape[1]} x {picture.shape[0]}; its shorter side must be "
            f"{SMALLEST_SIDE} pixels or more, and at least 1/{MOST_OBLONG} of the longer"
        )
    white = np.iinfo(picture.dtype).max if picture.dtype.kind == "u" else 1
    picture = picture.astype(np.float32) / white
    if not np.isfinite(picture).all():
        raise UserError("the image holds NaN or infinity")
    return np.broadcast_to(picture, (*picture.shape[:2], 3))


def _level(picture: np.ndarray, features: Extractor | ArrayLike, size: int) -> Level:
    height, width = picture.shape[:2]
    scale = size / np.sqrt(height * width)
    shape = round(height * scale), round(width * scale)
    if callable(features):
        fields = _fields(picture, shape, features)
    else:
        fields = _fields(features, shape, None)
    fields, orders = jax.device_get(fields)
    # Steerable filters fill few of the harmonics, and the empty ones would only cost time.
    energy = np.square(np.abs(fields)).mean(axis=(0, 1))
    kept = energy >= 1e-2 * energy.max()
    cell = np.array([width, height]) / fields.shape[1::-1]
    return Level(np.ascontiguousarray(fields[..., kept]), orders[kept], cell)


@functools.partial(jax.jit, static_argnums=(1, 2))
def _fields(source: Array, shape: tuple[int, int], extract: Extractor | None) -> tuple[Array, ...]:
    maps = jax.image.resize(source, (*shape, *source.shape[2:]), "linear")
    if extract is not None:
        maps = extract(maps)
    if maps.ndim != 4 or maps.shape[2] % 2:
        raise UserError(f"features must be [H, W, 2n, channels], got {maps.shape}")
    maps -= maps.mean(axis=(0, 1, 2), keepdims=True)
    typical = jnp.sqrt(jnp.square(maps).sum(axis=2).mean())
    floor = jnp.maximum(_RELATIVE_FLOOR * typical, _ABSOLUTE_FLOOR)
    fields, orders = matching.as_harmonics(matching.unit_fibres(maps, floor))
    return fields, jnp.asarray(orders)


def _calibrated(level: Level, width: int, height: int) -> Level:
    spreads = [chance_spread(level, _whole(width, height, angle)) for angle in _ARBITRARY_ANGLES]
    return level._replace(chance=max(float(np.median(spreads)), 1.0))


def _search(level: Level, width: int, height: int, angle: float) -> list[Window]:
    whole = _whole(width, height, angle)
    return best_windows(level, whole, whole.half_width, count=3)


def _whole(width: int, height: int, angle: float) -> Window:
    cos, sin = abs(np.cos(angle)), abs(np.sin(angle))
    extent = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
    return Window(complex(width - 1, height - 1) / 2, angle, *extent)


def _confirmed(window: Window, levels: list[Level], found_on: int) -> Window:
    """The window adjusted from its own level to the finest, with the evidence of all levels."""
    winners, best = [], window
    for index in [*range(found_on, len(levels)), *range(found_on)]:
        level = levels[index]
        step = 0.7 * level.spacing / max(best.half_length, best.half_width)
        turns = (-step, 0, step) if index >= found_on else (0,)
        margin = 4 * level.spacing
        region = best._replace(
            half_length=(1.2 if index > found_on else 1.6) * best.half_length + margin,
            half_width=1.2 * best.half_width + margin,
        )
        tried = [
            adjusted
            for turn in turns
            for adjusted in best_windows(
                level, region._replace(angle=best.angle + turn), level.spacing, 1
            )
        ]
        winner = max(tried, key=lambda w: w.evidence, default=best._replace(evidence=0))
        winners.append(winner)
        if winner.evidence > best.evidence:
            best = winner
    # Fine detail fixes the line, but the coarse levels see how far the symmetry reaches.
    ends = [
        best.local(w.centre).real + side * w.half_length
        for w in winners
        for side in (-1, 1)
        if w.evidence >= _SUPPORTING_SHARE * best.evidence
    ]
    return best._replace(
        centre=best.centre + best.along * (min(ends) + max(ends)) / 2,
        half_length=(max(ends) - min(ends)) / 2,
        evidence=float(np.mean([w.evidence for w in winners])),
    )


def _distinct(windows: list[Window], count: int) -> list[Window]:
    """The strongest windows, without those that lie on the axis of a stronger one."""
    kept: list[Window] = []
    for window in sorted(windows, key=lambda w: -w.evidence):
        if len(kept) < count and not any(_same_axis(other, window) for other in kept):
            kept.append(window)
    return kept


def _same_axis(strong: Window, weak: Window) -> bool:
    place = strong.local(weak.centre)
    return (
        abs(np.sin(strong.angle - weak.angle)) < np.sin(np.radians(14))
        and abs(place.imag) < 0.25 * max(strong.half_width, weak.half_width)
        and abs(place.real) < strong.half_length + weak.half_length
    )


def _segment(window: Window, width: int, height: int) -> Axis:
    distances = np.linspace(-1, 1, 513) * window.half_length
    points = window.centre + distances * window.along
    clipped = np.clip(points.real, 0, width - 1) + 1j * np.clip(points.imag, 0, height - 1)
    outside = np.abs(points - clipped)
    ends = sorted(clipped[outside == outside.min()][[0, -1]], key=lambda p: (p.imag, p.real))
    score = window.evidence**2 / (window.evidence**2 + _BORDERLINE**2)
    return Axis._make([*np.array(ends).view(float).tolist(), score])
