"""References that need no model: the photographs on either side of a view, blended or warped."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, Shaped

from rlf_jax import devices
from rlf_jax.data.capture.turntable import motion
from rlf_jax.data.splits import Split
from rlf_jax.groups import Group
from rlf_jax.multiview import fusion

_CANDIDATES_AT_ONCE = 2**16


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


def by_optical_flow(
    pictures: Float[np.ndarray, "targets 2 height width colours"],
    weights: Float[np.ndarray, "targets 2"],
) -> Float[np.ndarray, "targets height width colours"]:
    """Each pair of pictures in [0, 1], moved toward each other by optical flow and blended."""
    levels = np.rint(255 * np.asarray(pictures)).astype(np.uint8)
    views = [
        motion.interpolated(a, b, motion.flow(a, b), motion.flow(b, a), share) if share else a
        for (a, b), share in zip(levels, np.asarray(weights)[:, 1].tolist(), strict=True)
    ]
    return np.stack(views) / np.float32(255)


@functools.partial(jax.jit, static_argnums=0)
@functools.partial(jax.vmap, in_axes=(None, 0, 0))
def _either_side(
    group: Group, candidates: Shaped[Array, "candidates ..."], target: Shaped[Array, "..."]
) -> tuple[Int[Array, " 2"], Float[Array, " 2"]]:
    g = group.relative(candidates, jnp.broadcast_to(target, candidates.shape))
    angles = group.angle(g)
    chosen, is_between = fusion.neighbours(group, g, angles)
    share = is_between * angles[chosen[0]] / (angles[chosen].sum() + 1e-8)
    return chosen, jnp.stack([1 - share, share])
