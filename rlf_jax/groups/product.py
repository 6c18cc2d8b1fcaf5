"""Two groups that act side by side, such as a turn of the object and a move of the sun."""

import dataclasses
import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, Float, PRNGKeyArray

from rlf_jax.groups.base import EXACT, Elements, Group, Latents, Values, least_moved, require_shape


@dataclasses.dataclass(frozen=True)
class Product(Group):
    """The direct product, with the representation ρ(g, h) = ρ₁(g) ⊗ ρ₂(h).

    An element is one vector: the entries of g, and then those of h. `pair` makes one, and `parts`
    takes it apart. The tensor product lets a latent hold what depends on both, as a shadow does.

    >>> from rlf_jax.groups import SO2
    >>> group = Product(SO2(2), SO2(1))
    >>> group.dim, group.compose(group.pair(1.0, 0.5), group.pair(2.0, 0.0)).tolist()
    (15, [3.0, 0.5])
    """

    first: Group
    second: Group

    @property
    def dim(self) -> int:
        return self.first.dim * self.second.dim

    def pair(self, g: ArrayLike, h: ArrayLike) -> Elements:
        """The element (g, h). The leading axes broadcast."""
        rows = []
        for x, factor in ((jnp.asarray(g), self.first), (jnp.asarray(h), self.second)):
            element = _element(factor)
            rows.append(x.reshape(*x.shape[: x.ndim - element.ndim], element.size))
        batch = jnp.broadcast_shapes(*(x.shape[:-1] for x in rows))
        rows = [jnp.broadcast_to(x, (*batch, x.shape[-1])) for x in rows]
        return jnp.concatenate(rows, axis=-1, dtype=jnp.result_type(*rows, float))

    def parts(self, g: ArrayLike) -> tuple[Elements, Elements]:
        """The element of each factor: the inverse of `pair`."""
        g, first, second = jnp.asarray(g), _element(self.first), _element(self.second)
        size = first.size + second.size
        require_shape(g, (size,), f"an element of {self} is [..., {size}]")
        return _like(first, g[..., : first.size]), _like(second, g[..., first.size :])

    def identity(self) -> Elements:
        return self.pair(self.first.identity(), self.second.identity())

    def sample(self, key: PRNGKeyArray, shape: tuple[int, ...] = ()) -> Elements:
        a, b = jax.random.split(key)
        return self.pair(self.first.sample(a, shape), self.second.sample(b, shape))

    def compose(self, g: ArrayLike, h: ArrayLike) -> Elements:
        return self.pair(*self._in_each("compose", g, h))

    def inverse(self, g: ArrayLike) -> Elements:
        return self.pair(*self._in_each("inverse", g))

    def relative(self, source: ArrayLike, target: ArrayLike) -> Elements:
        return _relative(self, source, target)

    def mirrored(self, g: ArrayLike) -> Elements:
        return self.pair(*self._in_each("mirrored", g))

    def angle(self, g: ArrayLike) -> Values:
        """The larger of the two angles."""
        return jnp.maximum(*self._in_each("angle", g))

    def features(self, g: ArrayLike) -> Float[Array, "... features"]:
        return jnp.concatenate(self._in_each("features", g), axis=-1)

    def turn(self, pose: ArrayLike, angles: ArrayLike) -> Elements:
        """The first factor's turn, with the second at rest."""
        return self.pair(self.first.turn(self.parts(pose)[0], angles), self.second.identity())

    def act(self, g: ArrayLike, z: ArrayLike) -> Latents:
        table = self._as_table(z)
        for factor, element in zip((self.first, self.second), self.parts(g), strict=True):
            rest = table.shape[-2:]
            moved = factor.act(element, table.reshape(*table.shape[:-2], rest[0] * rest[1]))
            table = moved.reshape(*moved.shape[:-1], *rest).swapaxes(-3, -2)
        return table.reshape(*table.shape[:-3], self.dim, table.shape[-1])

    def align(self, z_from: ArrayLike, z_to: ArrayLike) -> Elements:
        """Each factor is aligned on the part of the latents that the other leaves unchanged."""
        tables = self._as_table(z_from), self._as_table(z_to)

        def kept(pattern: str, other: Group) -> list[Latents]:
            invariant = least_moved(other)[1][0]
            return [jnp.einsum(pattern, x, invariant, precision=EXACT) for x in tables]

        return self.pair(
            self.first.align(*kept("...ijc,j->...ic", self.second)),
            self.second.align(*kept("...ijc,i->...jc", self.first)),
        )

    @property
    def resolution(self) -> float:
        return min(self.first.resolution, self.second.resolution)

    def nudges(self, steps: np.ndarray) -> Elements:
        """Those of each factor, with the other at rest."""
        first = self.pair(self.first.nudges(steps), self.second.identity())
        second = self.pair(self.first.identity(), self.second.nudges(steps))
        return jnp.concatenate([first, second], axis=1)

    def _as_table(self, z: ArrayLike) -> Float[Array, "... first second channels"]:
        z = self._as_latents(z)
        return z.reshape(*z.shape[:-2], self.first.dim, self.second.dim, z.shape[-1])

    def _in_each(self, method: str, *elements: ArrayLike) -> list[Any]:
        factors = zip((self.first, self.second), *map(self.parts, elements), strict=True)
        return [getattr(factor, method)(*own) for factor, *own in factors]


# Each training batch asks for this on the host, and one compiled call is quicker than twenty.
_relative = jax.jit(Group.relative, static_argnums=0)


@functools.cache
def _element(group: Group) -> jax.ShapeDtypeStruct:
    return jax.eval_shape(group.identity)


def _like(element: jax.ShapeDtypeStruct, entries: Array) -> Elements:
    if jnp.issubdtype(element.dtype, jnp.integer):
        entries = jnp.rint(entries).astype(element.dtype)
    return entries.reshape((*entries.shape[:-1], *element.shape))
