"""A smooth turn from photographs of a turntable.

Each photograph gets a depth map from its two neighbours (`depth`). A frame between two of them
moves their pixels along the arcs that those depths give (`layers`), and mixes the results.
"""

from rlf_jax.spins.spin import Spin

__all__ = ["Spin"]
