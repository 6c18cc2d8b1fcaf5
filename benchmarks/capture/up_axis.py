"""How often one mesh's shape decides its vertical, on meshes that are known to be Z up.

    python -m benchmarks.capture.up_axis ModelNet10/

Each mesh is tried facing four ways; laid over to be Y up, it would fare the same. The weights were
fitted to ModelNet10's `train` folders and the procedural objects of seeds 0 to 79.
"""

import collections
import pathlib
import sys

import numpy as np

from benchmarks import runs
from rlf_jax.render import mesh_files, surfaces, up_axis, varied_shapes

_QUARTER_TURN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])


def procedural(seed: int) -> np.ndarray:
    parts = varied_shapes.draw(np.random.default_rng(seed))
    triangles = np.concatenate([surfaces.triangles(grid)[0] for grid, _ in parts])
    triangles -= (triangles.min(axis=(0, 1)) + triangles.max(axis=(0, 1))) / 2
    return triangles / np.linalg.norm(triangles, axis=-1).max()


def reading(odds: float | None) -> tuple[str | None, bool]:
    """The vertical of a lone mesh, and whether the mesh is named as in doubt."""
    up = up_axis.shared([odds])
    return up, not up or bool(up_axis.close_calls({"": odds}, up))


def main(folder: str) -> None:
    files = sorted(pathlib.Path(folder).rglob("test/*.off"))
    rows: list[list[object]] = [
        ["Meshes", "Right", "Right, named", "Wrong, named", "Wrong", "Refused"]
    ]
    for name, meshes in {
        "ModelNet10's test folders": [mesh_files.read_mesh(f, "z").triangles for f in files],
        "Procedural objects": list(map(procedural, range(80, 160))),
    }.items():
        turns = [np.linalg.matrix_power(_QUARTER_TURN, n) for n in range(4)]
        odds = [up_axis.odds_of_z(mesh @ turn) for mesh in meshes for turn in turns]
        alone = collections.Counter(map(reading, odds))
        kinds = ("z", False), ("z", True), ("y", True), ("y", False), (None, True)
        rows.append([f"{name}, {len(meshes)}", *(f"{alone[k] / len(odds):.1%}" for k in kinds)])
    runs.print_table(rows)


if __name__ == "__main__":
    main(*sys.argv[1:])
