"""Estimates the rotation, or other group element, between two latents."""

import contextlib
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Scalar, Shaped

from rlf_jax.groups import Group
from rlf_jax.groups.base import Elements

__all__ = ["Estimates", "estimate"]

Latent = Float[Array, "dim channels"]

# The highest multiple of 0.05 that refuses under 5% of the right answers on COIL-20's `val`.
LEAST_SCORE = 0.65

# The steps of the climb, as shares of the least distance between two peaks.
_STEPS = 0.5 ** np.repeat(np.arange(2, 11), [6, 3, 2, 2, 2, 2, 2, 2, 2])


class Estimates(NamedTuple):
    """Elements, best first. Where there are fewer peaks than rows, the spare scores are -inf."""

    g: Shaped[Array, "count ..."]
    score: Float[Array, " count"]


@functools.partial(jax.jit, static_argnames=("group", "count"))
def estimate(group: Group, z_from: Latent, z_to: Latent, count: int = 4) -> Estimates:
    """The `count` elements g that best carry `z_from` to `z_to`, with the score of each.

    They are the highest peaks of cos(ρ(g) z_from, z_to), leaving out what no g changes (degree 0).
    A symmetric object has several peaks of nearly equal height. In a finite group, every element
    counts as a peak. For a group of your own, the search starts from its `align` and its samples.

    >>> from rlf_jax.groups import SO2
    >>> group, z = SO2(4), jax.random.normal(jax.random.key(0), (9, 8))
    >>> round(float(estimate(group, z, group.act(2.0, z)).g[0]), 2)
    2.0
    """
    a, b = (group.varying(z) for z in (z_from, z_to))
    apart = group.resolution

    def score(g: Array) -> Scalar:
        moved = group.act(g, a)
        return jnp.sum(moved * b) / jnp.maximum(jnp.linalg.norm(moved) * jnp.linalg.norm(b), 1e-30)

    def best_neighbour(g: Array, nudges: Array) -> tuple[Array, Scalar]:
        near = group.compose(nudges, g)
        scores = jax.vmap(score)(near)
        return near[scores.argmax()], scores.max()

    def climb(g: Array) -> tuple[Array, Scalar]:
        # The last round starts wide again, and so shows whether the climb reached a top.
        steps = apart * np.append(_STEPS, _STEPS[0] / 2)
        beyond, heights = jax.lax.scan(best_neighbour, g, jnp.asarray(group.nudges(steps)))
        return beyond, jnp.where(heights[-1] > heights[-2] + 1e-4, -jnp.inf, heights[-1])

    grid = _candidates(group, z_from, z_to)
    starts = _distinct(group, grid, jax.lax.map(score, grid, batch_size=256), apart, 4 * count)
    return _distinct(group, *jax.vmap(climb)(starts.g), apart / 2, count)


def _candidates(group: Group, z_from: Latent, z_to: Latent) -> Elements:
    grid = jnp.asarray(group.grid())
    with contextlib.suppress(NotImplementedError):
        return jnp.concatenate([grid, group.align(z_from, z_to)[None]], dtype=grid.dtype)
    return grid


def _distinct(group: Group, g: Array, scores: Array, apart: float, count: int) -> Estimates:
    def take_best(left: Array, _: None) -> tuple[Array, Estimates]:
        best = g[left.argmax()]
        near = group.angle(group.compose(g, group.inverse(best))) < apart
        return jnp.where(near, -jnp.inf, left), Estimates(best, left.max())

    return jax.lax.scan(take_best, scores, length=count)[1]
