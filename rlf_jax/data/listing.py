"""What a reader finds, before any picture is decoded."""

import dataclasses
from collections.abc import Hashable, Sequence

import numpy as np

from rlf_jax.data import cache
from rlf_jax.data.pictures import Pictures
from rlf_jax.data.settings import Framing
from rlf_jax.data.views import Views, described


@dataclasses.dataclass(frozen=True)
class Listing:
    """One entry a view in each sequence. An empty split name leaves the view to the seed."""

    source: str
    pictures: Pictures
    poses: np.ndarray
    objects: Sequence[str]
    conditions: Sequence[Hashable] | None = None
    splits: Sequence[str] | None = None
    in_plane: bool = False
    notes: Sequence[str] = ()

    def to_views(self, framing: Framing, image_cache: cache.Cache) -> Views:
        images, pixel_fingerprint, image_notes = cache.fetch(self.pictures, framing, image_cache)
        labelled = self.poses, self.objects, self.conditions, self.splits
        notes = (*self.notes, *image_notes)
        return described(images, pixel_fingerprint, *labelled, self.source, notes, self.in_plane)
