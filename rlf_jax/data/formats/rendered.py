"""Objects that are generated and rendered, in place of a dataset's files."""

from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import Rendering
from rlf_jax.render import studio, varied


def generated(rendering: Rendering) -> Listing:
    return (varied.listing if rendering.layout == "varied" else studio.procedural_listing)(rendering)
