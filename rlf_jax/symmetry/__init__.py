"""Reflectional matching, the mirror axes in a picture, and the symmetry in a latent."""

from rlf_jax.symmetry.detection import Axis, detect_axes
from rlf_jax.symmetry.matching import mirror_matching, reflectional_matching, ring_offsets
from rlf_jax.symmetry.rotational import rotational_symmetry

__all__ = [
    "Axis",
    "detect_axes",
    "mirror_matching",
    "reflectional_matching",
    "ring_offsets",
    "rotational_symmetry",
]
