"""Files that no reader takes: poses, beside which even angles would be an invention, and others."""

import collections
import pathlib
import re
from collections.abc import Sequence

from rlf_jax.data import images
from rlf_jax.data.formats import folders

_ROWS = (".csv", ".tsv", ".txt")
_TABLES = (".csv", ".tsv", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".xmp")
_ARRAYS = (".npy", ".npz", ".pkl", ".pt", ".h5", ".mat", ".bin")
_DATA = (*_TABLES, *_ARRAYS, ".txt", ".out", ".log", ".xls", ".xlsx", ".ods", ".jgz", "")
_ALWAYS = (".nvm", ".sfm", ".cam", ".psx", ".rcproj")
_NAME = re.compile(
    r"(?<![a-z])(poses?|cameras|cams?|extrinsics?|angles?|azimuths?|rotations?|transforms?|views"
    r"|traj|trajectory|sfm|bundle|reconstruction|sparse|colmap|annotations|scene_gt|par|krt)(?![a-z])"
    r"|^camera$"
)
_CAMERA = re.compile(r"(?<![a-z])(poses?|cameras?|cams?|extrinsics?)(?![a-z])")
_FIELD = re.compile(
    rb"(?<![a-z:])(poses?|angles?|azimuth|yaw|extrinsics?|rotation|transform|quaternion|qw|c2w|w2c"
    rb"|xcr:rotation|matrix_world|world_mat|cam2world|world2cam|rvecs?)(?![a-z])(?! ?of)"
    rb'|"r_?t?": *\['
)
_NUMBER = re.compile(rb"[-+]?[0-9]*\.?[0-9]+(e[-+]?[0-9]+)?")
_SNIFFED_BYTES = 2**16
_ROWS_ARE_MANY = 50  # Even long rows fit into the sniffed bytes that often.
_REMEDIES = {
    (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"): "unpack it",
    (".dng", ".nef", ".cr2", ".cr3", ".arw", ".raf", ".orf", ".rw2", ".jxl", ".psd"): (
        "export such pictures as JPEG or PNG"
    ),
    images.SUFFIXES: "name the folder of one object's frames, or the one above it",
}


def pose_file(root: pathlib.Path, frames: Sequence[pathlib.Path]) -> pathlib.Path | None:
    """The first such file or folder that lies beside the frames, or above them up to `root`."""
    counts = collections.Counter(frame.parent for frame in frames)
    homes = {*counts, *(up for home in counts for up in home.parents if up.is_relative_to(root))}
    stems, used = {frame.stem for frame in frames}, homes | set(frames)
    entries = [entry for home in sorted(homes) for entry in folders.listed(home)]
    if folders.holds_photographs(root.resolve()):
        entries += folders.listed(root.resolve().parent)
    unused = folders.natural_order(entry for entry in entries if entry not in used)
    rows = min(max(3, min(counts.values())), _ROWS_ARE_MANY)
    return next((entry for entry in unused if _holds_poses(entry, stems, rows)), None)


def pose_of_each_frame(root: pathlib.Path) -> pathlib.Path | None:
    """The first of a series of pose files that are numbered as the pictures are."""
    files = folders.files_below(root)
    if folders.holds_photographs(root.resolve()):
        files += folders.files_below(root.resolve().parent)
    frames = {folders.numbers(file) for file in files if file.suffix.lower() in images.SUFFIXES}
    frames.discard(())
    series = collections.defaultdict(list)
    for file in files:
        if file.suffix.lower() in (*_DATA, *_ALWAYS) and folders.numbers(file) in frames:
            series[file.parent, re.sub("[0-9]+", "", file.name)].append(file)
    for first, *others in series.values():
        is_named = _CAMERA.search(f"{first.parent.name} {first.stem}".lower())
        if len(others) > 1 and (is_named or _holds_poses(first, {first.stem}, _ROWS_ARE_MANY)):
            return first
    return None


def hint(path: pathlib.Path) -> str:
    """What to do about the commonest kind of file in a place that holds no dataset."""
    files = [path] if path.is_file() else folders.files_below(path)
    for suffix, _ in collections.Counter(file.suffix.lower() for file in files).most_common():
        for suffixes, remedy in _REMEDIES.items():
            if suffix in suffixes:
                example = next(file for file in files if file.suffix.lower() == suffix)
                return f"; there is {example}, so {remedy}"
    return ""


def _holds_poses(entry: pathlib.Path, stems: set[str], rows: int) -> bool:
    suffix, named = entry.suffix.lower(), bool(_NAME.search(entry.stem.lower()))
    if entry.is_dir():
        return named and not folders.image_files(entry) and bool(folders.listed(entry))
    if not entry.is_file() or suffix not in (*_DATA, *_ALWAYS):
        return False
    if named or suffix in _ALWAYS or entry.name.lower() in ("images.txt", "images.bin"):
        return True
    with entry.open("rb") as stream:
        start = stream.read(_SNIFFED_BYTES)
    if suffix == ".json":
        start = re.sub(rb"(?<=[a-z])(?=[A-Z])", b"_", start)  # As in "cameraPose".
    start = start.lower()
    if entry.stem in stems and suffix == ".npy":
        return bool(re.search(rb"'shape': \([34], [34]\)", start))
    if entry.stem in stems and suffix == ".txt":
        return len(start.split()) in (9, 12, 16) and not re.search(rb"[a-df-z]", start)
    if suffix in _ROWS and _rows_of_numbers(start) >= rows:
        return True
    return suffix in _TABLES and bool(_FIELD.search(start))


def _rows_of_numbers(text: bytes) -> int:
    """How many different ones there are. Class labels repeat, and poses do not."""
    rows = set()
    for line in text.splitlines():
        words = re.findall(rb'[^\s,;"]+', line)
        numbers = tuple(filter(_NUMBER.fullmatch, words))
        if numbers and 2 * len(numbers) >= len(words):
            rows.add(numbers)
    return len(rows)
