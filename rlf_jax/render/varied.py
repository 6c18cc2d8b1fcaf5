"""The `varied` layout: renders that differ as photographs do, for models that must carry over."""

import numpy as np
from jaxtyping import Float, Int, UInt8
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from rlf_jax.render import backdrops, patterns, surfaces, varied_cameras, varied_shapes
from rlf_jax.render.intersection import intersector
from rlf_jax.render.raycast import gather, shade, unit
from rlf_jax.render.textures import GAMMA
from rlf_jax.render.varied_cameras import Frames, Route

_SAMPLES_PER_SIDE = 2
_GREY = np.array([0.299, 0.587, 0.114], np.float32)


def scene(rng: Generator, route: Route, size: int) -> UInt8[np.ndarray, "views size size 3"]:
    """One random object, light and backdrop, seen from each camera of the route."""
    grids, slots = zip(*varied_shapes.draw(rng), strict=True)
    points = np.concatenate([grid.reshape(-1, 3) for grid in grids])
    centre = (points.min(axis=0) + points.max(axis=0)) / 2
    radius = np.linalg.norm(points - centre, axis=1).max()
    points = (points - centre) / radius
    parts = [surfaces.triangles((grid - centre) / radius) for grid in grids]
    corners, normals = (np.concatenate(column) for column in zip(*parts, strict=True))
    slot = np.repeat(slots, [len(faces) for faces, _ in parts])

    framed = varied_cameras.frames(rng, route, points)
    pixel, colours = _surface(rng, route, framed, corners, normals, slot, size)
    behind = backdrops.draw(rng, route, framed, points, size).reshape(3, -1)
    covered = np.bincount(pixel, minlength=behind.shape[1])
    sums = np.stack([np.bincount(pixel, plane, behind.shape[1]) for plane in colours])
    pictures = (behind + (sums - covered * behind) / _SAMPLES_PER_SIDE**2).T
    if rng.random() < 0.12:
        pictures = np.repeat(pictures @ _GREY[:, None], 3, axis=1)
    exposures = rng.normal(1, rng.choice([0, 0.015, 0.04]), (len(route.cameras), 1, 1, 1))
    pictures = exposures * pictures.reshape(-1, size, size, 3)
    return np.rint(255 * np.clip(pictures, 0, 1)).astype(np.uint8)


def _surface(
    rng: Generator,
    route: Route,
    framed: Frames,
    corners: Float[np.ndarray, "faces 3 3"],
    normals: Float[np.ndarray, "faces 3 3"],
    slot: Int[np.ndarray, " faces"],
    size: int,
) -> tuple[Int[np.ndarray, " hits"], Float[np.ndarray, "3 hits"]]:
    """The pixel and the colour of every ray that meets the object."""
    plane = varied_cameras.plane_points(framed, size * _SAMPLES_PER_SIDE)
    low, high = framed.outlines.transpose(1, 2, 0)[..., None, None]
    is_near = ((plane >= low) & (plane <= high)).all(axis=0)
    view, row, column = np.nonzero(is_near)
    right, up, back = np.repeat(
        route.cameras.astype(np.float32).transpose(1, 2, 0), is_near.sum(axis=(1, 2)), axis=2
    )
    eyes = framed.distance * back
    rays = unit(plane[0][is_near] * right + plane[1][is_near] * up - eyes)
    found = intersector(corners)(eyes.T.copy(), rays.T.copy())
    hit = np.flatnonzero(found.face >= 0)
    face, u, v = found.face[hit], found.u[hit], found.v[hit]
    view, rays = view[hit], rays.take(hit, axis=1)
    points = eyes.take(hit, axis=1) + found.distance[hit] * rays
    ends = gather(normals.reshape(-1, 9), face)
    normal = unit((1 - u - v) * ends[:3] + u * ends[3:6] + v * ends[6:])
    normal *= -np.sign((normal * rays).sum(axis=0))

    lights = gather(_lights(rng, route), view)
    sky, ambient = np.array([[0], [0], [1]], np.float32), rng.uniform(0.6, 3)
    strength = np.full(1, rng.uniform(0.9, 1.4) * (1.45 - 0.3 * ambient), np.float32)
    material = _materials(rng, points, slot[face])
    colours = shade(material, normal, -rays, lights, sky + 0 * normal, strength, ambient)
    pixel = (view * size + row[hit] // _SAMPLES_PER_SIDE) * size + column[hit] // _SAMPLES_PER_SIDE
    return pixel, colours


def _lights(rng: Generator, route: Route) -> Float[np.ndarray, "views 3"]:
    """One lamp, which travels with the camera or hangs over the object."""
    tilt = Rotation.from_rotvec(rng.normal(0, 0.45, 3))
    if route.is_turntable or rng.random() < 0.5:
        return tilt.apply([0, 0.45, 0.89]) @ route.cameras
    return np.tile(tilt.apply([0, 0, 1]), (len(route.cameras), 1))


def _materials(
    rng: Generator, points: patterns.Points, slot: Int[np.ndarray, " points"]
) -> Float[np.ndarray, "5 points"]:
    if rng.random() < 0.5:
        points = np.stack([points[0], np.abs(points[1]), points[2]])
    material = np.empty((5, len(slot)), np.float32)
    for number in range(varied_shapes.MATERIALS):
        chosen = np.flatnonzero(slot == number)
        material[:3, chosen] = patterns.Pattern.draw(rng)(points.take(chosen, axis=1)) ** GAMMA
        material[3, chosen], material[4, chosen] = rng.random() < 0.08, rng.uniform(0.25, 0.8)
    return material
