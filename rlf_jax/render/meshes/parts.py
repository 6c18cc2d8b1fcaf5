"""What every mesh format is read into."""

import dataclasses

import numpy as np
from jaxtyping import Float, Int

from rlf_jax.render.textures import Texture, Transmission, to_linear

PLAIN = np.array([0.55, 0.55, 0.55, 1.0])


@dataclasses.dataclass(frozen=True)
class Part:
    """Triangles with one material. `colours` is linear RGBA, and broadcasts to their corners."""

    triangles: Float[np.ndarray, "faces 3 3"]
    colours: Float[np.ndarray, "... 4"] = dataclasses.field(default_factory=PLAIN.copy)
    texture: Texture | None = None
    uv: Float[np.ndarray, "faces 3 2"] | None = None
    cutoff: float | None = None
    transmission: Transmission | None = None


def from_srgb(values: Float[np.ndarray, "n _"], white: int = 255) -> Float[np.ndarray, "n 4"]:
    """Linear RGBA of RGB or RGBA as a screen shows it, on a scale up to 1 or up to `white`."""
    rgba = np.ones((len(values), 4))
    for channels in (slice(3), slice(3, min(values.shape[1], 4))):
        given = values[:, channels]
        rgba[:, channels] = given / white if given.max(initial=0) > 1.5 else given
    return to_linear(np.rint(255 * np.clip(rgba, 0, 1)) / 255)


def looked_up(table: np.ndarray, indices: Int[np.ndarray, "..."], what: str) -> np.ndarray:
    if indices.size and not 0 <= indices.min() <= indices.max() < len(table):
        raise ValueError(f"a face uses a {what} that is not among the file's {len(table)}")
    return table[indices]


def from_bottom(uv: Float[np.ndarray, "... 2"]) -> Float[np.ndarray, "... 2"]:
    """Texture coordinates whose v runs upwards, as ours, whose v runs downwards."""
    return uv * [1, -1] + [0, 1]


def triangulate(
    corners: Float[np.ndarray, "corners 3"], sizes: Int[np.ndarray, " polygons"]
) -> tuple[Int[np.ndarray, "faces 3"], Int[np.ndarray, " faces"]]:
    """Triangles, as indices into the polygons' corners, and the polygon that each comes from."""
    starts = np.cumsum(sizes) - sizes
    found = [np.empty((0, 3), int)]
    for size in np.unique(sizes[sizes >= 3]).tolist():
        first = starts[sizes == size]
        fan = np.array([[0, corner, corner + 1] for corner in range(1, size - 1)])
        if size > 3:
            spokes = corners[first[:, None] + np.arange(1, size)] - corners[first, None]
            areas = np.cross(spokes[:, :-1], spokes[:, 1:])
            normals = areas.sum(axis=1)
            # A fan covers exactly its polygon unless one of its triangles faces backwards.
            facing = np.einsum("pfk,pk->pf", areas, normals)
            concave = facing.min(axis=1) < -1e-9 * facing.max(axis=1)
            for start, normal in zip(first[concave], normals[concave], strict=True):
                found.append(start + _ears(corners[start : start + size], normal))
            first = first[~concave]
        found.append((first[:, None, None] + fan).reshape(-1, 3))
    triangles = np.concatenate(found)
    return triangles, np.repeat(np.arange(len(sizes)), sizes)[triangles[:, 0]]


def _ears(outline: Float[np.ndarray, "corners 3"], normal: np.ndarray) -> Int[np.ndarray, "_ 3"]:
    import mapbox_earcut  # noqa: PLC0415 - few meshes have a concave face

    flat = np.ascontiguousarray(np.delete(outline, np.abs(normal).argmax(), axis=1))
    ears = mapbox_earcut.triangulate_float64(flat, np.array([len(flat)], np.uint32))
    return ears.reshape(-1, 3).astype(int)
