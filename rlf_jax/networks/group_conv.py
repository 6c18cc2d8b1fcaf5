"""Flax layers that commute with `groups.Cyclic(n)` or `groups.Dihedral(n)`.

A feature map is `[..., height, width, group.dim, channels]`, and g acts on it as
(g·F)[x, h] = F[g⁻¹x, g⁻¹h]. Equivariance is exact for the symmetries of the pixel grid, and
approximate for the other elements. Any pointwise activation keeps it.
"""

import math
from typing import Any, Literal

import einops
import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from rlf_jax.groups import FiniteGroup
from rlf_jax.groups.base import EXACT, require_shape, same_rank
from rlf_jax.networks.filter_basis import turned_basis

Images = Float[Array, "... _height _width _channels"]
FeatureMaps = Float[Array, "... _height _width group _channels"]


class _Convolution(nn.Module):
    group: FiniteGroup
    features: int
    kernel_size: int = 5
    padding: Literal["SAME", "VALID"] = "SAME"
    use_bias: bool = True
    dtype: Any = jnp.float32

    def coefficients(self, *inputs: int) -> Array:
        return self.param("kernel", _he_normal, (*inputs, self.features))

    def convolve(self, x: Images, bank: Float[Array, "size size inputs outputs"]) -> FeatureMaps:
        y = jax.lax.conv_general_dilated(
            x.reshape(-1, *x.shape[-3:]).astype(self.dtype),
            bank.astype(self.dtype),
            window_strides=(1, 1),
            padding=self.padding,
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
        )
        if self.use_bias:
            bias = self.param("bias", nn.initializers.zeros, (self.features,))
            y = jnp.add(*same_rank(y, jnp.tile(bias.astype(self.dtype), self.group.dim)))
        return y.reshape(*x.shape[:-3], *y.shape[1:3], self.group.dim, self.features)


class LiftingConv(_Convolution):
    """From an image to a feature map: F[x, g] = Σ_y I(y) ψ(g⁻¹(x - y)).

    >>> from rlf_jax.groups import Dihedral
    >>> layer = LiftingConv(Dihedral(8), features=3)
    >>> layer.init_with_output(jax.random.key(0), jnp.ones((9, 9, 1)))[0].shape
    (9, 9, 16, 3)
    """

    @nn.compact
    def __call__(self, images: Images) -> FeatureMaps:
        require_shape(images, (None,) * 3, "expected images [..., H, W, channels]")
        basis = turned_basis(self.group, self.kernel_size)
        weights = self.coefficients(basis.shape[-1], images.shape[-1])
        bank = jnp.einsum("gyxb,bco->yxcgo", basis, weights, precision=EXACT)
        return self.convolve(images, einops.rearrange(bank, "y x c g o -> y x c (g o)"))


class GroupConv(_Convolution):
    """Between feature maps: O[x, g] = Σ_{y, h} F[y, h] ψ[g⁻¹(x - y), g⁻¹h]."""

    @nn.compact
    def __call__(self, maps: FeatureMaps) -> FeatureMaps:
        order = self.group.dim
        require_shape(
            maps, (None, None, order, None), f"expected maps [..., H, W, {order}, channels]"
        )
        basis = turned_basis(self.group, self.kernel_size)
        weights = self.coefficients(order, basis.shape[-1], maps.shape[-1])
        bank = jnp.einsum(
            "gyxb,ghbco->yxhcgo", basis, weights[self.group.permutations()], precision=EXACT
        )
        return self.convolve(
            einops.rearrange(maps, "... g c -> ... (g c)"),
            einops.rearrange(bank, "y x h c g o -> y x (h c) (g o)"),
        )


class FeatureNorm(nn.Module):
    """Standardises each feature map as a whole, then scales and shifts each channel."""

    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, maps: FeatureMaps) -> FeatureMaps:
        whole = (-4, -3, -2, -1)
        return nn.LayerNorm(dtype=self.dtype, reduction_axes=whole, use_fast_variance=False)(maps)


def spatial_pool(maps: FeatureMaps) -> FeatureMaps:
    """Blurs and halves the height and width, rounding up.

    The new grid shares its centre with the old one at any size, which a plain stride's does not.
    """
    rows, columns = (_halving(size).astype(maps.dtype) for size in maps.shape[-4:-2])
    return jnp.einsum("ih,jw,...hwgc->...ijgc", rows, columns, maps, precision=EXACT)


def group_pool(maps: FeatureMaps, reduction: Literal["mean", "max"] = "mean") -> Images:
    """Removes the group axis. What is left moves with the image, as a plain image does."""
    return einops.reduce(maps, "... g c -> ... c", reduction)


def _he_normal(key: PRNGKeyArray, shape: tuple[int, ...]) -> Array:
    # Drawn flat, which XLA compiles several times faster than a draw with four axes.
    flat = jax.random.normal(key, (math.prod(shape),))
    return math.sqrt(2 / math.prod(shape[:-1])) * flat.reshape(shape)


def _halving(size: int) -> Float[np.ndarray, "half size"]:
    half = (size + 1) // 2
    centres = 2 * (np.arange(half) - (half - 1) / 2) + (size - 1) / 2
    weights = np.exp(-0.5 * (centres[:, None] - np.arange(size)) ** 2)
    weights[weights < 1e-3] = 0
    return weights / weights.sum(axis=1, keepdims=True)
