"""A split's scores by the angle turned, by degree, and by each object's own symmetry."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

import jax
import numpy as np
from jaxtyping import Array

from rlf_jax import devices
from rlf_jax.evaluation.scoring import Measured
from rlf_jax.groups import RotationGroup
from rlf_jax.groups.base import Latents
from rlf_jax.symmetry import rotational

_ANGLE_BIN = 15
_PAIRS_AT_ONCE = 256


def by_angle(scores: Measured) -> dict[str, Any]:
    """Means over the pairs that turn by about each multiple of 15°."""
    bins, index, counts = np.unique(
        np.rint(scores.degrees_turned / _ANGLE_BIN), return_inverse=True, return_counts=True
    )
    means = {
        method: {
            name: (np.bincount(index, measures[name]) / counts).tolist()
            for name in ("psnr", "angle_error_degrees")
            if name in measures
        }
        for method, measures in scores.per_pair.items()
    }
    return {"degrees": (_ANGLE_BIN * bins).tolist(), "pairs": counts.tolist(), **means}


def by_degree(group: RotationGroup, scores: Measured) -> dict[str, list[float]]:
    """Each degree's share of the target's energy, and each method's error over that energy."""

    by_pair = jax.jit(group.energy)

    def energy(z: np.ndarray) -> np.ndarray:
        return np.asarray(by_pair(z), np.float64).sum(axis=0) + 1e-30

    target = scores.latents["target"]
    whole = energy(target)
    errors = {n: energy(z - target) / whole for n, z in scores.latents.items() if n != "target"}
    return {name: x.tolist() for name, x in {"energy": whole / whole.sum(), **errors}.items()}


def add_symmetry(
    group: RotationGroup, scores: Measured, names: Sequence[str], latents: Mapping[str, str]
) -> dict[str, str]:
    """Adds the angle error modulo symmetry to `scores`, and returns the symmetric objects' kinds.

    An object's kind is the one that most of its evaluated views show. `latents` names each
    method's latent.
    """
    target = scores.latents["target"]
    typical = np.median(np.square(target[:, 1:]).sum(axis=(1, 2)))

    def read(rows: np.ndarray) -> tuple[Array, dict[str, Array]]:
        return _read_symmetry(group, {name: z[rows] for name, z in scores.latents.items()}, typical)

    orders, degrees = devices.in_chunks(read, len(target), _PAIRS_AT_ONCE)
    for method, latent in latents.items():
        scores.per_pair[method]["angle_error_degrees_modulo_symmetry"] = degrees[latent]
    highest = np.where(orders.min(axis=1) == rotational.ROUND, rotational.ROUND, orders.max(axis=1))
    kinds = {}
    for number in np.unique(scores.objects):
        if (order := np.bincount(highest[scores.objects == number]).argmax()) != 1:
            kinds[names[number]] = "round" if order == rotational.ROUND else f"{order}-fold"
    return kinds


@functools.partial(jax.jit, static_argnums=0)
def _read_symmetry(
    group: RotationGroup, latents: dict[str, Latents], typical_energy: float
) -> tuple[Array, dict[str, Array]]:
    found = rotational.rotational_symmetry(group, latents["target"], typical_energy)
    angles = {
        name: rotational.angle_modulo_symmetry(group, latents[name], latents["target"], found)
        for name in latents
        if name != "target"
    }
    return found.orders, jax.tree.map(jax.numpy.degrees, angles)
