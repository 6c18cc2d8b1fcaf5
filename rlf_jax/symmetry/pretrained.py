"""A pretrained ResNet: where its weights come from, and its D_8 features of a picture."""

import functools
import os
import pathlib

import jax
import numpy as np
import safetensors
import safetensors.numpy
from jaxtyping import Array, Float

from rlf_jax import hub
from rlf_jax.errors import UserError
from rlf_jax.groups import Dihedral
from rlf_jax.networks import resnet_features
from rlf_jax.networks.resnet_features import Weights
from rlf_jax.symmetry import levels
from rlf_jax.symmetry.lifting import lift

DEFAULT, FILTERS = "timm/resnet18.a1_in1k", "filters"
_FILE = "model.safetensors"
_GROUP = Dihedral(8)
# Every picture is put on a square, so that one compilation serves all sizes; a strip needs a larger
# one. Each side is a multiple of the strides plus 1, so that a cell lies on the centre.
_SIDE, _STRIP_SIDE, _STRIP_ASPECT = 225, 385, 3


def chosen(source: str | os.PathLike[str] | None) -> Weights | None:
    """The network that `features` names, or None where it names the fixed filters."""
    if source == FILTERS:
        return None
    try:
        return weights(DEFAULT if source is None else os.fspath(source))
    except hub.Missing:
        raise
    except hub.Unavailable as error:
        raise hub.Unavailable(
            f"{error}; --features={FILTERS} needs no download, but misses more axes"
        ) from error


@functools.lru_cache(maxsize=2)
def weights(source: str) -> Weights:
    """From a folder, from its `model.safetensors`, or by a model's name on Hugging Face."""
    path = pathlib.Path(os.path.expanduser(source))
    file = path if path.is_file() else hub.file(source, _FILE)
    try:
        state = safetensors.numpy.load_file(file)
    except (OSError, safetensors.SafetensorError) as error:
        raise UserError(f"cannot read the weights {file}: {error}") from error
    try:
        return jax.device_put(resnet_features.from_state_dict(state))
    except (KeyError, ValueError) as error:
        raise UserError(f"{source} is not a ResNet-18 or ResNet-34 as timm saves them") from error


def level(network: Weights, picture: Float[np.ndarray, "height width 3"]) -> levels.Level:
    """The second and third stages' features of a picture."""
    size = np.array(picture.shape[:2])
    side = _STRIP_SIDE if size.max() > _STRIP_ASPECT * size.min() else _SIDE
    scale = side / max(size.max(), size.sum() / np.sqrt(2))
    reach = np.round((scale * size - 1) / 2).astype(int)
    margins = [(side // 2 - x,) * 2 for x in reach]
    square = np.pad(levels.resized(picture, 2 * reach + 1), [*margins, (0, 0)], "edge")
    strides, stages = resnet_features.STRIDES[1:], []
    for maps, stride in zip(jax.device_get(_lifted(network, square)), strides, strict=True):
        top, left = len(maps) // 2 - reach // stride
        stages.append(maps[top : len(maps) - top, left : len(maps) - left])
    cell = (strides[0] * size / (2 * reach + 1))[::-1]
    return levels.where_detailed(levels.of_network(stages[0], stages[1], cell), picture)


@jax.jit
def _lifted(network: Weights, square: Float[Array, "side side 3"]) -> list[Array]:
    def extract(copy: Array) -> list[Array]:
        return [maps[0] for maps in resnet_features.stage_outputs(network, copy[None])[1:]]

    return lift(extract, _GROUP, square, side=len(square))
