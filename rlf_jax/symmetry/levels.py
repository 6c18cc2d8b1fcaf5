"""From D_n feature maps to the few harmonic fields that the search compares."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import ArrayLike, Complex, Float, Int
from PIL import Image
from scipy import linalg, ndimage

from rlf_jax.errors import UserError
from rlf_jax.symmetry.matching import as_harmonics

Maps = Float[np.ndarray, "_rows _columns group _channels"]
Fields = Complex[np.ndarray, "rows columns fields"]

_RELATIVE_FLOOR, _ABSOLUTE_FLOOR = 0.1, 0.03
# D_8 holds only half of order 4, which therefore cannot be turned to other angles.
_NETWORK_ORDERS, _COMPONENTS = np.arange(4), 24
# Each component is divided by this power of its spread; 1 would whiten them fully.
_WHITENING = 0.7
_DEEP_SHARE = 0.25  # Of the energy. The deeper stage forgives more, and so errs more.
_MOST_DEEP_CELLS = 48**2
_DETAIL_SIZE = 128
# A cell counts half where its slope is this share of the picture's, or this much a pixel.
_PLAIN_SHARE, _PLAIN_SLOPE = 0.4, 2e-3


class Tuning(NamedTuple):
    """How the search treats one kind of feature. Lengths are in cells."""

    block: int  # Windows grow by this much at a time.
    rim: float  # Cells this near the edge count less, since they see the frame.
    crosswise: float  # This share of what stays the same across the axis is taken out,
    lengthwise: float  # and this share of what stays the same along it.
    floor: float | None  # If given, what is left is scaled to length 1, but for the faintest.
    least_variance: float  # So that a few faint cells are never evidence.


FINE = Tuning(block=4, rim=0.5, crosswise=1, lengthwise=0.7, floor=None, least_variance=10)
COARSE = Tuning(block=1, rim=2, crosswise=0.6, lengthwise=0, floor=0.6, least_variance=5)


class Level(NamedTuple):
    """A picture's harmonic fields at one resolution.

    `cell` is a cell's size in picture pixels, and `chance` is the unit of evidence.
    """

    fields: Fields
    orders: Int[np.ndarray, " fields"]
    cell: Float[np.ndarray, " 2"]
    tuning: Tuning = FINE
    chance: float = 1.0

    @property
    def spacing(self) -> float:
        return float(self.cell.mean())


def resized(grid: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """A picture or a feature map with `shape` rows and columns, smoothed where it shrinks."""
    planes = np.moveaxis(grid.reshape(*grid.shape[:2], -1), -1, 0).astype(np.float32, copy=False)
    size = int(shape[1]), int(shape[0])
    small = [Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR) for plane in planes]
    return np.stack(list(map(np.asarray, small)), axis=-1).reshape(*shape, *grid.shape[2:])


def shape_at(size: int, picture: np.ndarray) -> tuple[int, int]:
    """The picture's shape, scaled so that the root of its area is `size`."""
    height, width = picture.shape[:2]
    scale = size / np.sqrt(height * width)
    return round(height * scale), round(width * scale)


def checked(features: ArrayLike) -> Maps:
    """A user's features as an array, or one line that says what shape they need."""
    maps = np.asarray(features, np.float32)
    if maps.ndim != 4 or maps.shape[2] % 2:
        raise UserError(f"features must be [H, W, 2n, channels], got {maps.shape}")
    return maps


def are_deep(maps: Maps) -> bool:
    """Whether the maps are like a deep network's: few cells, each with many channels."""
    rows, columns, order, channels = maps.shape
    few = min(rows, columns) >= 4 and rows * columns <= _MOST_DEEP_CELLS
    return few and order >= 4 * len(_NETWORK_ORDERS) and channels >= _COMPONENTS


def of_filters(maps: Maps, width: int, height: int) -> Level:
    """Each channel's fibre at length 1, so that a faint edge counts as much as a strong one."""
    fields, orders = as_harmonics(maps - maps.mean(axis=(0, 1)).mean(axis=0))
    fibres = fields.view(np.float32).reshape(*maps.shape[:2], maps.shape[3], -1)
    squares = np.einsum("...k,...k->...", fibres, fibres)[..., None]
    fibres /= np.sqrt(squares + max(_RELATIVE_FLOOR**2 * squares.mean(), _ABSOLUTE_FLOOR**2))
    # Steerable filters fill few of the harmonics, and the empty ones would only cost time.
    energy = np.einsum("yxck,yxck->ck", fibres, fibres).reshape(-1, 2).sum(axis=1)
    kept = energy >= 1e-2 * energy.max()
    cell = np.array([width, height]) / fields.shape[1::-1]
    return Level(fields.compress(kept, axis=-1), orders[kept], cell)


def of_network(maps: Maps, deeper: Maps | None, cell: Float[np.ndarray, " 2"]) -> Level:
    """One stage or two. They share their centre, and `deeper` has cells twice as large."""
    fields = _principal_fields(maps)
    if deeper is not None:
        far = _principal_fields(deeper)
        for axis, size in enumerate(fields.shape[:2]):
            places = (np.arange(size) - (size - 1) / 2) / 2 + (far.shape[axis] - 1) / 2
            shares = [np.interp(places, np.arange(len(x)), x) for x in np.eye(far.shape[axis])]
            far = np.moveaxis(np.tensordot(shares, far, (0, axis)), 0, axis)
        stages = [np.sqrt(1 - _DEEP_SHARE) * fields, np.sqrt(_DEEP_SHARE) * far]
        fields = np.concatenate(stages, axis=-1)
    orders = np.repeat(_NETWORK_ORDERS, fields.shape[-1])
    return Level(fields.reshape(*maps.shape[:2], -1).astype(np.complex64), orders, cell, COARSE)


def where_detailed(level: Level, picture: Float[np.ndarray, "height width colours"]) -> Level:
    """The level, faded where the picture is plain: to a network, sky is a fine match for sky."""
    small = resized(picture, shape_at(_DETAIL_SIZE, picture))
    slopes = np.concatenate(np.gradient(small, axis=(0, 1)), axis=-1)
    # An even slope is shading, not detail.
    sharp, even = (ndimage.gaussian_filter(slopes, blur, axes=(0, 1)) for blur in (0.8, 8))
    squares = np.minimum(np.square(sharp), np.square(sharp - even))
    detail = resized(squares.sum(axis=-1, keepdims=True), level.fields.shape[:2])
    plain = _PLAIN_SHARE**2 * detail.mean() + _PLAIN_SLOPE**2
    return level._replace(fields=level.fields * np.sqrt(detail / (detail + plain)))


def _principal_fields(maps: Maps) -> Complex[np.ndarray, "height width orders components"]:
    """The picture's own principal components, partly whitened, so that no one texture rules.

    Real mixtures of the fields of one order turn and mirror as those fields do.
    """
    fields, orders = as_harmonics(maps - maps.mean(axis=(0, 1)).mean(axis=0))
    by_order = [fields[..., orders == order] for order in _NETWORK_ORDERS]
    parts = np.stack([_components(np.stack([x.real, x.imag])) for x in by_order], axis=-2)
    components = parts[0] + 1j * parts[1]
    variances = np.square(np.abs(components)).mean(axis=(0, 1))
    components *= (variances + 1e-3 * variances.max() + 1e-6) ** (-_WHITENING / 2)
    return components / np.sqrt(np.square(np.abs(components)).sum(axis=(2, 3)).mean() + 1e-2)


def _components(values: Float[np.ndarray, "... all"]) -> Float[np.ndarray, "... components"]:
    rows = values.reshape(-1, values.shape[-1])
    wide = len(rows) < rows.shape[1]
    gram = rows @ rows.T if wide else rows.T @ rows
    energies, vectors = linalg.eigh(gram, subset_by_index=(len(gram) - _COMPONENTS, len(gram) - 1))
    projected = vectors * np.sqrt(np.abs(energies)) if wide else rows @ vectors
    return projected.reshape(*values.shape[:-1], -1)
