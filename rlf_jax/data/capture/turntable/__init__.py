"""The geometry of a turntable, measured from its pictures."""

from rlf_jax.data.capture.turntable.measuring import (
    FEWEST,
    Turn,
    fit_stated,
    measure,
    stated_direction,
)

__all__ = ["FEWEST", "SIDE", "Turn", "fit_stated", "measure", "stated_direction"]

# Pixels along the longer side of a picture that are enough, even if the object is small in it.
SIDE = 384
