"""Groups and their real representations, as pure JAX functions."""

from rlf_jax.groups import rotations
from rlf_jax.groups.base import Group
from rlf_jax.groups.finite import Cyclic, Dihedral, FiniteGroup
from rlf_jax.groups.laws import check_laws
from rlf_jax.groups.product import Product
from rlf_jax.groups.rotation_group import RotationGroup
from rlf_jax.groups.similarity import Similarity
from rlf_jax.groups.so2 import SO2
from rlf_jax.groups.so3 import SO3

__all__ = [
    "SO2",
    "SO3",
    "Cyclic",
    "Dihedral",
    "FiniteGroup",
    "Group",
    "Product",
    "RotationGroup",
    "Similarity",
    "check_laws",
    "rotations",
]
