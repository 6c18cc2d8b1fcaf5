"""The one type that every dataset becomes."""

import dataclasses
from typing import Protocol

import numpy as np
from jaxtyping import Float, Int, UInt8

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
        poses: Radians for SO(2); object-to-camera rotations for SO(3).
        objects: Indices into `object_names`.
        conditions: Lighting or background. Views pair only within one object and condition.
        declared_splits: Indices into `SPLITS` where the dataset has its own, else `NO_SPLIT`.
        in_plane: The views are made by turning each picture, and the stored poses are zero.
        source: What the data is, in words.
        notes: Whatever was skipped, converted or looks doubtful.
        fingerprint: A digest of the content, which does not depend on where it is kept.
    """

    images: Images
    poses: Float[np.ndarray, " views"] | Float[np.ndarray, "views 3 3"]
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
        """`so2` or `so3`."""
        return "so2" if self.poses.ndim == 1 else "so3"

    @property
    def sweep_degrees(self) -> tuple[float, float] | None:
        """The first and last angle of an SO(2) sweep that does not go all the way round."""
        if self.group_name != "so2" or self.in_plane:
            return None
        angles = np.unique(np.degrees(self.poses.astype(float)).round(3))
        # The way round from its last angle to its first is then the odd one.
        partial = 360 - np.ptp(angles) > 1.5 * np.diff(angles).max(initial=0)
        return (angles[0], angles[-1]) if partial else None

    @property
    def orbits(self) -> Int[np.ndarray, " views"]:
        """A number shared by exactly the views that may be paired, rising with the object."""
        return self.objects.astype(np.int64) * (self.conditions.max() + 1) + self.conditions
