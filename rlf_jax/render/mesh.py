"""What the ray caster draws: triangles with normals and materials."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import numpy as np
from jaxtyping import Float, Int

from rlf_jax.render.textures import AlbedoMap


@dataclasses.dataclass(frozen=True)
class Mesh:
    """Loose triangles. A material is (red, green, blue, metallic, roughness), in linear light.

    An albedo map takes the place of the material's colour on the faces that it covers.
    """

    triangles: Float[np.ndarray, "faces 3 3"]
    normals: Float[np.ndarray, "faces 3 3"]
    materials: Float[np.ndarray, "faces 5"]
    albedo_maps: tuple[AlbedoMap, ...] = ()

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        starts = np.cumsum([0, *(len(part.triangles) for part in parts[:-1])]).tolist()
        return cls(
            np.concatenate([part.triangles for part in parts]),
            np.concatenate([part.normals for part in parts]),
            np.concatenate([part.materials for part in parts]),
            tuple(
                dataclasses.replace(albedo, first_face=start + albedo.first_face)
                for start, part in zip(starts, parts, strict=True)
                for albedo in part.albedo_maps
            ),
        )

    def colours_at(
        self,
        face: Int[np.ndarray, " hits"],
        weights: Float[np.ndarray, "hits 3"],
        footprint: Float[np.ndarray, " hits"],
    ) -> Float[np.ndarray, "hits 4"]:
        """RGBA at barycentric `weights`, for rays that each cover an area of `footprint`."""
        colours = np.column_stack([self.materials[face, :3], np.ones(len(face))])
        corners = self.triangles[face]
        sides = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
        share = footprint / np.maximum(np.linalg.norm(sides, axis=-1) / 2, 1e-20)
        order = np.argsort(face)
        bounds = np.searchsorted(face[order], [albedo.span for albedo in self.albedo_maps])
        for albedo, (start, end) in zip(self.albedo_maps, bounds, strict=True):
            if len(rows := order[start:end]):
                colours[rows] = albedo.sample(face[rows], weights[rows], share[rows])
        return colours

    def is_coloured(self) -> bool:
        """Whether it has any colour but grey."""
        colours = [self.materials, *(albedo.colours for albedo in self.albedo_maps)]
        colours += [albedo.texture.levels[0] for albedo in self.albedo_maps if albedo.texture]
        return any((colour[..., 1:3] != colour[..., :1]).any() for colour in colours)

    def turned(self, rotation: Float[np.ndarray, "3 3"]) -> Self:
        return dataclasses.replace(
            self, triangles=self.triangles @ rotation.T, normals=self.normals @ rotation.T
        )

    def in_unit_sphere(self) -> Self:
        """Centred on its bounding box and scaled to touch the unit sphere."""
        corners = self.triangles.reshape(-1, 3)
        centred = self.triangles - (corners.min(axis=0) + corners.max(axis=0)) / 2
        return dataclasses.replace(self, triangles=centred / np.linalg.norm(centred, axis=-1).max())
