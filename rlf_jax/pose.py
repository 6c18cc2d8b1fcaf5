"""The rotation between two latents, from all of their degrees."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar

from rlf_jax.groups import RotationGroup
from rlf_jax.groups.base import EXACT

__all__ = ["Estimates", "estimate"]

Latent = Float[Array, "dim channels"]

# The steps of the climb, as shares of the least distance between two peaks.
_STEPS = 0.5 ** np.repeat(np.arange(2, 11), [6, 3, 2, 2, 2, 2, 2, 2, 2])


class Estimates(NamedTuple):
    """Rotations, best first. Where there are fewer peaks than rows, the spare scores are -inf."""

    g: Float[Array, "count ..."]
    score: Float[Array, " count"]


@functools.partial(jax.jit, static_argnames=("group", "count"))
def estimate(group: RotationGroup, z_from: Latent, z_to: Latent, count: int = 4) -> Estimates:
    """The highest peaks over g of cos(ρ(g) z_from, z_to), with degree 0 left out.

    A symmetric object has several peaks of nearly one height, and nothing tells them apart.

    >>> from rlf_jax.groups import SO2
    >>> group, z = SO2(4), jax.random.normal(jax.random.key(0), (9, 8))
    >>> round(float(estimate(group, z, group.act(2.0, z)).g[0]), 2)
    2.0
    """
    a, b = (jnp.asarray(z).at[0].set(0) for z in (z_from, z_to))
    norms = jnp.maximum(jnp.linalg.norm(a) * jnp.linalg.norm(b), 1e-30)
    products = jnp.matmul(b, a.T, precision=EXACT) / norms
    apart = np.pi / max(group.max_degree, 3)

    def score(g: Array) -> Scalar:
        return jnp.sum(group.matrix(g) * products)

    def best_neighbour(g: Array, nudges: Array) -> tuple[Array, Scalar]:
        near = group.compose(nudges, g)
        scores = jax.vmap(score)(near)
        return near[scores.argmax()], scores.max()

    def climb(g: Array) -> tuple[Array, Scalar]:
        # The last round starts wide again, and so shows whether the climb reached a top.
        steps = apart * np.append(_STEPS, _STEPS[0] / 2)
        beyond, heights = jax.lax.scan(best_neighbour, g, jnp.asarray(group.nudges(steps)))
        return beyond, jnp.where(heights[-1] > heights[-2] + 1e-4, -jnp.inf, heights[-1])

    grid = jnp.asarray(group.grid())
    starts = _distinct(group, grid, jax.lax.map(score, grid, batch_size=512), apart, 4 * count)
    return _distinct(group, *jax.vmap(climb)(starts.g), apart / 2, count)


def _distinct(group: RotationGroup, g: Array, scores: Array, apart: float, count: int) -> Estimates:
    def take_best(left: Array, _: None) -> tuple[Array, Estimates]:
        best = g[left.argmax()]
        near = group.angle(group.compose(g, group.inverse(best))) < apart
        return jnp.where(near, -jnp.inf, left), Estimates(best, left.max())

    return jax.lax.scan(take_best, scores, length=count)[1]
