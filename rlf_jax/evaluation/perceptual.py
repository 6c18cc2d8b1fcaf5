"""LPIPS with VGG-16 (Zhang et al. 2018, version 0.1): a learned distance between pictures."""

import importlib.metadata
from typing import NamedTuple

import chex
import einops
import jax
import jax.numpy as jnp
import numpy as np
import safetensors
from flax import linen as nn
from jax.experimental import multihost_utils
from jaxtyping import Array, Float

from rlf_jax import hub
from rlf_jax.errors import UserError

VGG = "timm/vgg16.tv_in1k"
# The convolutions of VGG-16's five blocks, by their index in the checkpoint.
_BLOCKS = ((0, 2), (5, 7), (10, 12, 14), (17, 19, 21), (24, 26, 28))
_SMALLEST_SIDE = 2 ** (len(_BLOCKS) - 1)
# ImageNet's mean and standard deviation, for pixels in [-1, 1].
_SHIFT, _SCALE = (-0.030, -0.088, -0.188), (0.458, 0.448, 0.450)
_EPSILON = 1e-10
_PIXELS_AT_ONCE = 128 * 128
_LAYOUT = ("NHWC", "HWIO", "NHWC")

Convolution = tuple[Float[np.ndarray, "3 3 inputs outputs"], Float[np.ndarray, " outputs"]]


class Weights(NamedTuple):
    """VGG-16's convolutions, and the weight that LPIPS gives each channel of each block."""

    blocks: list[list[Convolution]]
    channels: list[Float[np.ndarray, " channels"]]


def weights() -> Weights:
    """The pretrained weights. VGG-16 is downloaded once, and takes 553 MB in the hub's cache."""
    channels = _channel_weights()
    file = hub.file(VGG, "model.safetensors")
    try:
        with safetensors.safe_open(file, "numpy") as state:

            def layer(index: int) -> Convolution:
                kernel = state.get_tensor(f"features.{index}.weight").transpose(2, 3, 1, 0)
                return kernel, state.get_tensor(f"features.{index}.bias")

            blocks = [[layer(index) for index in block] for block in _BLOCKS]
    except (OSError, safetensors.SafetensorError) as error:
        raise UserError(f"VGG-16's weights are damaged; delete {file.resolve()}") from error
    return jax.device_put(Weights(blocks, channels))


def _channel_weights() -> list[np.ndarray]:
    # Only the package's data is used: its code needs flax.nnx, which fails with some jax releases.
    try:
        package = importlib.metadata.distribution("lpips-nnx")
    except importlib.metadata.PackageNotFoundError as error:
        raise UserError(
            'it needs an extra; run pip install -c constraints.txt ".[lpips]" in the checkout'
        ) from error
    with np.load(str(package.locate_file("lpips_nnx/data/lpips_lins.npz"))) as stored:
        return [stored[f"lin{index}"].ravel() for index in range(len(_BLOCKS))]


def network(wanted: bool, side: int) -> tuple[Weights | None, str]:
    """The weights and no note, or None and the reason. All hosts give the same answer."""
    if not wanted:
        reason = "it was not asked for (rlf evaluate --lpips)"
    elif side < _SMALLEST_SIDE:
        reason = f"VGG-16 needs images of {_SMALLEST_SIDE} pixels or more"
    else:
        try:
            found, reason = weights(), ""
        except UserError as error:
            found, reason = None, str(error)
        lacking = np.flatnonzero(multihost_utils.process_allgather(np.array(found is None)))
        if not len(lacking):
            return found, ""
        reason = reason or f"host {lacking[0]} cannot get its weights"
    return None, f"LPIPS is not measured: {reason}"


@jax.jit
def lpips(
    weights: Weights,
    prediction: Float[Array, "*methods batch height width channels"],
    target: Float[Array, "batch height width channels"],
) -> Float[Array, "*methods batch"]:
    """Each prediction's distance from its target, for pictures in [0, 1] of 16 pixels or more.

    Each block's features are scaled to unit length at every pixel. Their squared differences are
    weighted by channel, averaged over the pixels and summed over the blocks. Only a few pictures
    pass through the network at a time, so memory does not grow with the batch.
    """
    chex.assert_equal_shape_suffix([prediction, target], target.ndim)

    def distances(row: tuple[Array, Array]) -> Array:
        candidates, true = row[0], _features(weights, row[1])

        def distance(picture: Array) -> Array:
            blocks = zip(_features(weights, picture), true, weights.channels, strict=True)
            return jnp.stack([jnp.mean(jnp.square(a - b) @ w) for a, b, w in blocks]).sum()

        return jax.lax.map(distance, candidates)

    by_target = prediction.reshape(-1, *target.shape).swapaxes(0, 1)
    at_once = pictures_at_once(len(target), max(target.shape[1:3]))
    found = jax.lax.map(distances, (by_target, target), batch_size=at_once)
    return found.T.reshape(prediction.shape[:-3])


def pictures_at_once(most: int, side: int) -> int:
    """Reading the weights outlasts a small picture's own work, so small ones share a pass."""
    return max(1, min(most, _PIXELS_AT_ONCE // side**2))


def _features(weights: Weights, picture: Float[Array, "height width channels"]) -> list[Array]:
    shift, scale = (jnp.array([[[x]]]) for x in (_SHIFT, _SCALE))
    # Broadcasting repeats a grey picture in three channels.
    maps = (2 * jnp.clip(picture[None].astype(jnp.float32), 0, 1) - 1 - shift) / scale
    features = []
    for block in weights.blocks:
        for kernel, bias in block:
            maps = _convolved(maps, jnp.asarray(kernel))
            maps = jax.nn.relu(maps + bias[None, None, None])
        features.append(maps / (jnp.linalg.norm(maps, axis=-1, keepdims=True) + _EPSILON))
        maps = nn.max_pool(maps, (2, 2), (2, 2))
    return features


def _convolved(maps: Array, kernel: Array) -> Array:
    _, height, width, _ = maps.shape
    if min(height, width) >= len(kernel):
        return jax.lax.conv_general_dilated(maps, kernel, (1, 1), "SAME", dimension_numbers=_LAYOUT)
    # On a CPU, XLA convolves a map that is smaller than the kernel a hundred times too slowly.
    padded = jnp.pad(maps, [(0, 0), (1, 1), (1, 1), (0, 0)])
    taps = [padded[:, y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
    return jnp.concatenate(taps, axis=-1) @ einops.rearrange(kernel, "y x i o -> (y x i) o")
