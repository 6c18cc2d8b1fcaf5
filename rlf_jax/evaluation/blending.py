"""The reference that needs no model: the two photographs on either side of a view, blended."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Shaped

from rlf_jax import devices
from rlf_jax.data.splits import Split
from rlf_jax.groups import Group

_CANDIDATES_AT_ONCE = 2**16
_SLACK = 1e-4  # Radians, so that rounding decides no tie.


class Blend(NamedTuple):
    """For each target, two views and their weights."""

    views: Int[np.ndarray, "targets 2"]
    weights: Float[np.ndarray, "targets 2"]


def of_candidates(
    group: Group,
    poses: Shaped[np.ndarray, "views ..."],
    candidates: Int[np.ndarray, "targets candidates"],
    targets: Int[np.ndarray, " targets"],
) -> Blend:
    """The nearest candidate, and the nearest beyond the target, weighed as linear interpolation.

    With none beyond the target, the nearest is taken alone.
    """
    size = min(len(targets), max(1, _CANDIDATES_AT_ONCE // candidates.shape[1]))
    columns, weights = devices.in_chunks(
        lambda rows: _either_side(group, poses[candidates[rows]], poses[targets[rows]]),
        len(targets),
        size,
    )
    return Blend(np.take_along_axis(candidates, columns, axis=1), weights)


def of_training_views(
    group: Group, split: Split, targets: Int[np.ndarray, " targets"]
) -> Blend | None:
    """None unless every target's object was also trained on, from other viewpoints."""
    orbits, trained = split.views.orbits, split.members("train")
    trained = trained[np.argsort(orbits[trained], kind="stable")]
    first, end = (np.searchsorted(orbits[trained], orbits[targets], s) for s in ("left", "right"))
    if split.views.in_plane or np.any(first == end):
        return None
    # A short orbit repeats its last view.
    rows = np.minimum(first[:, None] + np.arange((end - first).max()), end[:, None] - 1)
    return of_candidates(group, split.views.poses, trained[rows], targets)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, 0, 0))
def _either_side(
    group: Group, candidates: Shaped[Array, "candidates ..."], target: Shaped[Array, "..."]
) -> tuple[Int[Array, " 2"], Float[Array, " 2"]]:
    def angles_to(pose: Array) -> Float[Array, " candidates"]:
        return group.angle(group.relative(candidates, jnp.broadcast_to(pose, candidates.shape)))

    angles = angles_to(target)
    nearest = angles.argmin()
    beyond = jnp.where(angles_to(candidates[nearest]) > angles + _SLACK, angles, jnp.inf)
    share = angles[nearest] / (angles[nearest] + beyond.min() + _SLACK**2)
    return jnp.stack([nearest, beyond.argmin()]), jnp.stack([1 - share, share])
