"""A motion as a caller types it: checked, and turned into a warp."""

import math
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.errors import UserError
from rlf_jax.steering.arrays import as_floats, is_traced, when_known
from rlf_jax.steering.warps import Grid, Warp

_ROUNDING = 1.04  # A size must be a whole number of cells, so half of 27 is taken as 13.
_SLACK = 1e-3


class Range(NamedTuple):
    """What a steerer was fitted on: a side's least and most scale, and the two sides' ratio."""

    least: float
    most: float
    stretch: float


class Motion(NamedTuple):
    """One motion for each row."""

    box: Float[Array | np.ndarray, "batch 4"]
    flip: Float[Array | np.ndarray, " batch"]
    angle: Float[Array | np.ndarray, " batch"]
    scale: Float[Array | np.ndarray, " batch"]
    shift: Float[Array | np.ndarray, "batch 2"]


class Plan(NamedTuple):
    """A checked motion, the leading axes that its rows stand for, and its two grids."""

    motion: Motion
    leading: tuple[int, ...]
    resized: Grid
    grid: Grid


def planned(
    frame: Grid,
    leading: tuple[int, ...] | None,
    fitted: Range,
    *,
    angle: Any = None,
    degrees: Any = None,
    flip: Any = None,
    scale: Any = None,
    shift: Any = None,
    box: Any = None,
    size: Any = None,
    expand: bool = False,
) -> Plan:
    """For latents with these `leading` axes. Without any, the arguments' own are taken."""
    if angle is not None and degrees is not None:
        raise UserError("give angle or degrees, and not both")
    turn = "angle" if degrees is None else "degrees"
    given = {
        "box": _vectors("box", box, (0, 0, *frame), "four numbers: top, left, height and width"),
        "flip": _numbers("flip", flip, 0),
        turn: _numbers(turn, angle if degrees is None else degrees, 0),
        "scale": _numbers("scale", scale, 1),
        "shift": _vectors("shift", shift, (0, 0), "two numbers: right and down"),
    }
    if leading is None:
        leading = max((x.shape[:-1] for x in given.values()), key=lambda s: (math.prod(s), len(s)))
    box, flip, angle, scale, shift = (_by_row(name, x, leading) for name, x in given.items())
    radians = angle if degrees is None else angle % 360 * (np.pi / 180)
    motion = Motion(box, flip[:, 0], radians[:, 0], scale[:, 0], shift)
    when_known(lambda motion: _check_values(motion, frame), motion)
    resized = _own_size(given["box"]) if size is None else checked_grid("size", size)
    when_known(lambda motion: _check_range(motion, resized, fitted), motion)
    return Plan(motion, leading, resized, _expanded(resized, motion.angle) if expand else resized)


def warp(motion: Motion, resized: Grid, grid: Grid) -> Warp:
    """Undoes the shift, the enlargement, the turn, the flip, the resizing and the crop."""
    cos, sin = jnp.cos(motion.angle) / motion.scale, jnp.sin(motion.angle) / motion.scale
    sign = 1 - 2 * motion.flip
    turned = jnp.stack([sign * cos, -sign * sin, sin, cos], axis=-1).reshape(-1, 2, 2)
    corner, sides = motion.box[:, 1::-1], motion.box[:, :1:-1]
    linear = turned * (sides / jnp.array([resized[::-1]], jnp.float32))[..., None]
    centre = jnp.array([grid[::-1]], jnp.float32) / 2 + motion.shift
    offset = corner + sides / 2 - (linear * centre[:, None]).sum(axis=-1)
    return Warp(linear, offset, jnp.asarray(corner), jnp.asarray(sides), grid)


def checked_grid(name: str, size: Any) -> Grid:
    sides = None if is_traced(size) else as_floats(name, size)
    if sides is None or sides.shape != (2,) or not np.all((sides >= 1) & (sides % 1 == 0)):
        raise UserError(f"{name} must be two whole numbers of cells: the height and the width")
    return int(sides[0]), int(sides[1])


def _numbers(name: str, value: Any, default: float) -> Any:
    return as_floats(name, default if value is None else value)[..., None]


def _vectors(name: str, value: Any, default: tuple[int, ...], holds: str) -> Any:
    """From `[..., n]`, or from a sequence of n arrays with one value for each row."""
    value, count = default if value is None else value, len(default)
    if isinstance(value, list | tuple) and len(value) == count and any(map(_is_array, value)):
        parts = [as_floats(name, part) for part in value]
        shapes = {part.shape for part in parts} - {()}
        if len(shapes) > 1 or all(part.shape[-1:] == (count,) for part in parts):
            raise UserError(f"give {name} as one array, whose last axis holds {holds}")
        library: Any = jnp if is_traced(parts) else np
        value = library.stack(library.broadcast_arrays(*parts), axis=-1)
    vectors = as_floats(name, value)
    if vectors.shape[-1:] != (count,):
        raise UserError(f"{name} must hold {holds}, in its last axis")
    return vectors


def _is_array(x: Any) -> bool:
    return getattr(x, "ndim", 0) > 0


def _by_row(name: str, values: Any, leading: tuple[int, ...]) -> Any:
    """`[rows, n]`. The values' own axes must fit the latents' leading ones in just one way."""
    *shape, count = values.shape
    while len(shape) > len(leading) and shape[-1] == 1:
        shape.pop()
    ones = [1] * (len(leading) - len(shape))
    fitting = {
        axes
        for axes in ((*shape, *ones), (*ones, *shape))
        if len(axes) == len(leading)
        and all(n in (1, m) for n, m in zip(axes, leading, strict=True))
    }
    if len(fitting) != 1:
        raise UserError(
            f"{name} has the leading axes {values.shape[:-1]}, and the latents have {leading}; "
            "give one value, or one for each latent in that shape"
        )
    library: Any = jnp if is_traced(values) else np
    each = library.broadcast_to(values.reshape(*fitting.pop(), count), (*leading, count))
    return each.reshape(-1, count)


def _check_values(motion: Motion, frame: Grid) -> None:
    corner, sides = motion.box[:, :2], motion.box[:, 2:]
    is_inside = (corner > -_SLACK) & (sides > 0) & (corner + sides < np.add(frame, _SLACK))
    for holds, rule in [
        (is_inside, f"box (top, left, height, width) must lie inside the grid of {frame} cells"),
        (np.isin(motion.flip, (0, 1)), "flip must be True or False"),
        (np.isfinite(motion.angle), "a turn must be finite"),
        (
            np.abs(motion.angle) < 2 * np.pi + _SLACK,
            "angle is in radians, up to 2π; or give degrees",
        ),
        ((motion.scale > 0) & (motion.scale < np.inf), "scale must be above 0 and finite"),
        (np.isfinite(motion.shift), "shift must be finite"),
    ]:
        if not np.all(holds):
            raise UserError(rule)


def _check_range(motion: Motion, resized: Grid, fitted: Range) -> None:
    scales = motion.scale[:, None] * np.array([resized]) / motion.box[:, 2:]
    least, most = scales.min(axis=-1), scales.max(axis=-1)
    is_fitted = (least > fitted.least / _ROUNDING) & (most < fitted.most * _ROUNDING)
    is_fitted &= most / least < fitted.stretch * _ROUNDING
    if not is_fitted.all():
        height, width = scales[is_fitted.argmin()]
        raise UserError(
            f"box, size and scale enlarge the height {height:.3g} times and the width {width:.3g} "
            f"times, but this steerer was fitted on {fitted.least:.3g} to {fitted.most:.3g} "
            f"times, and on a ratio between the two of up to {fitted.stretch:.3g}"
        )


def _own_size(box: Any) -> Grid:
    if is_traced(box):
        raise UserError("a box that is traced by jit or vmap needs a size")
    return _one_grid(np.floor(box[..., 2:] + 0.5).clip(1), "boxes of several sizes need a size")


def _expanded(grid: Grid, angles: Any) -> Grid:
    """The grid that holds the whole turned frame, rounded as Pillow's `rotate` rounds it."""
    if is_traced(angles):
        raise UserError("expand needs a turn that is not traced by jit or vmap")
    sides = np.array([grid], float)
    cos, sin = np.abs([np.cos(angles), np.sin(angles)])[..., None]
    reach = (cos * sides + sin * sides[:, ::-1]).round(3) / 2
    outward = np.ceil(sides / 2 + reach) - np.floor(sides / 2 - reach)
    grids = np.where(cos * sin < 1e-6, 2 * reach, outward) if len(angles) else sides
    return _one_grid(grids, "with expand, every row's turn must give the same grid")


def _one_grid(grids: np.ndarray, rule: str) -> Grid:
    different = np.unique(grids.reshape(-1, 2), axis=0)
    if len(different) != 1:
        raise UserError(rule)
    return int(different[0, 0]), int(different[0, 1])
