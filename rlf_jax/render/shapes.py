"""Procedural objects: simple parts in several colours and finishes."""

import colorsys
import dataclasses
import functools

import numpy as np
import trimesh
from jaxtyping import Float

from rlf_jax.render.mesh import Mesh

# (metallic, lowest roughness, highest roughness): satin, glossy plastic and polished metal.
_FINISHES = [(0.0, 0.45, 0.7), (0.0, 0.15, 0.3), (1.0, 0.2, 0.4)]
_BODIES = ("box", "ball", "drum", "log")
_LIMBS = ("box", "ball", "drum", "cone")
# Along and across the body, as shares of its length. No half turn maps one onto another.
_PLACES = ((-0.62, 0.12), (0.0, -0.2), (0.62, 0.12))


def procedural_mesh(rng: np.random.Generator) -> Mesh:
    """A low body that carries one to three smaller parts off its axis; Z up, in the unit sphere.

    The parts stand on top, so that one picture shows most of what the others will.
    """
    length, height = rng.uniform(0.6, 0.8), rng.uniform(0.18, 0.32)
    body = np.array([length, 0.6 * length, height])
    parts = [_part(rng, _BODIES, body, np.zeros(3))]
    for place in rng.permutation(_PLACES)[: rng.choice([1, 2, 2, 3])]:
        radius, rise = rng.uniform(0.2, 0.28), rng.uniform(0.22, 0.4)
        centre = np.array([*(length * place), 0.7 * (height + rise)])
        parts.append(_part(rng, _LIMBS, np.array([radius, radius, rise]), centre))
    yaw = trimesh.transformations.rotation_matrix(rng.uniform(0, 2 * np.pi), [0, 0, 1])
    return Mesh.joined(parts).turned(yaw[:3, :3]).in_unit_sphere()


def on_ground(mesh: Mesh) -> Mesh:
    """The object, shrunk, on a pale disc that catches its shadow. Both fit in the unit sphere."""
    floor = -0.3
    triangles = 0.6 * mesh.triangles
    triangles[..., 2] += floor - triangles[..., 2].min()
    angles = np.linspace(0, 2 * np.pi, 49)
    rim = np.column_stack([0.95 * np.cos(angles), 0.95 * np.sin(angles), np.full(49, floor)])
    fan = np.stack([np.tile([0, 0, floor], (48, 1)), rim[:-1], rim[1:]], axis=1)
    ground = Mesh(fan, np.tile([0, 0, 1.0], (48, 3, 1)), np.tile([0.7, 0.7, 0.7, 0, 0.9], (48, 1)))
    return Mesh.joined([dataclasses.replace(mesh, triangles=triangles), ground])


def _part(
    rng: np.random.Generator,
    kinds: tuple[str, ...],
    radii: Float[np.ndarray, "3"],
    centre: Float[np.ndarray, "3"],
) -> Mesh:
    triangles, normals = _primitives()[rng.choice(kinds)]
    metallic, *roughness = _FINISHES[rng.integers(len(_FINISHES))]
    colour = colorsys.hsv_to_rgb(rng.uniform(), rng.uniform(0.45, 0.9), rng.uniform(0.5, 0.95))
    material = [*colour, metallic, rng.uniform(roughness[0], roughness[1])]
    normals = normals / radii
    return Mesh(
        triangles=triangles * radii + centre,
        normals=normals / np.linalg.norm(normals, axis=-1, keepdims=True),
        materials=np.tile(material, (len(triangles), 1)),
    )


@functools.cache
def _primitives() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """The triangles and the corner normals of each kind of part, at a radius of about 1."""
    cylinder = trimesh.creation.cylinder(radius=1, height=1.8, sections=24)
    lay_down = trimesh.transformations.rotation_matrix(np.pi / 2, [0, 1, 0])
    cone = trimesh.creation.cone(radius=1.2, height=2.2, sections=24)
    meshes = {
        "box": trimesh.creation.box(extents=[1.7, 1.7, 1.7]),
        "ball": trimesh.creation.icosphere(subdivisions=2, radius=1.1),
        "cone": cone.apply_translation([0, 0, -0.9]),
        "drum": cylinder,
        "log": cylinder.copy().apply_transform(lay_down),
    }
    primitives = {}
    for kind, mesh in meshes.items():
        smooth = trimesh.graph.smooth_shade(mesh, angle=0.5, facet_minarea=None)
        primitives[kind] = np.array(smooth.triangles), smooth.vertex_normals[smooth.faces]
    return primitives
