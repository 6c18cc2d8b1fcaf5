"""The rotations and mirrors of a regular polygon, with their regular representations."""

import dataclasses
import numbers
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, Int, PRNGKeyArray

from rlf_jax.groups.base import EXACT, Group, Latents, same_rank

Indices = Int[Array, "..."]


@dataclasses.dataclass(frozen=True)
class FiniteGroup(Group):
    """The element rᵏbˡ is the integer k + n·l, and row h of a latent belongs to element h.

    With x right and y up, r turns by 2π/n counter-clockwise, and b takes y to -y.
    """

    n: int
    _sides: ClassVar[int]

    def __post_init__(self) -> None:
        if not isinstance(self.n, numbers.Integral) or self.n < 1:
            raise ValueError(f"n must be an integer from 1 up, got {self.n!r}")

    @property
    def dim(self) -> int:
        return self._sides * self.n

    def identity(self) -> Indices:
        return jnp.zeros((), jnp.int32)

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Indices:
        return jax.random.randint(key, shape, 0, self.dim)

    def compose(self, g: ArrayLike, h: ArrayLike) -> Indices:
        return self._product(*same_rank(_as_indices(g), _as_indices(h)))

    def inverse(self, g: ArrayLike) -> Indices:
        return self._inverse(_as_indices(g))

    def act(self, g: ArrayLike, z: ArrayLike) -> Latents:
        """(g·z)[h] = z[g⁻¹h]."""
        rows = self.compose(self.inverse(g)[..., None], jnp.arange(self.dim))
        z, rows = same_rank(self._as_latents(z), rows[..., None])
        return jnp.take_along_axis(z, rows, axis=-2)

    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Indices:
        """The element that brings `z_from` nearest to `z_to`, found by trying them all."""
        a, b = same_rank(self._as_latents(z_from), self._as_latents(z_to))
        products = jnp.matmul(b, a.mT, precision=EXACT)
        return products[..., np.arange(self.dim), self.permutations()].sum(-1).argmax(-1)

    def angle(self, g: ArrayLike) -> Float[Array, "..."]:
        """How far a rotation turns, from 0 to π. A mirror counts as π."""
        flips, turns = jnp.divmod(_as_indices(g) % self.dim, self.n)
        return jnp.where(flips, jnp.pi, 2 * jnp.pi * jnp.minimum(turns, self.n - turns) / self.n)

    @property
    def has_angles(self) -> bool:
        return True

    @property
    def resolution(self) -> float:
        return np.pi / self.n

    def grid(self) -> Indices:
        return jnp.arange(self.dim)

    def permutations(self) -> Int[np.ndarray, "dim dim"]:
        """The table of g⁻¹h, by g and then h.

        >>> Cyclic(3).permutations().tolist()
        [[0, 1, 2], [2, 0, 1], [1, 2, 0]]
        """
        elements = np.arange(self.dim)
        return self._product(self._inverse(elements)[:, None], elements)

    def plane_matrices(self) -> Float[np.ndarray, "dim 2 2"]:
        """What each element does to a column (x, y): R(2πk/n) diag(1, -1)ˡ.

        >>> Cyclic(4).plane_matrices()[1].astype(int).tolist()
        [[0, -1], [1, 0]]
        """
        flips, turns = np.divmod(np.arange(self.dim), self.n)
        angles, sign = 2 * np.pi * turns / self.n, 1 - 2 * flips
        cos, sin = np.cos(angles).round(15), np.sin(angles).round(15)
        return np.moveaxis(np.array([[cos, -sign * sin], [sin, sign * cos]]), -1, 0)

    def _product(self, g: Any, h: Any) -> Any:
        flip_g, flip_h = g // self.n % self._sides, h // self.n % self._sides
        return (g + (1 - 2 * flip_g) * h) % self.n + self.n * (flip_g ^ flip_h)

    def _inverse(self, g: Any) -> Any:
        flip = g // self.n % self._sides
        return (2 * flip - 1) * g % self.n + self.n * flip


@dataclasses.dataclass(frozen=True)
class Cyclic(FiniteGroup):
    """C_n: the n rotations. Element k rolls the rows of a latent by k.

    >>> Cyclic(4).act(1, jnp.arange(4)[:, None])[:, 0].tolist()
    [3, 0, 1, 2]
    """

    _sides: ClassVar[int] = 1


@dataclasses.dataclass(frozen=True)
class Dihedral(FiniteGroup):
    """D_n: n rotations, then n mirrors. Element n + j mirrors in the line at the angle πj/n.

    >>> int(Dihedral(4).compose(4, 1))  # b r = r³ b
    7
    """

    _sides: ClassVar[int] = 2


def _as_indices(g: ArrayLike) -> Indices:
    g = jnp.asarray(g)
    if not jnp.issubdtype(g.dtype, jnp.integer):
        raise ValueError(f"an element of a finite group is an integer, got {g.dtype}")
    return g.astype(jnp.int32)
