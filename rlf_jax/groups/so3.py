"""Rotations in three dimensions."""

import dataclasses
import itertools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray
from scipy.spatial.transform import Rotation

from rlf_jax.groups import rotations
from rlf_jax.groups.base import EXACT, Latents, Values, one_minus_cos, require_shape, same_rank
from rlf_jax.groups.rotation_group import RotationGroup
from rlf_jax.groups.rotations import Rotations
from rlf_jax.groups.wigner import wigner_blocks

_MOST_UNROLLED_ROWS = 17  # Past degree 8, the unrolled sums take too long to compile.


@dataclasses.dataclass(frozen=True)
class SO3(RotationGroup):
    """SO(3), of equation 3. An element is a 3 x 3 matrix: active, on column vectors.

    Block l of ρ is the real Wigner matrix D_l of appendix B, with Y_l(Rx) = D_l(R) Y_l(x).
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

    def act(self, g: ArrayLike, z: ArrayLike) -> Latents:
        g, z = same_rank(_as_rotations(g), self._as_latents(z))
        blocks = wigner_blocks(g, self.max_degree)
        parts = [_times(block, z[..., self.rows(degree), :]) for degree, block in enumerate(blocks)]
        # Fused into the concatenation, the sums would run on one CPU core.
        return jnp.concatenate(jax.lax.optimization_barrier(parts), axis=-2)

    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Rotations:
        """Equation 18: the R that minimises ‖z_to - R z_from‖² over degree 1."""
        self._require_degree_one()
        vectors = (self._as_latents(z)[..., self.rows(1), :] for z in (z_from, z_to))
        return rotations.wahba(*vectors)

    def relative(self, source: Any, target: Any) -> Rotations:
        if isinstance(source, np.ndarray) and isinstance(target, np.ndarray):
            return target @ source.mT  # type: ignore[return-value] # Batches are drawn on the host.
        return super().relative(source, target)

    def features(self, g: ArrayLike) -> Float[Array, "... 9"]:
        """The entries of the matrix."""
        g = _as_rotations(g).astype(jnp.float32)
        return g.reshape(*g.shape[:-2], 9)

    def mirrored(self, g: ArrayLike) -> Rotations:
        signs = np.outer([-1, 1, 1], [-1, 1, 1]).astype(np.float32)  # x is negated on both sides.
        return jnp.multiply(*same_rank(_as_rotations(g), jnp.asarray(signs)))

    def turn(self, pose: ArrayLike, angles: ArrayLike) -> Rotations:
        moved = self.compose(pose, rotations.about_axis("z", -jnp.asarray(angles)))
        return self.relative(pose, moved)

    def angle_errors(self, predicted: Latents, target: Latents) -> dict[str, Values]:
        """Equation 19: 1 - |q_w| = 1 - cos(δ/2) for the residual angle δ, and δ in degrees."""
        if not self.has_angles:
            return {}
        angle = self.residual_angle(predicted, target)
        return {"angle_error": one_minus_cos(angle / 2), "angle_error_degrees": jnp.degrees(angle)}

    def grid(self) -> Float[np.ndarray, "elements 3 3"]:
        return Rotation.random(8192, rng=0).as_matrix().astype(np.float32)

    def nudges(self, steps: np.ndarray) -> Float[np.ndarray, "steps 27 3 3"]:
        vectors = np.multiply.outer(steps, list(itertools.product([0, -1, 1], repeat=3)))
        matrices = Rotation.from_rotvec(vectors.reshape(-1, 3)).as_matrix()
        return matrices.reshape(len(steps), -1, 3, 3).astype(np.float32)


def _times(block: Float[Array, "... rows rows"], z: Latents) -> Latents:
    if block.shape[-1] > _MOST_UNROLLED_ROWS:
        return jnp.matmul(block, z, precision=EXACT)
    # A sum of scaled rows fuses into one pass; a batch of tiny matmuls would not.
    first, *rest = (block[..., :, j, None] * z[..., None, j, :] for j in range(block.shape[-1]))
    return sum(rest, first)


def _as_rotations(g: ArrayLike) -> Rotations:
    g = jnp.asarray(g)
    require_shape(g, (3, 3), "an SO(3) element is a matrix [..., 3, 3]")
    return g.astype(jnp.promote_types(g.dtype, jnp.float32))
