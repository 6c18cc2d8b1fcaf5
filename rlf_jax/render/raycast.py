"""Pictures of a mesh: rays find the surface, and a microfacet model shades it."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int, UInt8

from rlf_jax.render.intersection import Intersector, Rays, intersector
from rlf_jax.render.mesh import Mesh

CAMERA_DISTANCE = 2.732
# The unit sphere just fills the frame.
HALF_FRAME = 1 / np.sqrt(CAMERA_DISTANCE**2 - 1)
_SAMPLES_PER_SIDE = 2
_RAYS_AT_ONCE = 2**16
_SHADOW_OFFSET = 2e-3
_MOST_LAYERS = 64
_FAINTEST_RAY = 1e-3
_STEP_THROUGH = 5e-5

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


def render(
    mesh: Mesh, shots: Shots, size: int, crop: float = 1.0, background: float = 1.0
) -> UInt8[np.ndarray, "views size size 3"]:
    """Anti-aliased sRGB pictures of a mesh inside the unit sphere. `crop` is the share shown."""
    intersect = intersector(mesh.triangles)
    at_once = max(1, _RAYS_AT_ONCE // (size * _SAMPLES_PER_SIDE) ** 2)
    groups = (shots.take(slice(n, n + at_once)) for n in range(0, len(shots.cameras), at_once))
    pictures = [_render_group(intersect, mesh, group, size, crop, background) for group in groups]
    return np.concatenate(pictures)


def _render_group(
    intersect: Intersector, mesh: Mesh, shots: Shots, size: int, crop: float, background: float
) -> UInt8[np.ndarray, "views size size 3"]:
    cameras = shots.cameras.astype(np.float32)
    pixels, local_rays = _camera_rays(size, crop)
    rays = (local_rays @ cameras).reshape(-1, 3)
    origins = np.repeat(CAMERA_DISTANCE * cameras[:, 2], len(pixels), axis=0)
    spread = 2 * HALF_FRAME * crop / (size * _SAMPLES_PER_SIDE)
    sums = np.zeros((3, len(cameras) * size**2))
    for layer in _layers(intersect, mesh, origins, rays, spread):
        view, to_eye = layer.ray // len(pixels), -gather(rays, layer.ray)
        to_light = gather(shots.lights, view)
        lit = np.ones(len(view), np.float32)
        if shots.shadows:
            start = gather(origins, layer.ray) - layer.distance * to_eye
            start = (start + _SHADOW_OFFSET * layer.normal).T.copy()
            for blocker in _layers(intersect, mesh, start, to_light.T.copy(), spread):
                lit[blocker.ray] -= blocker.share
        sky = gather(shots.skies, view)
        colour = shade(layer.material, layer.normal, to_eye, to_light, sky, lit)
        pixel = view * size**2 + pixels[layer.ray % len(pixels)]
        sums += [np.bincount(pixel, layer.share * (c - background), sums.shape[1]) for c in colour]
    pictures = background + sums.T / _SAMPLES_PER_SIDE**2
    return np.rint(255 * pictures).astype(np.uint8).reshape(-1, size, size, 3)


class _Layer(NamedTuple):
    """A surface that some rays meet, and the share of each ray that it stops."""

    ray: Int[np.ndarray, " rays"]
    distance: Float[np.ndarray, " rays"]
    normal: Vectors
    material: Float[np.ndarray, "5 rays"]
    share: Float[np.ndarray, " rays"]


def _layers(
    intersect: Intersector, mesh: Mesh, origins: Rays, rays: Rays, spread: float
) -> Iterator[_Layer]:
    """The surfaces along rays that are `spread` radians apart, until each is spent or escapes."""
    ray = np.arange(len(rays))
    left, travelled = np.ones(len(rays), np.float32), np.zeros(len(rays), np.float32)
    found = intersect(origins, rays)
    for _ in range(_MOST_LAYERS):
        hit = np.flatnonzero(found.face >= 0)
        ray, left, distance = ray[hit], left[hit], travelled[hit] + found.distance[hit]
        face, u, v = found.face[hit], found.u[hit], found.v[hit]
        corners = gather(mesh.normals.reshape(-1, 9), face)
        normal = unit((1 - u - v) * corners[:3] + u * corners[3:6] + v * corners[6:])
        # Face winding cannot be trusted, so every surface faces the ray.
        normal *= np.where(_dot(normal, gather(rays, ray)) > 0, np.float32(-1), np.float32(1))
        material, share = gather(mesh.materials, face), left
        if mesh.albedo_maps:
            weights = np.column_stack([1 - u - v, u, v])
            colours = mesh.colours_at(face, weights, np.square(spread * distance))
            material[:3], share = colours[:, :3].T, left * colours[:, 3].astype(np.float32)
        yield _Layer(ray, distance, normal, material, share)

        onward = left - share > _FAINTEST_RAY
        if not onward.any():
            return
        ray, left, travelled = ray[onward], (left - share)[onward], distance[onward] + _STEP_THROUGH
        found = intersect(origins[ray] + travelled[:, None] * rays[ray], rays[ray])


@functools.cache
def _camera_rays(size: int, crop: float) -> tuple[np.ndarray, Float[np.ndarray, "rays 3"]]:
    """The pixel and the direction of each ray that can meet the unit sphere."""
    samples = size * _SAMPLES_PER_SIDE
    row, column = np.indices((samples, samples)).reshape(2, -1)
    x, y = crop * ((2 * column + 1) / samples - 1), crop * (1 - (2 * row + 1) / samples)
    rays = unit(np.stack([x * HALF_FRAME, y * HALF_FRAME, -np.ones_like(x)])).T
    pixels = row // _SAMPLES_PER_SIDE * size + column // _SAMPLES_PER_SIDE
    inside = np.hypot(x, y) <= 1
    return pixels[inside], rays[inside].astype(np.float32)


def shade(
    material: Float[np.ndarray, "5 rays"],
    normal: Vectors,
    to_eye: Vectors,
    to_light: Vectors,
    sky: Vectors,
    lit: Float[np.ndarray, " #rays"],
    ambient: float = 1.0,
) -> Vectors:
    """Lambert and GGX reflection of one distant light, plus a sky that is brightest overhead."""
    albedo, metallic, roughness = material[:3], material[3], material[4]
    facing = _dot(normal, to_eye)
    sunlight = np.maximum(_dot(normal, to_light), 0) * lit
    halfway = unit(to_eye + to_light)
    alpha_squared = np.square(np.square(roughness))
    lobe = alpha_squared / np.square(np.square(_dot(normal, halfway)) * (alpha_squared - 1) + 1)
    highlight = lobe * sunlight / (4 * np.maximum(np.square(_dot(to_eye, halfway)), 0.05))

    mirrored = 2 * facing * normal - to_eye
    horizon = np.clip(0.5 + _dot(mirrored, sky) / (2 * roughness), 0, 1)
    skylight = ambient * (0.18 + 0.12 * _dot(normal, sky))
    diffuse = (1 - metallic) * albedo * (skylight + 0.7 * sunlight)
    specular = (0.04 + metallic * (albedo - 0.04)) * (0.12 + 0.55 * horizon + 0.7 * highlight)
    return np.clip(diffuse + specular, 0, 1) ** (1 / 2.2)


def gather(table: np.ndarray, rows: np.ndarray) -> Float[np.ndarray, "columns rays"]:
    return np.take(np.ascontiguousarray(table.T, np.float32), rows, axis=1)


def _dot(a: Vectors, b: Vectors) -> Float[np.ndarray, " rays"]:
    return np.einsum("ij,ij->j", a, b)


def unit(vectors: Vectors) -> Vectors:
    return vectors / np.sqrt(np.maximum(_dot(vectors, vectors), 1e-20))
