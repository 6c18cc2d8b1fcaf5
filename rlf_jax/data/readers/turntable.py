"""`<root>/<object>/<frame>.png`: evenly spaced frames of a turn. A flat folder is one object."""

import pathlib
import re

import numpy as np

from rlf_jax.data import images
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import StoredPictures
from rlf_jax.data.readers import folders
from rlf_jax.data.settings import Settings, Turntable
from rlf_jax.errors import UserError


def read(path: pathlib.Path, settings: Settings) -> Listing | None:
    objects = {
        folder: frames
        for folder in folders.subfolders(path)
        if (frames := folders.image_files(folder))
    }
    if not objects and (frames := folders.image_files(path)):
        objects = {path.resolve(): [path.resolve() / frame.name for frame in frames]}
    if not objects:
        return None
    for folder, frames in objects.items():
        _check_numbering(folder, frames)
    files = [frame for frames in objects.values() for frame in frames]
    angles = [_angles(len(frames), settings.turntable) for frames in objects.values()]
    return Listing(
        source="turntable folders",
        pictures=StoredPictures.from_files(files),
        poses=np.concatenate(angles),
        objects=[file.parent.name for file in files],
        notes=_doubts(path, objects, settings),
    )


def _angles(count: int, turntable: Turntable) -> np.ndarray:
    degrees = np.linspace(0, turntable.sweep, count, endpoint=turntable.sweep != 360)
    return np.radians(-degrees if turntable.clockwise else degrees)


def _check_numbering(folder: pathlib.Path, frames: list[pathlib.Path]) -> None:
    """A missing or an extra frame would shift the angle of every other one."""
    numbers = [[int(n) for n in re.findall(r"[0-9]+", frame.stem)] for frame in frames]
    if len(frames) < 2 or not any(numbers):
        return
    advice = "number the frames evenly, or give their angles in a views.csv"
    if not all(numbers):
        raise UserError(f"{frames[numbers.index([])]} has no frame number; {advice}")
    # The frame number is the last one that varies, as in take1_007_v2.png.
    columns = list(zip(*(reversed(found) for found in numbers), strict=False))
    steps = np.diff(next((column for column in columns if len(set(column)) > 1), columns[0]))
    for step, before, after in zip(steps, frames, frames[1:], strict=False):
        if step <= 0 or step != steps[steps > 0].min():
            fault = "a gap" if step > 0 else "a repeat"
            between = f"between {before.name} and {after.name}"
            raise UserError(f"{folder}: {fault} in the numbering {between}; {advice}")


def _doubts(
    root: pathlib.Path, objects: dict[pathlib.Path, list[pathlib.Path]], settings: Settings
) -> list[str]:
    notes = []
    counts = sorted({len(frames) for frames in objects.values()})
    if len(counts) > 1:
        notes.append(
            f"objects have unequal frame counts ({counts[0]} to {counts[-1]}); "
            "each one's frames are spread evenly over the sweep"
        )
    if settings.turntable.sweep == 360:
        closed = [folder.name for folder, frames in objects.items() if _closes(frames, settings)]
        notes += folders.counted(
            closed, "objects have a last frame equal to the first; remove it, or all angles are off"
        )
    used = {*objects, *(frame for frames in objects.values() for frame in frames)}
    searched = objects if root.resolve() in objects else (root, *objects)
    ignored = [
        entry
        for folder in searched
        for entry in folders.entries(folder)
        if entry not in used and not images.is_contact_sheet(entry)
    ]
    return notes + folders.counted(ignored, "files or folders are no frames and are ignored")


def _closes(frames: list[pathlib.Path], settings: Settings) -> bool:
    first, last = (images.read_image(frames[i], settings.framing, channels=3) for i in (0, -1))
    return len(frames) > 1 and np.array_equal(first, last)
