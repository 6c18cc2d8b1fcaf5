"""What a reader finds, before any picture is decoded."""

import dataclasses
import hashlib
import logging
from collections.abc import Hashable, Sequence

import numpy as np

from rlf_jax.data import cache
from rlf_jax.data.pictures import Pictures
from rlf_jax.data.settings import Framing
from rlf_jax.data.views import NO_SPLIT, SPLITS, Views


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
        notes = (*self.notes, *image_notes)
        for note in notes:
            logging.getLogger(__name__).warning("%s", note)
        count = self.pictures.count
        objects = _numbered(self.objects)
        conditions = _numbered(self.conditions or [""] * count)
        labels = [SPLITS.index(name) if name else NO_SPLIT for name in self.splits or [""] * count]
        declared = np.array(labels, np.int8)

        digest = hashlib.sha256(pixel_fingerprint.encode())
        # Rounded, because the last bits of a sine differ between machines.
        for column in (np.rint(self.poses * 1e5), objects, conditions, declared):
            digest.update(column.astype("<i8").tobytes())
        return Views(
            images=images,
            poses=self.poses.astype(np.float32),
            objects=objects,
            object_names=tuple(dict.fromkeys(self.objects)),
            conditions=conditions,
            declared_splits=declared,
            in_plane=self.in_plane,
            source=self.source,
            notes=notes,
            fingerprint=digest.hexdigest()[:32],
        )


def _numbered(labels: Sequence[Hashable]) -> np.ndarray:
    """Each label's rank by first appearance."""
    ranks = {label: rank for rank, label in enumerate(dict.fromkeys(labels))}
    return np.array([ranks[label] for label in labels], np.int32)
