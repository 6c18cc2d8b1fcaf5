"""Reflectional matching, the mirror axes in a picture, and the symmetry in a latent."""

from rlf_jax.symmetry.axis import Axis
from rlf_jax.symmetry.detection import detect_axes
from rlf_jax.symmetry.lifting import lift
from rlf_jax.symmetry.matching import mirror_matching, reflectional_matching, ring_offsets
from rlf_jax.symmetry.rotational import rotational_symmetry

__all__ = [
    "Axis",
    "detect_axes",
    "lift",
    "mirror_matching",
    "reflectional_matching",
    "ring_offsets",
    "rotational_symmetry",
]
