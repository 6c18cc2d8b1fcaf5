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
    """Rotations, represented by the irreducible blocks of degree 0 to `max_degree`."""

    max_degree: int

    def __post_init__(self) -> None:
        if not isinstance(self.max_degree, numbers.Integral) or self.max_degree < 0:
            raise ValueError(f"max_degree must be an integer from 0 up, got {self.max_degree!r}")

    @abc.abstractmethod
    def rows(self, degree: int) -> slice:
        """The rows of a latent that belong to one degree."""

    @abc.abstractmethod
    def angle(self, g: ArrayLike) -> Float[Array, "..."]:
        """How far g turns, in radians from 0 to π."""

    def grid(self) -> Float[np.ndarray, "elements ..."]:
        """Elements that cover the group closely enough to start a search from."""
        raise NotImplementedError(f"{self} defines no grid()")

    def nudges(self, steps: np.ndarray) -> Float[np.ndarray, "steps elements ..."]:
        """For each step, the identity and the turns of that size each way about each axis."""
        raise NotImplementedError(f"{self} defines no nudges(steps)")

    @property
    def dim(self) -> int:
        return int(self.rows(self.max_degree).stop)

    def energy(self, z: ArrayLike) -> Float[Array, "... degrees"]:
        """The sum of squares in each degree of z, which no rotation changes."""
        by_row = jnp.sum(jnp.square(self._as_latents(z)), axis=-1)
        degrees = range(self.max_degree + 1)
        return jnp.stack([by_row[..., self.rows(d)].sum(axis=-1) for d in degrees], axis=-1)

    def _require_degree_one(self) -> None:
        if self.max_degree < 1:
            raise ValueError("align needs max_degree of 1 or more: degree 0 holds no direction")
