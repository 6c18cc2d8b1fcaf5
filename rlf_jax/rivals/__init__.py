"""The other methods of the paper's tables 2 and 3, and the class that a new one derives from."""

from rlf_jax.rivals.enr import ENR
from rlf_jax.rivals.giae import GIAE
from rlf_jax.rivals.lga import LGA
from rlf_jax.rivals.method import Method
from rlf_jax.rivals.spatial_vae import SpatialVAE

__all__ = ["ENR", "GIAE", "LGA", "Method", "SpatialVAE"]
