"""Rotations about one axis."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Complex, Float, PRNGKeyArray

from rlf_jax.groups.base import Latents, one_minus_cos, same_rank
from rlf_jax.groups.rotation_group import RotationGroup

Angles = Float[Array, "..."]


@dataclasses.dataclass(frozen=True)
class SO2(RotationGroup):
    """SO(2), of equation 4. An element is an angle θ in radians.

    Row 0 of a latent is constant. Rows 2m - 1 and 2m turn by equation 22's block
    [[cos mθ, -sin mθ], [sin mθ, cos mθ]].

    >>> z = jnp.array([[5.0], [1.0], [0.0]])
    >>> SO2(max_degree=1).act(jnp.pi / 2, z).round().astype(int).tolist()
    [[5], [0], [1]]
    """

    def rows(self, degree: int) -> slice:
        return slice(max(2 * degree - 1, 0), 2 * degree + 1)

    def identity(self) -> Angles:
        return jnp.zeros(())

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Angles:
        return jax.random.uniform(key, shape, minval=-jnp.pi, maxval=jnp.pi)

    def compose(self, g: ArrayLike, h: ArrayLike) -> Angles:
        g, h = same_rank(jnp.asarray(g), jnp.asarray(h))
        return g + h

    def inverse(self, g: ArrayLike) -> Angles:
        return -jnp.asarray(g)

    def angle(self, g: ArrayLike) -> Angles:
        return jnp.abs(jnp.arctan2(jnp.sin(g), jnp.cos(g)))

    def act(self, g: ArrayLike, z: ArrayLike) -> Latents:
        g, z = same_rank(jnp.asarray(g)[..., None, None], self._as_latents(z))
        row = np.arange(self.dim)
        degree = (row + 1) // 2
        # Each row mixes with the other row of its block alone, so no matrix is needed.
        sign = np.where(row % 2, -1, 1)
        partner = np.maximum(row - sign, 0)
        g, frequency = same_rank(g, jnp.asarray((sign * degree)[:, None], jnp.float32))
        phase = g * frequency
        return jnp.cos(phase) * z + jnp.sin(phase) * z[..., partner, :]

    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Angles:
        """Equation 17 for degree 1: the θ in [-π, π] that minimises ‖z_to - R(θ) z_from‖²."""
        self._require_degree_one()
        return jnp.angle(self.overlap(z_from, z_to)[..., 0])

    def relative(self, source: Any, target: Any) -> Angles:
        """The angle target - source. It is not wrapped to ±π, since a sweep may be partial."""
        if isinstance(source, np.ndarray) and isinstance(target, np.ndarray):
            return target - source  # type: ignore[return-value] # Batches are drawn on the host.
        return super().relative(source, target)

    def features(self, g: ArrayLike) -> Float[Array, "... 6"]:
        """The cosines and sines of θ, 2θ and 3θ."""
        g = jnp.asarray(g, jnp.float32)
        return jnp.stack([wave(m * g) for m in (1, 2, 3) for wave in (jnp.cos, jnp.sin)], -1)

    def mirrored(self, g: ArrayLike) -> Angles:
        return self.inverse(g)

    def turn(self, pose: ArrayLike, angles: ArrayLike) -> Angles:
        return jnp.asarray(angles)

    def residual_angle(self, predicted: Latents, target: Latents) -> Angles:
        """The mean of |δθ_l| over equation 17's solutions, δθ_l = (phase difference) / l."""
        return jnp.abs(self._angles_by_degree(predicted, target)).mean(axis=-1)

    def angle_errors(self, predicted: Latents, target: Latents) -> dict[str, Angles]:
        """The usual errors, one that weighs each degree by its energy, and one of signed phases."""
        if not self.has_angles:
            return {}
        angles = self._angles_by_degree(predicted, target)
        energy = jnp.broadcast_to(self.energy(target)[..., 1:], angles.shape) + 1e-30
        weighted = jnp.average(jnp.abs(angles), axis=-1, weights=energy)
        return super().angle_errors(predicted, target) | {
            "angle_error_weighted": one_minus_cos(weighted),
            "angle_error_signed": one_minus_cos(angles.mean(axis=-1)),
        }

    def grid(self) -> Float[np.ndarray, " elements"]:
        return np.linspace(-np.pi, np.pi, 1024, endpoint=False, dtype=np.float32)

    def nudges(self, steps: np.ndarray) -> Float[np.ndarray, "steps 3"]:
        return np.outer(steps, [0, -1, 1]).astype(np.float32)

    def _angles_by_degree(self, predicted: Latents, target: Latents) -> Angles:
        phases = jnp.angle(self.overlap(predicted, target))
        return phases / jnp.broadcast_to(jnp.arange(1, self.max_degree + 1), phases.shape)

    def overlap(self, z_from: ArrayLike, z_to: ArrayLike) -> Complex[Array, "... max_degree"]:
        """For each degree m from 1 up, the inner product of the blocks as complex vectors.

        Where `z_to` is `z_from` turned by θ, its phase is mθ, which solves equation 17.

        >>> group, z = SO2(2), jnp.ones((5, 1))
        >>> [round(x, 3) for x in jnp.angle(group.overlap(z, group.act(0.5, z))).tolist()]
        [0.5, 1.0]
        """
        a, b = same_rank(self._as_latents(z_from), self._as_latents(z_to))
        a, b = (z[..., 1::2, :] + 1j * z[..., 2::2, :] for z in (a, b))
        return jnp.sum(jnp.conj(a) * b, axis=-1)
