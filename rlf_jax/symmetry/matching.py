"""Reflectional matching: how well a D_n feature map equals its own mirror image around a pixel.

The similarity is the cosine over a fibre's 2n entries, for each channel. Offsets are (x, y) in
pixels, with y up; the map is sampled bilinearly between pixels, and is zero outside.
"""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, Int

from rlf_jax.groups import Dihedral
from rlf_jax.resampling import bilinear_or_zero

FeatureMaps = Float[Array, "... height width group channels"]
Scores = Float[Array, "... height width n channels"]
Offsets = Float[np.ndarray, "offsets 2"]


def reflectional_matching(
    group: Dihedral, features: ArrayLike, offsets: Offsets | None = None
) -> Scores:
    """The supplement's H_k(x) = Σ_q cos(σ(rᵏ) F[x + r⁻ᵏq], σ(brᵏ) F[x + r⁻ᵏb q]).

    Without `offsets` it matches a single fibre. Score k is for the axis at -2πk/n, so for even n
    it tests only half of the mirrors. Turning the image by r rolls the scores by -1.
    """
    steps = np.arange(group.n)
    turned_back = group.plane_matrices()[-steps % group.n]
    windows = np.einsum("kij,qj->kqi", turned_back, _as_offsets(offsets))
    return _summed_cosines(group, features, -2 * steps % group.n, windows)


def mirror_matching(group: Dihedral, features: ArrayLike, offsets: Offsets | None = None) -> Scores:
    """S_j(x) = mean_q cos(F[x + q], σ(rʲb) F[x + rʲb q]), for the axis at πj/n: all n mirrors.

    Without `offsets` it matches a single fibre. Where the offsets are closed under the group,
    as `ring_offsets` are, turning the image by r rolls the scores by +2.

    >>> fibre = jnp.array([1.0, 0, 0, 0, 1, 0, 0, 0]).reshape(1, 1, 8, 1)  # Unchanged by b alone.
    >>> mirror_matching(Dihedral(4), fibre).round(3).ravel().tolist()
    [1.0, 0.0, 0.0, 0.0]
    """
    window = _as_offsets(offsets)
    windows = np.broadcast_to(window, (group.n, *window.shape))
    return _summed_cosines(group, features, np.arange(group.n), windows) / len(window)


def ring_offsets(group: Dihedral, radius: int) -> Offsets:
    """A disc that every element maps to itself: the centre, and rings one pixel apart."""
    points = [np.zeros(1, complex)]
    for ring in range(1, radius + 1):
        count = group.n * math.ceil(2 * np.pi * ring / group.n)
        points.append(ring * np.exp(2j * np.pi * np.arange(count) / count))
    return np.concatenate(points).view(float).reshape(-1, 2)


def unit_fibres(features: FeatureMaps) -> FeatureMaps:
    """Each fibre scaled to length 1, or left at zero."""
    return features * jax.lax.rsqrt(jnp.sum(jnp.square(features), axis=-2, keepdims=True) + 1e-24)


def as_harmonics(
    features: Float[np.ndarray, "... group channels"],
) -> tuple[Complex[np.ndarray, "... fields"], Int[np.ndarray, " fields"]]:
    """The fibres in the Fourier basis, as complex fields c and the order m of each.

    There, the mirror at the angle φ takes c to exp(2imφ) conj(c). So the inner product in S_j,
    summed over channels, is Re Σ c[x] c[x'] exp(-2imφ), which is defined at every angle.
    Each channel's fields are consecutive.
    """
    *leading, order, channels = features.shape
    n, orders = order // 2, np.arange(order // 4 + 1)
    doubled = (orders > 0) & (2 * orders < n)
    waves = np.exp(2j * np.pi * np.outer(orders, np.arange(n)) / n)
    waves *= np.sqrt((1 + doubled) / (2 * n))[:, None]
    transform = np.block([[waves, waves], [1j * waves, -1j * waves]]).astype(np.complex64)
    pairs = np.tensordot(features, transform.T.copy().view(np.float32), (-2, 0))
    fields = pairs.astype(np.float32, copy=False).view(np.complex64)
    return fields.reshape(*leading, -1), np.tile(orders, 2 * channels)


def _summed_cosines(
    group: Dihedral,
    features: ArrayLike,
    mirrors: Int[np.ndarray, " n"],
    windows: Float[np.ndarray, "n offsets 2"],
) -> Scores:
    maps = jnp.asarray(features)
    if not isinstance(group, Dihedral):
        raise ValueError(f"matching needs the mirrors of a Dihedral group, got {group}")
    if maps.ndim < 4 or maps.shape[-2] != group.dim:
        raise ValueError(f"expected maps [..., H, W, {group.dim}, channels], got {maps.shape}")
    maps = maps.astype(jnp.promote_types(maps.dtype, jnp.float32))
    reflected = np.einsum("nij,nqj->nqi", group.plane_matrices()[group.n + mirrors], windows)
    # Rounded, so that an offset that lands on a pixel takes nothing from its neighbours.
    pairs = np.stack([windows, reflected], axis=2).round(9).astype(np.float32)

    def score(mirror: Array, its_pairs: Array) -> Array:
        mirrored = group.act(group.n + mirror, maps)

        @jax.checkpoint
        def add(total: Array, pair: Array) -> tuple[Array, None]:
            near, far = _shifted(maps, pair[0]), _shifted(mirrored, pair[1])
            return total + jnp.sum(unit_fibres(near) * unit_fibres(far), axis=-2), None

        return jax.lax.scan(add, jnp.zeros_like(maps[..., 0, :]), its_pairs)[0]

    return jnp.moveaxis(jax.lax.map(lambda x: score(*x), (mirrors, pairs)), 0, -2)


def _shifted(maps: FeatureMaps, offset: Float[Array, " 2"]) -> FeatureMaps:
    """F[x + offset] at every pixel x, and zero outside."""
    rows, columns = jnp.indices(maps.shape[-4:-2])
    grid = jnp.moveaxis(maps, (-4, -3), (0, 1))
    found = bilinear_or_zero(grid.reshape(*rows.shape, -1), rows - offset[1], columns + offset[0])
    return jnp.moveaxis(found.reshape(grid.shape), (0, 1), (-4, -3))


def _as_offsets(offsets: Offsets | None) -> Offsets:
    window = np.zeros((1, 2)) if offsets is None else np.asarray(offsets, float)
    if window.ndim != 2 or window.shape[1] != 2 or not len(window):
        raise ValueError(f"offsets must be [count, 2], got {window.shape}")
    return window
