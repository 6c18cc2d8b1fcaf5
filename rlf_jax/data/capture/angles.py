"""The angles of a turntable's pictures."""

from rlf_jax.data.listing import Listing


class MeasuredListing(Listing):
    """Its poses come from its pictures, so there is nothing to check them against."""
