"""Pose files that no reader takes. Beside one, evenly spaced angles would be an invention."""

import pathlib
import re
from collections.abc import Sequence

from rlf_jax.data.readers import folders

_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".xmp")
_ARRAYS = (".npy", ".npz", ".pkl", ".pt", ".h5", ".mat", ".bin")
_DATA = (*_TABLES, *_ARRAYS, ".txt", ".out", ".log", ".xls", ".xlsx", ".ods", ".jgz", "")
_ALWAYS = (".nvm", ".sfm", ".cam", ".psx", ".rcproj")
_NAME = re.compile(
    r"(?<![a-z])(poses?|cameras|cams?|extrinsics?|angles?|azimuths?|rotations?|transforms?|views"
    r"|traj|trajectory|sfm|bundle|reconstruction|sparse|colmap|annotations|scene_gt|par|krt)(?![a-z])"
    r"|^camera$"
)
_FIELD = re.compile(
    rb"(?<![a-z:])(poses?|angles?|azimuth|yaw|extrinsics?|rotation|transform|quaternion|qw|c2w|w2c"
    rb"|xcr:rotation)(?![a-z])(?! ?of)"
)
_SNIFFED_BYTES = 2**16


def pose_file(root: pathlib.Path, frames: Sequence[pathlib.Path]) -> pathlib.Path | None:
    """The first such file or folder that lies beside the frames, or above them up to `root`."""
    homes = {frame.parent for frame in frames}
    homes |= {above for home in homes for above in home.parents if above.is_relative_to(root)}
    stems, used = {frame.stem for frame in frames}, homes | set(frames)
    entries = [entry for home in sorted(homes) for entry in folders.listed(home)]
    if folders.holds_photographs(root.resolve()):
        entries += folders.listed(root.resolve().parent)
    unused = folders.natural_order(entry for entry in entries if entry not in used)
    return next((entry for entry in unused if _holds_poses(entry, stems)), None)


def _holds_poses(entry: pathlib.Path, stems: set[str]) -> bool:
    suffix, named = entry.suffix.lower(), bool(_NAME.search(entry.stem.lower()))
    if entry.is_dir():
        return named and not folders.image_files(entry) and bool(folders.listed(entry))
    if not entry.is_file() or suffix not in (*_DATA, *_ALWAYS):
        return False
    if named or suffix in _ALWAYS or entry.name.lower() in ("images.txt", "images.bin"):
        return True
    with entry.open("rb") as stream:
        start = stream.read(_SNIFFED_BYTES).lower()
    if entry.stem in stems and suffix == ".npy":
        return bool(re.search(rb"'shape': \([34], [34]\)", start))
    if entry.stem in stems and suffix == ".txt":
        return len(start.split()) in (9, 12, 16) and not re.search(rb"[a-df-z]", start)
    return suffix in _TABLES and bool(_FIELD.search(start))
