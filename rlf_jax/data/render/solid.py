"""What the ray caster draws: triangles with normals and materials."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float


@dataclasses.dataclass(frozen=True)
class Solid:
    """Loose triangles. A material is (red, green, blue, metallic, roughness), in linear light."""

    triangles: Float[np.ndarray, "faces 3 3"]
    normals: Float[np.ndarray, "faces 3 3"]
    materials: Float[np.ndarray, "faces 5"]

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        return cls(
            np.concatenate([part.triangles for part in parts]),
            np.concatenate([part.normals for part in parts]),
            np.concatenate([part.materials for part in parts]),
        )

    def turned(self, rotation: Float[np.ndarray, "3 3"]) -> Self:
        return dataclasses.replace(
            self, triangles=self.triangles @ rotation.T, normals=self.normals @ rotation.T
        )

    def in_unit_sphere(self) -> Self:
        """Centred on its bounding box and scaled to touch the unit sphere."""
        corners = self.triangles.reshape(-1, 3)
        centred = self.triangles - (corners.min(axis=0) + corners.max(axis=0)) / 2
        return dataclasses.replace(self, triangles=centred / np.linalg.norm(centred, axis=-1).max())
