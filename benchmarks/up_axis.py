"""How often one mesh's shape decides its vertical, on meshes that are known to be Z up.

    python -m benchmarks.up_axis ModelNet10/

Each mesh is tried facing four ways, both as it is and laid over to be Y up.
"""

import collections
import pathlib
import sys

import numpy as np

from rlf_jax.render import mesh_files, up_axis

_QUARTER_TURN = np.array([[0.0, -1, 0], [1, 0, 0], [0, 0, 1]])


def main(folder: str) -> None:
    stances = collections.defaultdict(list)
    for file in sorted(pathlib.Path(folder).rglob("*.off")):
        triangles = mesh_files.read_mesh(file, "z").triangles
        for _ in range(4):
            triangles = triangles @ _QUARTER_TURN
            stances["z"].append(up_axis.stance(triangles))
            stances["y"].append(up_axis.stance(triangles @ mesh_files.Y_UP_TO_Z_UP))
    print("| Format | True vertical | Cases | Right | Refused | Wrong | All files together |")
    print("|---|---|---|---|---|---|---|")
    for formats, usually_z in (("OBJ, PLY", False), ("OFF, STL", True)):
        for truth, found in stances.items():
            alone = [up_axis.shared([stance], usually_z) for stance in found]
            right, refused = alone.count(truth), alone.count(None)
            together = up_axis.shared(found, usually_z) or "refused"
            counts = f"{len(alone)} | {right} | {refused} | {len(alone) - right - refused}"
            print(f"| {formats} | {truth} | {counts} | {together} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
