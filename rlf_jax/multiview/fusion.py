"""How much each of several sources counts toward one view, and which two are its neighbours."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, Shaped

from rlf_jax.groups import Group
from rlf_jax.groups.base import same_rank

Angles = Float[Array, "... sources"]

_NEAREST = 0.02  # Radians. A source at the target itself must not divide by zero.
_SLACK = 1e-4  # So that rounding decides no tie.


def weights(
    powers: Float[Array, " channels"], angles: Angles
) -> Float[Array, "... sources channels"]:
    """Inverse distance, to each channel's own power. A source at infinity counts for nothing."""
    is_there = jnp.isfinite(angles)[..., None]
    distances = jnp.log(jnp.where(is_there, angles[..., None], 1) + _NEAREST)
    return jax.nn.softmax(jnp.multiply(*same_rank(distances, -powers)), axis=-2, where=is_there)


def angles(group: Group, g: Array, offered: Bool[Array, "... sources"]) -> Angles:
    """How far each source is from its target: infinitely, for one that is not offered."""
    return jnp.where(offered, group.angle(g), jnp.inf)


def only_nearest(angles: Angles, count: int) -> Angles:
    """The same angles, with all but that many at infinity."""
    return jnp.where(angles.argsort().argsort() < count, angles, jnp.inf)


def picked(values: Shaped[Array, "..."], index: Int[Array, "... count"]) -> Array:
    """For values `[..., sources, more...]`, those of some sources."""
    wide = jnp.expand_dims(index, range(index.ndim, values.ndim))
    return jnp.take_along_axis(values, wide, axis=index.ndim - 1)


def nearest(values: Array, angles: Angles) -> Array:
    """For values `[..., sources, more...]`, those of the nearest source."""
    return picked(values, angles.argmin(axis=-1, keepdims=True)).squeeze(angles.ndim - 1)


def neighbours(group: Group, g: Array, angles: Angles) -> tuple[Int[Array, "... 2"], Array]:
    """The nearest source and the nearest beyond the target, and whether there is one beyond it.

    If there is none, the second is the next nearest, or else the same.
    """
    first = angles.argmin(axis=-1, keepdims=True)
    apart = group.angle(group.compose(group.inverse(picked(g, first)), g))
    is_beyond = apart > angles + _SLACK
    second = (angles + jnp.pi * ~is_beyond + jnp.pi * (apart <= 10 * _SLACK)).argmin(axis=-1)
    return jnp.stack([first[..., 0], second], axis=-1), is_beyond.any(axis=-1)
