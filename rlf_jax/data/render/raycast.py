"""Pictures of a solid: rays find the surface, and a microfacet model shades it."""

import dataclasses
import functools

import numpy as np
from jaxtyping import Bool, Float, UInt8

from rlf_jax.data.render.intersection import Intersector, intersector
from rlf_jax.data.render.solid import Solid
from rlf_jax.data.settings import Framing

CAMERA_DISTANCE = 2.732
# The unit sphere just fills the frame.
HALF_FRAME = 1 / np.sqrt(CAMERA_DISTANCE**2 - 1)
_SAMPLES_PER_SIDE = 2
_RAYS_AT_ONCE = 2**16
_SHADOW_OFFSET = 2e-3

# Components come first, so that NumPy works on long contiguous rows.
Vectors = Float[np.ndarray, "3 rays"]


@dataclasses.dataclass(frozen=True)
class Shots:
    """For each picture: the object-to-camera rotation, and the world's light and sky directions."""

    cameras: Float[np.ndarray, "views 3 3"]
    lights: Float[np.ndarray, "views 3"]
    skies: Float[np.ndarray, "views 3"]
    shadows: bool = False

    def take(self, views: slice | np.ndarray) -> "Shots":
        return Shots(self.cameras[views], self.lights[views], self.skies[views], self.shadows)


def render(solid: Solid, shots: Shots, framing: Framing) -> UInt8[np.ndarray, "views size size 3"]:
    """Anti-aliased sRGB pictures of a solid inside the unit sphere."""
    intersect = intersector(solid.triangles)
    group_size = max(1, _RAYS_AT_ONCE // (framing.size * _SAMPLES_PER_SIDE) ** 2)
    pictures = [
        _render_group(intersect, solid, shots.take(slice(start, start + group_size)), framing)
        for start in range(0, len(shots.cameras), group_size)
    ]
    return np.concatenate(pictures)


def _render_group(
    intersect: Intersector, solid: Solid, shots: Shots, framing: Framing
) -> UInt8[np.ndarray, "views size size 3"]:
    cameras = shots.cameras.astype(np.float32)
    size, background = framing.size, framing.background
    pixels, local_rays = _camera_rays(size, framing.crop)
    rays = (local_rays @ cameras).reshape(-1, 3)
    origins = np.repeat(CAMERA_DISTANCE * cameras[:, 2], len(pixels), axis=0)
    found = intersect(origins, rays)
    hit = np.flatnonzero(found.face >= 0)
    view, face = hit // len(pixels), found.face[hit]

    to_eye = -_gather(rays, hit)
    u, v = found.u[hit], found.v[hit]
    corners = _gather(solid.normals.reshape(-1, 9), face)
    normal = _unit((1 - u - v) * corners[:3] + u * corners[3:6] + v * corners[6:])
    # Face winding cannot be trusted, so every surface faces the camera.
    normal *= np.where(_dot(normal, to_eye) < 0, np.float32(-1), np.float32(1))
    to_light = _gather(shots.lights, view)
    lit = np.ones(len(hit), bool)
    if shots.shadows:
        surface = _gather(origins, hit) - found.distance[hit] * to_eye + _SHADOW_OFFSET * normal
        lit = intersect(surface.T.copy(), to_light.T.copy()).face < 0
    sky = _gather(shots.skies, view)
    colour = _shade(_gather(solid.materials, face), normal, to_eye, to_light, sky, lit)

    pixel = view * size**2 + pixels[hit % len(pixels)]
    sums = [np.bincount(pixel, plane - background, len(cameras) * size**2) for plane in colour]
    pictures = background + np.stack(sums, axis=-1) / _SAMPLES_PER_SIDE**2
    return np.rint(255 * pictures).astype(np.uint8).reshape(-1, size, size, 3)


@functools.cache
def _camera_rays(size: int, crop: float) -> tuple[np.ndarray, Float[np.ndarray, "rays 3"]]:
    """The pixel and the direction of each ray that can meet the unit sphere."""
    samples = size * _SAMPLES_PER_SIDE
    row, column = np.indices((samples, samples)).reshape(2, -1)
    x, y = crop * ((2 * column + 1) / samples - 1), crop * (1 - (2 * row + 1) / samples)
    rays = _unit(np.stack([x * HALF_FRAME, y * HALF_FRAME, -np.ones_like(x)])).T
    pixels = row // _SAMPLES_PER_SIDE * size + column // _SAMPLES_PER_SIDE
    inside = np.hypot(x, y) <= 1
    return pixels[inside], rays[inside].astype(np.float32)


def _shade(
    material: Float[np.ndarray, "5 rays"],
    normal: Vectors,
    to_eye: Vectors,
    to_light: Vectors,
    sky: Vectors,
    lit: Bool[np.ndarray, " rays"],
) -> Vectors:
    """Lambert and GGX reflection of one distant light, plus a sky that is brightest overhead."""
    albedo, metallic, roughness = material[:3], material[3], material[4]
    facing = _dot(normal, to_eye)
    sunlight = np.maximum(_dot(normal, to_light), 0) * lit
    halfway = _unit(to_eye + to_light)
    alpha_squared = np.square(np.square(roughness))
    lobe = alpha_squared / np.square(np.square(_dot(normal, halfway)) * (alpha_squared - 1) + 1)
    highlight = lobe * sunlight / (4 * np.maximum(np.square(_dot(to_eye, halfway)), 0.05))

    mirrored = 2 * facing * normal - to_eye
    horizon = np.clip(0.5 + _dot(mirrored, sky) / (2 * roughness), 0, 1)
    diffuse = (1 - metallic) * albedo * (0.18 + 0.12 * _dot(normal, sky) + 0.7 * sunlight)
    specular = (0.04 + metallic * (albedo - 0.04)) * (0.12 + 0.55 * horizon + 0.7 * highlight)
    return np.clip(diffuse + specular, 0, 1) ** (1 / 2.2)


def _gather(table: np.ndarray, rows: np.ndarray) -> Float[np.ndarray, "columns rays"]:
    return np.take(np.ascontiguousarray(table.T, np.float32), rows, axis=1)


def _dot(a: Vectors, b: Vectors) -> Float[np.ndarray, " rays"]:
    return np.einsum("ij,ij->j", a, b)


def _unit(vectors: Vectors) -> Vectors:
    return vectors / np.sqrt(np.maximum(_dot(vectors, vectors), 1e-20))
