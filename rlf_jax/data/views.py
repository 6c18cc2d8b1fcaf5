"""The one type that every dataset becomes."""

import dataclasses
import functools
import hashlib
import logging
from collections.abc import Hashable, Sequence
from typing import Protocol

import numpy as np
from jaxtyping import Int, Shaped, UInt8

from rlf_jax.data import signatures, sweeps

SPLITS = ("train", "val", "test", "ood")
NO_SPLIT = -1


class Images(Protocol):
    """uint8 `[views, height, width, channels]`: an array, a memory map or a stream from files."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __len__(self) -> int: ...

    def __getitem__(self, index: int | slice | np.ndarray, /) -> UInt8[np.ndarray, "..."]: ...


@dataclasses.dataclass(frozen=True, eq=False)
class Views:
    """Pictures of objects, each with the pose that it was taken from.

    Attributes:
        images: One picture a view.
        poses: Group elements: radians for SO(2), and object-to-camera rotations for SO(3).
        objects: Indices into `object_names`.
        conditions: Lighting or background. Views pair only within one object and condition.
        declared_splits: Indices into `SPLITS` where the dataset has its own, else `NO_SPLIT`.
        in_plane: The views are made by turning each picture, and the stored poses are zero.
        source: What the data is, in words.
        notes: Whatever was skipped, converted or looks doubtful.
        fingerprint: A digest of the content, which does not depend on where it is kept.
    """

    images: Images
    poses: Shaped[np.ndarray, "views ..."]
    objects: Int[np.ndarray, " views"]
    object_names: tuple[str, ...]
    conditions: Int[np.ndarray, " views"]
    declared_splits: Int[np.ndarray, " views"]
    in_plane: bool
    source: str
    notes: tuple[str, ...]
    fingerprint: str

    def __len__(self) -> int:
        return len(self.objects)

    @property
    def group_name(self) -> str:
        """The built-in group whose elements have the poses' shape, such as `so2`, or `other`."""
        from rlf_jax.groups import names  # noqa: PLC0415 - reading pictures needs no JAX

        return names.for_shape(self.poses.shape[1:])

    @property
    def sweep_degrees(self) -> sweeps.Span | None:
        """The first and last angle of an SO(2) sweep that does not go all the way round."""
        if self.group_name != "so2" or self.in_plane:
            return None
        return sweeps.arc(np.degrees(self.poses.astype(float)))

    @functools.cached_property
    def signatures(self) -> UInt8[np.ndarray, "views 16"]:
        """16 bytes that identify each picture, even after it is scaled or compressed."""
        return signatures.of(self.images)

    @property
    def orbits(self) -> Int[np.ndarray, " views"]:
        """A label for each view's object and condition. Views with one label may be paired."""
        return self.objects.astype(np.int64) * (self.conditions.max() + 1) + self.conditions


def described(
    images: Images,
    pixel_fingerprint: str,
    poses: np.ndarray,
    objects: Sequence[str],
    conditions: Sequence[Hashable] | None,
    splits: Sequence[str] | None,
    source: str,
    notes: Sequence[str],
    in_plane: bool = False,
) -> Views:
    """Numbers the labels, takes the fingerprint and logs the notes."""
    for note in notes:
        logging.getLogger(__name__).warning("%s", note)
    blank = [""] * len(images)
    numbers = _numbered(objects), _numbered(conditions or blank)
    declared = np.array([SPLITS.index(n) if n else NO_SPLIT for n in splits or blank], np.int8)

    digest = hashlib.sha256(pixel_fingerprint.encode())
    # Rounded, because the last bits of a sine differ between machines.
    for column in (np.rint(poses * 1e5), *numbers, declared):
        digest.update(column.astype("<i8").tobytes())
    return Views(
        images=images,
        poses=poses.astype(np.float32),
        objects=numbers[0],
        object_names=tuple(dict.fromkeys(objects)),
        conditions=numbers[1],
        declared_splits=declared,
        in_plane=in_plane,
        source=source,
        notes=tuple(notes),
        fingerprint=digest.hexdigest()[:32],
    )


def _numbered(labels: Sequence[Hashable]) -> np.ndarray:
    """Each label's rank by first appearance."""
    ranks = {label: rank for rank, label in enumerate(dict.fromkeys(labels))}
    return np.array([ranks[label] for label in labels], np.int32)
