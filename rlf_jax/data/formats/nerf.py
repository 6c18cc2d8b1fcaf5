"""`transforms*.json` of NeRF, Instant NGP and nerfstudio: one scene, or a folder of scenes."""

import dataclasses
import fnmatch
import math
import pathlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from rlf_jax.data import poses
from rlf_jax.data.capture import masks
from rlf_jax.data.capture.cameras import Lens
from rlf_jax.data.doubts import Doubt
from rlf_jax.data.formats import captures, contents, folders
from rlf_jax.data.images import SUFFIXES
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

_SPLIT_FILES = {f"transforms_{name}.json": name for name in ("train", "val", "test")}
_DISTORTION = ("k1", "k2", "k3", "k4", "p1", "p2")
# Instant NGP names these lenses by a key, and nerfstudio by `camera_model`.
_LENS_KEYS = ("latlong", "equirectangular", "orthographic", "ftheta_p0")
_PANORAMAS = ("LATLONG", "EQUIRECTANGULAR", "OMNIDIRECTIONALSTEREO", "VR180")
_FEWEST_TO_LEVEL = 4


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    notes: list[str] = []
    if path.is_file():
        scenes = {path.parent: [path]} if path.suffix.lower() == ".json" else {}
    else:
        scenes = captures.scenes(path, _transform_files, "transforms*.json", notes)
    if not scenes:
        return None
    photos = {scene: _read_scene(files, settings, notes) for scene, files in scenes.items()}
    root = path.parent if path.is_file() else path
    return captures.listing("NeRF transforms", photos, root, settings, notes)


def _transform_files(folder: pathlib.Path) -> list[pathlib.Path]:
    entries = folders.listed(folder)
    named = (file for file in entries if fnmatch.fnmatch(file.name.lower(), "transforms*.json"))
    return folders.natural_order(named)


def _read_scene(
    files: list[pathlib.Path], settings: ReadOptions, notes: list[str]
) -> list[captures.Photo]:
    photos: dict[pathlib.Path, captures.Photo] = {}
    missing, repeated, unlisted = [], [], []
    # Split files go first, so that a transforms.json of all frames cannot undo their split.
    rank = {name: position for position, name in enumerate(_SPLIT_FILES)}
    for file in sorted(files, key=lambda file: rank.get(file.name.lower(), len(rank))):
        content = contents.read_json(file)
        records = contents.records(content, "frames", file)
        splits = _listed_splits(file, content, notes)
        for number, record in enumerate(records):
            listed = record.get("file_path")
            if not isinstance(listed, str):
                raise UserError(f"{file}, frame {number}: it has no file_path")
            image, where = _find_image(file, listed), f"{file}, frame {number} ({listed})"
            if image is None:
                missing.append(_path(file, listed))
            elif image in photos:
                repeated.append(listed)
            elif "train_filenames" in content and image not in splits:
                unlisted.append(listed)
            else:
                split = splits.get(image, _SPLIT_FILES.get(file.name.lower(), ""))
                mask = _mask(file, record.get("mask_path"), where) if settings.masks else None
                photo = _photo(image, content | record, settings.warp, where)
                photos[image] = dataclasses.replace(photo, split=split, mask=mask)
    scene, found = files[0].parent, list(photos.values())
    if not found:
        tried = f"; paths start from its folder, so {missing[0]} was tried" if missing else ""
        raise UserError(f"{files[0]}: none of the frames listed has an image{tried}")
    notes += folders.counted(missing, f"frames of {scene} have no image and are skipped")
    notes += folders.counted(repeated, f"frames of {scene} are listed again and are read once")
    notes += folders.counted(unlisted, f"frames of {scene} are in no split's list and are skipped")
    if settings.check_poses and len(found) >= _FEWEST_TO_LEVEL:
        found = captures.levelled(found)
    # One file alone divides nothing, so its frames are left to the seed.
    if len({photo.split for photo in found}) == 1:
        return [dataclasses.replace(photo, split="") for photo in found]
    return found


def _photo(
    image: pathlib.Path, fields: Mapping[str, Any], warp: bool, where: str
) -> captures.Photo:
    matrix = fields.get("transform_matrix")
    pose = poses.from_camera_to_world(matrix, where)
    position = np.array(matrix, float).reshape(-1, 4)[:3, 3]
    size, orientation = captures.header(image)
    model = next((key for key in _LENS_KEYS if fields.get(key)), None)
    model = model or str(fields.get("camera_model") or "OPENCV")
    if model.upper().startswith(_PANORAMAS):
        raise captures.panorama(model, where)
    known = model.upper().endswith(("PINHOLE", "RADIAL", "OPENCV", "FISHEYE"))
    if warp and not known:
        raise Doubt(
            f"{where}: the camera model {model} is not read, so the pictures cannot be warped",
            {"to take them as they are": {"warp": False}},
        )
    lens = _lens(fields, size, model.upper().endswith("FISHEYE"), where) if known else None
    return captures.upright(captures.Photo(image, pose, position, lens), size, orientation)


def _lens(
    fields: Mapping[str, Any], size: tuple[int, int], fisheye: bool, where: str
) -> Lens | None:
    def number(name: str, default: float = 0.0) -> float:
        value = fields.get(name)
        return default if value is None else contents.numbers([value], f"{where}, {name}")[0]

    def focal(axis: str, side: float) -> float:
        # Instant NGP's order: x_fov in degrees, then fl_x, then camera_angle_x in radians.
        view = math.radians(number(f"{axis}_fov"))
        angle = view or number(f"camera_angle_{axis}")
        implied = side / 2 / math.tan(angle / 2) if 0 < angle < math.pi else 0
        return implied if view else number(f"fl_{axis}", implied)

    width, height = number("w", size[0]), number("h", size[1])
    across, down = focal("x", width), focal("y", height)
    if min(width, height, across or down, down or across) <= 0:
        return None
    distortion = [number(name) for name in _DISTORTION]
    if isinstance(packed := fields.get("distortion_params"), list) and len(packed) == 6:
        distortion = contents.numbers(packed, f"{where}, distortion_params")
    return Lens(
        size=(width, height),
        focal=(across or down, down or across),
        centre=(number("cx", width / 2), number("cy", height / 2)),
        radial=tuple(distortion[:4]),
        tangential=(distortion[4], distortion[5]),
        fisheye=fisheye or fields.get("is_fisheye") is True,
    )


def _listed_splits(
    file: pathlib.Path, content: Mapping[str, Any], notes: list[str]
) -> dict[pathlib.Path, str]:
    """nerfstudio's lists. It often has one list twice, as `test` and `val`."""
    splits: dict[pathlib.Path, str] = {}
    frames = {_find_image(file, str(record.get("file_path"))) for record in content["frames"]}
    leaked = []
    for split in ("train", "test", "val"):
        names = content.get(f"{split}_filenames", [])
        if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
            raise UserError(f"{file}: {split}_filenames must be a list of paths")
        found = {name: _find_image(file, name) for name in names}
        if strays := [name for name, image in found.items() if image not in frames]:
            raise UserError(f"{file}: {split}_filenames has {strays[0]}, which is no file_path")
        for image in filter(None, found.values()):
            if splits.setdefault(image, split) == "train" != split:
                leaked.append(image.name)
    notes += folders.counted(leaked, "val or test frames are in train_filenames too, and train")
    return splits


def _mask(file: pathlib.Path, listed: object, where: str) -> pathlib.Path | None:
    if not listed:
        return None
    if mask := _find_image(file, str(listed)):
        return mask
    raise Doubt(f"{where}: there is no mask {_path(file, str(listed))}", masks.WITHOUT)


def _path(file: pathlib.Path, listed: str) -> pathlib.Path:
    return file.parent / listed.strip().replace("\\", "/")


def _find_image(file: pathlib.Path, listed: str) -> pathlib.Path | None:
    endings = ("", *SUFFIXES, *(suffix.upper() for suffix in SUFFIXES))
    candidates = (pathlib.Path(f"{_path(file, listed)}{ending}") for ending in endings)
    return next((image for image in candidates if image.is_file()), None)
