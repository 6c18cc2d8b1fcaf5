"""COLMAP's sparse models, as text or binary: one scene, or a folder of scenes."""

import os
import pathlib
import struct
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import numpy as np

from rlf_jax.data import poses
from rlf_jax.data.capture import cameras
from rlf_jax.data.capture.cameras import Lens
from rlf_jax.data.formats import captures, contents, folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

# Each camera model's number in binary files, and its parameters. d1 to d3 divide.
_MODELS = {
    "SIMPLE_PINHOLE": (0, "f cx cy"),
    "PINHOLE": (1, "f fy cx cy"),
    "SIMPLE_RADIAL": (2, "f cx cy k1"),
    "RADIAL": (3, "f cx cy k1 k2"),
    "OPENCV": (4, "f fy cx cy k1 k2 p1 p2"),
    "OPENCV_FISHEYE": (5, "f fy cx cy k1 k2 k3 k4"),
    "FULL_OPENCV": (6, "f fy cx cy k1 k2 p1 p2 k3 d1 d2 d3"),
    "SIMPLE_RADIAL_FISHEYE": (8, "f cx cy k1"),
    "RADIAL_FISHEYE": (9, "f cx cy k1 k2"),
    "SIMPLE_FISHEYE": (14, "f cx cy"),
    "FISHEYE": (15, "f fy cx cy"),
}
_UNREAD_MODELS = {
    **{7: "FOV", 10: "THIN_PRISM_FISHEYE", 11: "RAD_TAN_THIN_PRISM_FISHEYE"},
    **{12: "SIMPLE_DIVISION", 13: "DIVISION", 16: "EUCM", 17: "EQUIRECTANGULAR"},
}
_MODEL_HOMES = ("sparse", "colmap/sparse", "colmap", "colmap_text", "colmap_sparse")
_IMAGE_HOMES = ("images", "input", "image", "rgb", ".", "images_2", "images_4", "images_8")
_BYTES_PER_POINT = 24


class _Record(NamedTuple):
    where: str
    name: str
    pose: Sequence[float]  # World to camera: the quaternion w, x, y, z, then the translation.
    camera: int


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    notes: list[str] = []
    scenes = captures.scenes(path, _models, "COLMAP model", notes)
    if not scenes:
        return None
    photos = dict(_read_scene(scene, models, notes) for scene, models in scenes.items())
    root = next(iter(photos)) if len(photos) == 1 else path
    return captures.listing("COLMAP", photos, root, settings, notes)


def _models(scene: pathlib.Path) -> list[pathlib.Path]:
    """The `images` file of each model. Like COLMAP, this prefers the binary one."""
    places = [scene, *(folder for folder in folders.listed(scene) if folder.name == "0")]
    for home in (scene / name for name in _MODEL_HOMES):
        places += [home, *folders.subfolders(home)]
    models = []
    for place in places:
        files = (place / "images.bin", place / "images.txt")
        models += [f for f in files if f.is_file() and f.with_stem("cameras").is_file()][:1]
    return list(dict.fromkeys(models))


def _read_scene(
    scene: pathlib.Path, models: list[pathlib.Path], notes: list[str]
) -> tuple[pathlib.Path, list[captures.Photo]]:
    listed = {model: list(_records(model)) for model in models}
    model = max(listed, key=lambda model: len(listed[model]))
    if len(models) > 1:
        notes.append(
            f"{scene} has {len(models)} COLMAP models; the largest, {model.parent}, is read"
        )
    records = {pathlib.Path(record.name.replace("\\", "/")): record for record in listed[model]}
    if not records:
        raise UserError(f"{model} lists no images")
    lenses = dict(_lenses(model.with_stem("cameras")))
    scene, home = _image_folder(scene, model, list(records))
    photos, missing = [], []
    for name in folders.natural_order(records):
        record, file = records[name], home / name
        if record.camera not in lenses:
            raise UserError(f"{record.where}: there is no camera {record.camera} in the model")
        if not np.isfinite(record.pose).all():
            raise UserError(f"{record.where}: the pose holds NaN or infinity")
        if not file.is_file():
            missing.append(file)
            continue
        rotation = poses.from_wxyz(np.array(record.pose[:4]), record.where)
        position = -rotation.T @ record.pose[4:]
        photo = captures.Photo(
            file, cameras.OPENCV_AXES @ rotation, position, lenses[record.camera]
        )
        photos.append(captures.upright(photo, *captures.header(file)))
    used = {photo.file for photo in photos}
    beside = [
        file for folder in sorted({f.parent for f in used}) for file in folders.frames(folder)
    ]
    unposed = [file for file in beside if file not in used]
    notes += folders.counted(missing, f"images of {model} are missing and are skipped")
    notes += folders.counted(unposed, f"images have no pose in {model} and are skipped")
    return scene, captures.levelled(photos)


def _image_folder(
    scene: pathlib.Path, model: pathlib.Path, names: list[pathlib.Path]
) -> tuple[pathlib.Path, pathlib.Path]:
    """The scene's folder and that of its images. `scene` may have been the model's own."""
    scenes = [scene]
    for above in (scene.resolve(), *scene.resolve().parents):
        if not (above.name.isdigit() or above.name in _MODEL_HOMES):
            break
        scenes.append(above.parent)
    for folder in scenes:
        others = [home for home in folders.subfolders(folder) if not folders.is_companion(home)]
        for home in (*(folder / name for name in _IMAGE_HOMES), *others):
            if any((home / name).is_file() for name in names):
                return folder, home
    tried = scenes[-1] / _IMAGE_HOMES[0] / names[0]
    raise UserError(f"{model}: none of its {len(names)} images is there; tried {tried}")


def _lenses(file: pathlib.Path) -> Iterator[tuple[int, Lens]]:
    if file.suffix == ".txt":
        for where, line in _lines(file):
            first, model, *rest = [*line.split(), ""]
            numbers = contents.numbers([first, *rest[:-1]], where)
            yield int(numbers[0]), _lens(model.upper(), numbers[1:], where)
        return
    names = {number: name for name, (number, _) in _MODELS.items()} | _UNREAD_MODELS
    with file.open("rb") as stream:
        for _ in range(_unpack(stream, "Q")[0]):
            number, kind, *size = _unpack(stream, "IiQQ")
            model, where = names.get(kind, f"number {kind}"), f"{file}, camera {number}"
            stored = _unpack(stream, f"{len(_parameters(model, where))}d")
            yield number, _lens(model, [*size, *stored], where)


def _parameters(model: str, where: str) -> list[str]:
    if model == "EQUIRECTANGULAR":
        raise captures.panorama(model, where)
    if model not in _MODELS:
        raise UserError(
            f"{where}: the camera model {model} is not read; run colmap image_undistorter first"
        )
    return _MODELS[model][1].split()


def _lens(model: str, values: Sequence[float], where: str) -> Lens:
    names = ["width", "height", *_parameters(model, where)]
    if len(values) != len(names) or not np.isfinite(values).all() or min(values[:4]) <= 0:
        raise UserError(f"{where}: {model} takes a size and {len(names) - 2} finite parameters")
    given = dict(zip(names, values, strict=True))
    return Lens(
        size=(given["width"], given["height"]),
        focal=(given["f"], given.get("fy", given["f"])),
        centre=(given["cx"], given["cy"]),
        radial=tuple(value for name, value in given.items() if name.startswith("k")),
        divisor=tuple(value for name, value in given.items() if name.startswith("d")),
        tangential=(given.get("p1", 0.0), given.get("p2", 0.0)),
        fisheye="FISHEYE" in model,
    )


def _records(file: pathlib.Path) -> Iterator[_Record]:
    return _text_records(file) if file.suffix == ".txt" else _binary_records(file)


def _text_records(file: pathlib.Path) -> Iterator[_Record]:
    """A line of points follows each image's. It may be empty, and editors drop such lines."""
    for where, line in _lines(file):
        *values, name = line.split(maxsplit=9)
        last = line.rsplit(maxsplit=1)[-1]
        if last.lstrip("-").isdigit() and len(line.split()) % 3 == 0:
            continue
        if len(values) < 9:
            raise UserError(f"{where}: expected an id, 7 numbers of pose, a camera and a name")
        _, *pose, camera = contents.numbers(values, where)
        yield _Record(where, name, pose, int(camera))


def _binary_records(file: pathlib.Path) -> Iterator[_Record]:
    size = file.stat().st_size
    with file.open("rb") as stream:
        for _ in range(_unpack(stream, "Q")[0]):
            number, *pose, camera = _unpack(stream, "I7dI")
            name = b"".join(iter(lambda: _unpack(stream, "c")[0], b"\0"))
            points = _unpack(stream, "Q")[0]
            if stream.tell() + _BYTES_PER_POINT * points > size:
                raise UserError(f"{file} is truncated or damaged")
            stream.seek(_BYTES_PER_POINT * points, os.SEEK_CUR)
            yield _Record(f"{file}, image {number}", os.fsdecode(name), pose, camera)


def _lines(file: pathlib.Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(contents.read_text(file).split("\n"), start=1):
        if line.strip() and not line.lstrip().startswith("#"):
            yield f"{file}, line {number}", line.strip()


def _unpack(stream: IO[bytes], layout: str) -> tuple:
    try:
        return struct.unpack(f"<{layout}", stream.read(struct.calcsize(f"<{layout}")))
    except struct.error as error:
        raise UserError(f"{stream.name} is truncated or damaged") from error
