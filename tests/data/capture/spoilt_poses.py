"""Poses as mistakes leave them, and what the pose check makes of them."""

import dataclasses

import numpy as np

from rlf_jax import data
from rlf_jax.data.capture.pose_check import check_poses


def spoilt(views: data.Views, fault: str) -> data.Views:
    """The views with their poses as a mistake leaves them. An angle's inverse is its negative."""
    given = views.poses
    mirror = np.diag(np.float32([-1, 1, 1]))
    backwards = -given if given.ndim == 1 else mirror @ given @ mirror
    odd = (views.objects % 2 == 1).reshape(-1, *[1] * (given.ndim - 1))
    mixed = np.lexsort((np.random.default_rng(0).random(len(views)), views.orbits))
    shuffled = np.empty_like(given)
    shuffled[np.argsort(views.orbits, kind="stable")] = given[mixed]
    poses = {
        "right": given,
        "inverted": backwards if given.ndim == 1 else given.swapaxes(1, 2),
        "reversed": backwards,
        "half reversed": np.where(odd, backwards, given),
        "shuffled": shuffled,
        "constant": np.broadcast_to(given[0], given.shape),
    }
    return dataclasses.replace(views, poses=poses[fault])


def cause(views: data.Views) -> str:
    finding = check_poses(views)
    return finding.fault.name.lower() if finding else "none"
