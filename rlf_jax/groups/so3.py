"""Rotations in three dimensions."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from rlf_jax.groups import rotations
from rlf_jax.groups.base import EXACT, Latents, same_rank
from rlf_jax.groups.rotation_group import RotationGroup
from rlf_jax.groups.rotations import Rotations
from rlf_jax.groups.wigner import wigner_blocks


@dataclasses.dataclass(frozen=True)
class SO3(RotationGroup):
    """SO(3). An element is a 3 x 3 matrix: active, on column vectors.

    The basis is the real spherical harmonics, m = -l...l, without the Condon-Shortley phase.
    Degree 1 is in x, y, z order, so its block is the element itself.

    >>> group = SO3(max_degree=2)
    >>> g = group.sample(jax.random.key(0), (4,))
    >>> group.act(g, jnp.ones((group.dim, 16))).shape
    (4, 9, 16)
    """

    def rows(self, degree: int) -> slice:
        return slice(degree**2, (degree + 1) ** 2)

    def identity(self) -> Rotations:
        return jnp.eye(3)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Rotations:
        return rotations.from_quaternion(jax.random.normal(key, (*shape, 4)), order="wxyz")

    def compose(self, g: ArrayLike, h: ArrayLike) -> Rotations:
        return jnp.matmul(*same_rank(_as_rotations(g), _as_rotations(h)), precision=EXACT)

    def inverse(self, g: ArrayLike) -> Rotations:
        return _as_rotations(g).mT

    def angle(self, g: ArrayLike) -> Float[Array, "..."]:
        g = _as_rotations(g)
        # The trace alone would round away every angle below 3e-4 in float32.
        sine = jnp.linalg.norm(g - g.mT, axis=(-2, -1)) / 8**0.5
        return jnp.arctan2(sine, (jnp.trace(g, axis1=-2, axis2=-1) - 1) / 2)

    def matrix(self, g: ArrayLike) -> Float[Array, "... dim dim"]:
        g = _as_rotations(g)
        matrix = jnp.zeros((*g.shape[:-2], self.dim, self.dim), g.dtype)
        for degree, block in enumerate(wigner_blocks(g, self.max_degree)):
            matrix = matrix.at[..., self.rows(degree), self.rows(degree)].set(block)
        return matrix

    def act(self, g: ArrayLike, z: ArrayLike) -> Latents:
        g, z = same_rank(_as_rotations(g), self._as_latents(z))
        parts = []
        for degree, block in enumerate(wigner_blocks(g, self.max_degree)):
            # A sum of scaled rows fuses into one pass; a batch of tiny matmuls would not.
            rows = z[..., self.rows(degree), :]
            terms = (block[..., :, j, None] * rows[..., None, j, :] for j in range(2 * degree + 1))
            parts.append(sum(terms))
        # Fused into the concatenation, the sums would run on one CPU core.
        return jnp.concatenate(jax.lax.optimization_barrier(parts), axis=-2)

    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Rotations:
        """The rotation that best carries degree 1 of `z_from` onto that of `z_to`."""
        self._require_degree_one()
        vectors = (self._as_latents(z)[..., self.rows(1), :] for z in (z_from, z_to))
        return rotations.wahba(*vectors)


def _as_rotations(g: ArrayLike) -> Rotations:
    g = jnp.asarray(g)
    if g.shape[-2:] != (3, 3):
        raise ValueError(f"an SO(3) element is a matrix [..., 3, 3], got {g.shape}")
    return g.astype(jnp.promote_types(g.dtype, jnp.float32))
