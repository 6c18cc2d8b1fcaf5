"""A D_8 layer, forward and backward, beside an ordinary convolution of its width and e2cnn.

python -m benchmarks.speed.group_conv
"""

import functools
import time
import warnings
from collections.abc import Callable
from typing import Any
from unittest import mock

import flax.linen as nn
import jax
import numpy as np
import torch
from e2cnn import gspaces
from e2cnn import nn as e2nn
from e2cnn.kernels import irreps_basis

from benchmarks.speed.torch_peer.model import DEVICE
from benchmarks.timing import hardware, race
from rlf_jax.groups import Dihedral
from rlf_jax.networks import GroupConv

GROUP, BATCH, SIDE, FIELDS, KERNEL = Dihedral(8), 8, 32, 8, 5
WIDTH = GROUP.dim * FIELDS
Timed = tuple[float, Callable[[], Any]]


def flax_layer(layer: nn.Module, *channels: int) -> Timed:
    x = jax.random.normal(jax.random.key(0), (BATCH, SIDE, SIDE, *channels)).block_until_ready()
    start = time.perf_counter()
    params = jax.block_until_ready(jax.jit(layer.init)(jax.random.key(0), x))
    seconds = time.perf_counter() - start
    gradient = jax.grad(lambda params, x: (layer.apply(params, x) ** 2).mean(), argnums=(0, 1))
    return seconds, functools.partial(jax.jit(gradient), params, x)


def e2cnn_layer() -> Timed:
    start, array = time.perf_counter(), np.array
    space = gspaces.FlipRot2dOnR2(GROUP.n)
    fields = e2nn.FieldType(space, FIELDS * [space.regular_repr])
    # e2cnn predates NumPy 2, in its use of copy=False and in this one hash.
    irreps_basis.R2FlipsDiscreteRotationsSolution.__hash__ = lambda basis: hash(basis.mu.tobytes())
    with mock.patch("numpy.array", lambda *a, copy=True, **k: array(*a, copy=copy or None, **k)):
        layer = e2nn.R2Conv(fields, fields, KERNEL, padding=KERNEL // 2).to(DEVICE)
    seconds = time.perf_counter() - start
    x = torch.randn(BATCH, WIDTH, SIDE, SIDE, device=DEVICE, requires_grad=True)

    def step() -> np.ndarray:
        layer.zero_grad()
        layer(e2nn.GeometricTensor(x, fields)).tensor.square().mean().backward()
        return layer.weights.grad.cpu().numpy()

    return seconds, step


def main() -> None:
    warnings.filterwarnings("ignore", module="e2cnn")
    layers = {
        "GroupConv": flax_layer(GroupConv(GROUP, FIELDS, KERNEL), GROUP.dim, FIELDS),
        "nn.Conv": flax_layer(nn.Conv(WIDTH, (KERNEL, KERNEL)), WIDTH),
        "e2cnn": e2cnn_layer(),
    }
    times = race({name: step for name, (_, step) in layers.items()}, rounds=30, calls=2)
    print(hardware())
    for name, milliseconds in times.items():
        ratio = milliseconds / times["nn.Conv"]
        print(f"{name:<10}{milliseconds:8.1f} ms  {ratio:5.2f} x  init {layers[name][0]:.2f} s")


if __name__ == "__main__":
    main()
