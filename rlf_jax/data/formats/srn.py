"""SRN's cars and chairs: `<object>/rgb/<n>.png`, `<object>/pose/<n>.txt` and `intrinsics.txt`."""

import pathlib

import numpy as np

from rlf_jax.data import poses
from rlf_jax.data.capture import cameras
from rlf_jax.data.capture.cameras import Lens
from rlf_jax.data.formats import captures, contents, folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

# By the end of a set's name, as in cars_train. Each set has objects of its own.
_SPLITS = {"train": "", "val": "val", "test": "ood"}


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    objects, notes = _objects(path)
    if not objects:
        return None
    photos = {folder: _read_object(folder, split, notes) for folder, split in objects.items()}
    return captures.listing("SRN", photos, path, settings, notes)


def _objects(path: pathlib.Path) -> tuple[dict[pathlib.Path, str], list[str]]:
    """The split of each object's folder."""
    if _is_object(path):
        return {path: ""}, []
    inside = folders.subfolders(path)
    objects = dict.fromkeys(filter(_is_object, inside), "")
    for folder in () if objects else inside:
        *rest, kind = folder.name.lower().split("_")
        # cars_train_test and its likes hold more views of the training objects.
        if kind in _SPLITS and rest[-1:] != ["train"]:
            members = folders.subfolders(folder)
            # The download has chairs_train/chairs_2.0_train/.
            members += [
                inner
                for member in members
                if member.name.lower().endswith(kind)
                for inner in folders.subfolders(member)
            ]
            objects |= dict.fromkeys(filter(_is_object, members), _SPLITS[kind])
    if len(set(objects.values())) == 1:
        objects = dict.fromkeys(objects, "")
    used = {folder.relative_to(path).parts[0] for folder in objects}
    others = [folder.name for folder in inside if folder.name not in used]
    return objects, folders.counted(others, "folders are no SRN objects or sets, and are ignored")


def _is_object(folder: pathlib.Path) -> bool:
    return (folder / "pose").is_dir() and (folder / "rgb").is_dir()


def _read_object(folder: pathlib.Path, split: str, notes: list[str]) -> list[captures.Photo]:
    files = folders.frames(folder / "rgb")
    if not files:
        raise UserError(f"{folder / 'rgb'} has no images")
    # Of hundreds of thousands of renders, the first one's header stands for its object's.
    size, orientation = captures.header(files[0])
    rendered = all(file.suffix.lower() == ".png" for file in files) and orientation == 1
    lens, inverted = _intrinsics(folder / "intrinsics.txt", size)
    photos = []
    for file in files:
        source = folder / "pose" / f"{file.stem}.txt"
        if not source.is_file():
            raise UserError(f"{file} has no pose: {source} is missing")
        matrix = contents.numbers(contents.read_text(source).split(), str(source))
        rotation = poses.from_camera_to_world(matrix, str(source))
        position = np.reshape(matrix, (4, 4))[:3, 3]
        if inverted:
            rotation, position = rotation.T, -rotation @ position
        photo = captures.Photo(file, cameras.OPENCV_AXES @ rotation, position, lens, split)
        header = (size, orientation) if rendered else captures.header(file)
        photos.append(captures.upright(photo, *header))
    stems = {file.stem for file in files}
    spare = [file for file in folders.entries(folder / "pose") if file.stem not in stems]
    notes += folders.counted(spare, "poses have no image and are skipped")
    return photos


def _intrinsics(file: pathlib.Path, size: tuple[float, float]) -> tuple[Lens | None, bool]:
    """The lens, and whether the poses are world-to-camera.

    The lines are `f cx cy 0`, a centre, a scale, `height width`, and perhaps that flag.
    NSVF's sets have the same folders, and a camera matrix in this file.
    """
    if not file.is_file():
        return None, False
    lines = (line.split() for line in contents.read_text(file).splitlines())
    rows = [contents.numbers(line, str(file)) for line in lines if line]
    lengths = [len(row) for row in rows]
    if lengths in ([3] * 3, [4] * 4):
        focal, centre = (rows[0][0], rows[1][1]), (rows[0][2], rows[1][2])
    elif lengths[:1] == [4]:
        focal, centre = (rows[0][0], rows[0][0]), (rows[0][1], rows[0][2])
        size = next(((row[1], row[0]) for row in rows if len(row) == 2), size)
    else:
        raise UserError(f"{file}: expected the focal length, cx, cy and 0 on its first line")
    if min(*focal, *size) <= 0:
        raise UserError(f"{file}: the focal length and the size must be positive")
    return Lens(size, focal, centre), lengths[-2:] == [2, 1] and rows[-1] == [1]
