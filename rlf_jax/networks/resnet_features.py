"""The first stages of a pretrained ResNet-18 or ResNet-34, from weights in timm's names."""

from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.networks.layers import Maps

STRIDES = (4, 8, 16)
_IMAGENET_MEAN, _IMAGENET_SPREAD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
_NORM_EPSILON = 1e-5


class Convolution(NamedTuple):
    kernel: Float[np.ndarray, "size size inputs outputs"]
    bias: Float[np.ndarray, " outputs"]


class Block(NamedTuple):
    first: Convolution
    second: Convolution
    downsample: Convolution | None


class Weights(NamedTuple):
    stem: Convolution
    stages: list[list[Block]]


def from_state_dict(state: Mapping[str, np.ndarray]) -> Weights:
    """The weights, with each batch norm folded into the convolution before it."""

    def folded(convolution: str, norm: str) -> Convolution:
        kernel = state[f"{convolution}.weight"].astype(np.float32).transpose(2, 3, 1, 0)
        weight, bias, mean, variance = (
            state[f"{norm}.{part}"].astype(np.float32)
            for part in ("weight", "bias", "running_mean", "running_var")
        )
        scale = weight / np.sqrt(variance + _NORM_EPSILON)
        return Convolution(kernel * scale, bias - scale * mean)

    def block(name: str) -> Block:
        halves = f"{name}.downsample.0.weight" in state
        return Block(
            folded(f"{name}.conv1", f"{name}.bn1"),
            folded(f"{name}.conv2", f"{name}.bn2"),
            folded(f"{name}.downsample.0", f"{name}.downsample.1") if halves else None,
        )

    def stage(name: str) -> list[Block]:
        depth = sum(key.startswith(name) and key.endswith(".conv1.weight") for key in state)
        return [block(f"{name}.{index}") for index in range(max(depth, 1))]

    return Weights(folded("conv1", "bn1"), [stage(f"layer{n + 1}") for n in range(len(STRIDES))])


def stage_outputs(weights: Weights, pictures: Float[Array, "batch height width 3"]) -> list[Maps]:
    """Each stage's output for pictures in [0, 1]. Cell i lies on the pixel i times its stride."""
    mean, spread = (jnp.array([[[x]]]) for x in (_IMAGENET_MEAN, _IMAGENET_SPREAD))
    maps = jax.nn.relu(_convolved(weights.stem, (pictures - mean) / spread, stride=2))
    border = ((0, 0), (1, 1), (1, 1), (0, 0))
    maps = jax.lax.reduce_window(maps, -jnp.inf, jax.lax.max, (1, 3, 3, 1), (1, 2, 2, 1), border)
    outputs = []
    for stage in weights.stages:
        for first, second, downsample in stage:
            inner = jax.nn.relu(_convolved(first, maps, stride=1 if downsample is None else 2))
            skip = maps if downsample is None else _convolved(downsample, maps, stride=2)
            maps = jax.nn.relu(skip + _convolved(second, inner, stride=1))
        outputs.append(maps)
    return outputs


def _convolved(layer: Convolution, maps: Maps, stride: int) -> Maps:
    border = [(len(layer.kernel) // 2,) * 2] * 2
    layout = ("NHWC", "HWIO", "NHWC")
    sums = jax.lax.conv_general_dilated(
        maps, jnp.asarray(layer.kernel), (stride, stride), border, dimension_numbers=layout
    )
    return sums + layer.bias[None, None, None]
