"""Fixed filters in a lifting layer: features that see fine detail, and need no download.

They take NumPy's arrays as well as JAX's, so that no size of picture needs a compilation.
"""

import functools
from typing import Any

import einops
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups import Dihedral
from rlf_jax.networks.filter_basis import turned_basis
from rlf_jax.symmetry.matching import FeatureMaps

Picture = Float[Array | np.ndarray, "height width 3"]

_GROUP, _SIZE, _BLUR = Dihedral(8), 7, 1.0
_BRIGHTNESS, _RED_GREEN, _YELLOW_BLUE = (1 / 3,) * 3, (0.5, -0.5, 0), (0.25, 0.25, -0.5)
# Each channel's colour, and the angular order of its derivative.
_CHANNELS = (_BRIGHTNESS, 1), (_BRIGHTNESS, 2), (_BRIGHTNESS, 3), (_RED_GREEN, 1), (_YELLOW_BLUE, 1)


@functools.cache
def _bank() -> Float[np.ndarray, "pixels 3 group channels"]:
    down, right = np.indices((_SIZE, _SIZE)).reshape(2, -1) - _SIZE // 2
    points, basis = right + 1j * down, turned_basis(_GROUP, _SIZE).reshape(_GROUP.dim, _SIZE**2, -1)
    columns = []
    for colour, order in _CHANNELS:
        derivative = (points**order).real * np.exp(-0.5 * np.abs(points / _BLUR) ** 2)
        coefficients = np.linalg.lstsq(basis[0], derivative / np.linalg.norm(derivative))[0]
        columns.append(np.outer(coefficients, colour))
    return np.einsum("gpb,obc->pcgo", basis, np.array(columns)).astype(np.float32)


def oriented(picture: Picture) -> FeatureMaps:
    """Along each direction, three derivatives of brightness and one of two colour differences."""
    height, width, _ = picture.shape
    # Zeros around the picture would draw a frame, and a frame is symmetric.
    rows, across = (np.pad(np.arange(size), _SIZE // 2, "edge") for size in (height, width))
    padded = picture[rows][:, across].transpose(2, 0, 1)
    shifted = [padded[:, y : y + height, x : x + width] for y, x in np.ndindex(_SIZE, _SIZE)]
    patches: Any = einops.rearrange(shifted, "p c y x -> (p c) (y x)")
    return (patches.T @ _bank().reshape(len(patches), -1)).reshape(height, width, _GROUP.dim, -1)
