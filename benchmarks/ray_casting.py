"""Rendering with libigl, as Linux on Arm does, beside Embree. Needs both, so runs on x86."""

import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from unittest import mock

import igl  # noqa: F401 - loaded here, or the patch below would unload it
import numpy as np
import trimesh

from rlf_jax.data.settings import Framing, Rendering
from rlf_jax.render import layouts, mesh_files, raycast, shapes
from rlf_jax.render.mesh import Mesh


def _compare(name: str, meshes: Sequence[Mesh], layout: str) -> None:
    shots, _ = layouts.plan(Rendering(layout, 24), 0)

    def timed() -> tuple[np.ndarray, float]:
        raycast.render(meshes[0], shots.take(slice(1)), Framing(32))  # Imports the library.
        start = time.process_time()
        pictures = np.concatenate([raycast.render(mesh, shots, Framing(32)) for mesh in meshes])
        return pictures.astype(int), 1000 * (time.process_time() - start) / len(pictures)

    expected, embree = timed()
    with mock.patch.dict(sys.modules, embreex=None):
        found, libigl = timed()
    differing = 100 * np.mean(found != expected)
    print(f"| {name} | {embree:.1f} | {libigl:.1f} | {libigl / embree:.1f} | {differing:.4f}% |")


def main() -> None:
    print("| Scene | Embree, CPU ms | libigl, CPU ms | Ratio | Values that differ |")
    print("|---|---|---|---|---|")
    meshes = [shapes.procedural_mesh(np.random.default_rng(seed)) for seed in range(10)]
    _compare("The main job's objects", meshes, "orbit")
    _compare("With a ground and shadows", [*map(shapes.on_ground, meshes)], "day_to_night")
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "torus.stl")
        trimesh.creation.torus(1, 0.4, major_sections=250, minor_sections=200).export(file)
        _compare("A mesh of 100,000 triangles", [mesh_files.read_mesh(file, "z")], "orbit")


if __name__ == "__main__":
    main()
