"""What SO(2) and SO(3) have in common: a direct sum of blocks, one for each degree."""

import abc
import dataclasses
import numbers

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float

from rlf_jax.groups.base import Group


@dataclasses.dataclass(frozen=True)
class RotationGroup(Group):
    """Rotations, with equation 7's ρ(g) = D_0(g) ⊕ … ⊕ D_L(g), where L is `max_degree`."""

    max_degree: int

    def __post_init__(self) -> None:
        if not isinstance(self.max_degree, numbers.Integral) or self.max_degree < 0:
            raise ValueError(f"max_degree must be an integer from 0 up, got {self.max_degree!r}")

    @abc.abstractmethod
    def rows(self, degree: int) -> slice:
        """The rows of a latent that belong to one degree: Φ_l in equations 17 and 18."""

    @property
    def dim(self) -> int:
        return int(self.rows(self.max_degree).stop)

    def energy(self, z: ArrayLike) -> Float[Array, "... degrees"]:
        """‖z_l‖² for each degree l, which no rotation changes."""
        by_row = jnp.sum(jnp.square(self._as_latents(z)), axis=-1)
        degrees = range(self.max_degree + 1)
        return jnp.stack([by_row[..., self.rows(d)].sum(axis=-1) for d in degrees], axis=-1)

    @property
    def has_angles(self) -> bool:
        return self.max_degree > 0

    @property
    def resolution(self) -> float:
        return np.pi / max(self.max_degree, 3)

    def _require_degree_one(self) -> None:
        if self.max_degree < 1:
            raise ValueError("align needs max_degree of 1 or more: degree 0 holds no direction")
