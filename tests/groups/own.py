"""Groups as a user would write them."""

import dataclasses

import jax
import jax.numpy as jnp

from rlf_jax import groups


@dataclasses.dataclass(frozen=True)
class Stretch(groups.Group):
    """The real line, with ρ(s) = diag(e⁻ˢ, 1, eˢ): a representation, but not an orthogonal one."""

    dim = 3

    def identity(self):
        return jnp.zeros(())

    def sample(self, key, shape=()):
        return jax.random.uniform(key, shape, minval=-1)

    def compose(self, g, h):
        return jnp.add(g, h)

    def inverse(self, g):
        return jnp.negative(g)

    def matrix(self, g):
        return jnp.exp(jnp.asarray(g)[..., None, None] * jnp.arange(-1, 2)) * jnp.eye(3)

    def act(self, g, z):
        return self.matrix(g) @ z

    def align(self, z_from, z_to):
        first, second = (jnp.linalg.norm(z[..., 2, :], axis=-1) for z in (z_from, z_to))
        return jnp.log(second / first)


@dataclasses.dataclass(frozen=True)
class Circle(Stretch):
    """SO(2), with the defaults of `Group` for all that it may leave out."""

    dim = 7

    def sample(self, key, shape=()):
        return groups.SO2(3).sample(key, shape)

    def matrix(self, g):
        return groups.SO2(3).matrix(g)

    def align(self, z_from, z_to):
        return groups.SO2(3).align(z_from, z_to)
