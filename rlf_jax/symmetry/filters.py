"""The detector's own features: fixed filters in a lifting layer, so nothing is downloaded."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.groups import Dihedral
from rlf_jax.networks.filter_basis import turned_basis
from rlf_jax.networks.group_conv import FeatureMaps, LiftingConv

Picture = Float[Array, "height width 3"]

_GROUP, _SIZE, _BLUR = Dihedral(8), 7, 1.0
_BRIGHTNESS, _RED_GREEN, _YELLOW_BLUE = (
    np.array([[1, 1, 1], [1.5, -1.5, 0], [0.75, 0.75, -1.5]]) / 3
)


def gradients(picture: Picture) -> FeatureMaps:
    """The derivative of brightness and of two colour differences, along each direction."""
    return _lifted(picture, [(_BRIGHTNESS, 1), (_RED_GREEN, 1), (_YELLOW_BLUE, 1)])


def oriented(picture: Picture) -> FeatureMaps:
    """The gradients, and the second and third angular harmonics of brightness."""
    colours = [(_RED_GREEN, 1), (_YELLOW_BLUE, 1)]
    return _lifted(picture, [*((_BRIGHTNESS, order) for order in (1, 2, 3)), *colours])


def _lifted(picture: Picture, channels: list[tuple[np.ndarray, int]]) -> FeatureMaps:
    down, right = np.indices((_SIZE, _SIZE)).reshape(2, -1) - _SIZE // 2
    points, basis = right + 1j * down, turned_basis(_GROUP, _SIZE)[0].reshape(_SIZE**2, -1)
    columns = []
    for colour, order in channels:
        derivative = (points**order).real * np.exp(-0.5 * np.abs(points / _BLUR) ** 2)
        coefficients = np.linalg.lstsq(basis, derivative / np.linalg.norm(derivative))[0]
        columns.append(np.outer(coefficients, colour))
    kernel = np.stack(columns, axis=-1).astype(np.float32)
    # Zeros around the picture would draw a frame, and a frame is symmetric.
    padded = jnp.pad(picture, [(_SIZE // 2,) * 2] * 2 + [(0, 0)], mode="edge")
    layer = LiftingConv(_GROUP, len(channels), _SIZE, padding="VALID", use_bias=False)
    return jnp.asarray(layer.apply({"params": {"kernel": kernel}}, padded))
