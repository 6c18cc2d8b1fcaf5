"""NeRF `transforms*.json`: one scene, or a folder of scenes."""

import dataclasses
import fnmatch
import pathlib

import numpy as np

from rlf_jax.data import poses
from rlf_jax.data.images import SUFFIXES
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import StoredPictures
from rlf_jax.data.readers import contents, folders
from rlf_jax.data.settings import Settings
from rlf_jax.errors import UserError

_SPLIT_FILES = {f"transforms_{name}.json": name for name in ("train", "val", "test")}


@dataclasses.dataclass(frozen=True)
class _Frame:
    file: pathlib.Path
    pose: np.ndarray
    position: np.ndarray
    split: str


def read(path: pathlib.Path, settings: Settings) -> Listing | None:
    notes: list[str] = []
    if path.is_file():
        scenes = {path.parent: [path]} if path.suffix.lower() == ".json" else {}
    elif own := _transform_files(path):
        scenes = {path: own}
    else:
        found = {folder: _transform_files(folder) for folder in folders.subfolders(path)}
        scenes = {folder: files for folder, files in found.items() if files}
        others = [folder.name for folder in found if folder not in scenes]
        notes += folders.counted(others, "folders have no transforms*.json and are ignored")
    if not scenes:
        return None
    frames = [
        (scene.resolve().name if len(scenes) == 1 else scene.name, frame)
        for scene, files in scenes.items()
        for frame in _read_scene(files, notes)
    ]
    return Listing(
        source="NeRF transforms",
        pictures=StoredPictures.from_files([frame.file for _, frame in frames]),
        poses=np.stack([frame.pose for _, frame in frames]),
        objects=[name for name, _ in frames],
        splits=[frame.split for _, frame in frames],
        notes=notes,
    )


def _transform_files(folder: pathlib.Path) -> list[pathlib.Path]:
    entries = folders.entries(folder)
    return [file for file in entries if fnmatch.fnmatch(file.name.lower(), "transforms*.json")]


def _read_scene(files: list[pathlib.Path], notes: list[str]) -> list[_Frame]:
    frames: dict[pathlib.Path, _Frame] = {}
    missing, repeated = [], []
    # Split files go first, so that a transforms.json of all frames cannot undo their split.
    rank = {name: position for position, name in enumerate(_SPLIT_FILES)}
    for file in sorted(files, key=lambda file: rank.get(file.name.lower(), len(rank))):
        for number, record in enumerate(contents.read_json_list(file, "frames")):
            listed, matrix = record.get("file_path"), record.get("transform_matrix")
            if not isinstance(listed, str):
                raise UserError(f"{file}, frame {number}: it has no file_path")
            image = _find_image(file.parent / listed.strip().replace("\\", "/"))
            if image is None:
                missing.append(listed)
            elif image in frames:
                repeated.append(listed)
            else:
                pose = poses.from_camera_to_world(matrix, f"{file}, frame {number} ({listed})")
                position = np.array(matrix, float).reshape(-1, 4)[:3, 3]
                split = _SPLIT_FILES.get(file.name.lower(), "")
                frames[image] = _Frame(image, pose, position, split)
    scene, found = files[0].parent, list(frames.values())
    if not found:
        raise UserError(f"{files[0]}: none of the {len(missing)} frames listed has an image")
    notes += folders.counted(missing, f"frames of {scene} have no image and are skipped")
    notes += folders.counted(repeated, f"frames of {scene} are listed again and are read once")
    if _look_outward(found):
        notes.append(
            f"the cameras of {scene} look away from each other; poses are read as camera-to-world "
            "looking along -z with y up, and these may be OpenCV's +z with y down"
        )
    # One file alone divides nothing, so its frames are left to the seed.
    if len({frame.split for frame in found}) == 1:
        return [dataclasses.replace(frame, split="") for frame in found]
    return found


def _find_image(listed: pathlib.Path) -> pathlib.Path | None:
    endings = ("", *SUFFIXES, *(suffix.upper() for suffix in SUFFIXES))
    candidates = (pathlib.Path(f"{listed}{ending}") for ending in endings)
    return next((file for file in candidates if file.is_file()), None)


def _look_outward(frames: list[_Frame]) -> bool:
    positions = np.stack([frame.position for frame in frames])
    backward = np.stack([frame.pose[2] for frame in frames])
    return bool(np.sum((positions - positions.mean(axis=0)) * backward) < -1e-9)
