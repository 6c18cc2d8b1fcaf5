"""`<root>/<object>/<frame>.png`: evenly spaced frames of a turn. A flat folder is one object."""

import dataclasses
import pathlib

import numpy as np

from rlf_jax.data import images
from rlf_jax.data.capture.angles import MeasuredListing
from rlf_jax.data.capture.photographs import Photographs
from rlf_jax.data.formats import folders, frame_names, sidecars
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError

Objects = dict[str, list[pathlib.Path]]


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    if not (objects := find(path)):
        return None
    objects, notes = _in_series(objects)
    stated = dataclasses.replace(settings.turntable, sweep=settings.turntable.sweep or 360)
    settings = dataclasses.replace(settings, turntable=stated)
    files, angles = [], []
    assumed: dict[str, str] = {}  # The first object for which each thing was assumed.
    for name, frames in objects.items():
        degrees, assumption = frame_names.degrees(frames, settings.turntable)
        order = np.argsort(degrees) if assumption and settings.turntable.sweep > 0 else slice(None)
        objects[name] = np.array(frames, object)[order].tolist()
        files += objects[name]
        angles.append(-degrees[order] if settings.turntable.clockwise else degrees[order])
        assumed.setdefault(assumption, name)
    notes += [f"the frames of {name} {what}" for what, name in assumed.items() if what]
    if "train" in objects and objects.keys() & {"test", "val"}:
        notes.append("folders such as train and test are read as objects; views.csv gives splits")
    masks, mask_notes = sidecars.find_masks(files, path, settings)
    notes += _doubts(objects, settings) if "" in assumed else []
    return MeasuredListing(
        source="turntable folders",
        pictures=Photographs(files, masks),
        poses=np.radians(np.concatenate(angles)),
        objects=[name for name, frames in objects.items() for _ in frames],
        notes=notes + mask_notes + _ignored(path, [*files, *filter(None, masks)]),
    )


def find(path: pathlib.Path) -> Objects:
    """The frames in each object's folder."""
    own = folders.frames(path)
    inside = [folder for folder in folders.subfolders(path) if not folders.masked_sibling(folder)]
    homes = [folder for folder in inside if folders.holds_photographs(folder)]
    if homes and not folders.frames(homes[0]):
        return find(homes[0])
    objects = {folder: frames for folder in inside if (frames := _frames(folder))}
    # Beside frames of its own, a folder with the same names holds copies or maps of them.
    is_main = frame_names.are_numbered(own) or all(map(folders.is_companion, objects))
    main = own if is_main else objects[homes[0]] if homes else []
    stems = {frame.stem for frame in main}
    if main and all(
        folders.is_companion(folder) or stems.issuperset(frame.stem for frame in frames)
        for folder, frames in objects.items()
    ):
        return {path.resolve().name: main}
    # A face mask is an object too, so beside several others its name alone does not rule it out.
    kept = {f.name: frames for f, frames in objects.items() if not folders.is_companion(f)}
    if len(kept) != 1:
        kept = {folder.name: frames for folder, frames in objects.items()}
    return kept or ({path.resolve().name: own} if own else {})


def _frames(folder: pathlib.Path) -> list[pathlib.Path]:
    homes = [inner for inner in folders.listed(folder) if folders.holds_photographs(inner)]
    return folders.frames(folder) or (folders.frames(min(homes)) if homes else [])


def _in_series(objects: Objects) -> tuple[Objects, list[str]]:
    """In a single folder, each series of names is an object."""
    for frames in objects.values():
        if len(series := frame_names.series(frames)) == 1:
            continue
        first, second, *_ = (members[0].name for members in series.values())
        found = (
            f"{frames[0].parent} holds {len(series)} series of names, such as {first} and {second}"
        )
        if len(objects) > 1:
            raise UserError(f"{found}; give each a folder, or list their poses in a views.csv")
        return series, [f"{found}; each is read as an object"]
    return objects, []


def _doubts(objects: Objects, settings: ReadOptions) -> list[str]:
    notes = []
    counts = sorted({len(frames) for frames in objects.values()})
    if len(counts) > 1:
        notes.append(
            f"objects have unequal frame counts ({counts[0]} to {counts[-1]}); "
            "each one's frames are spread evenly over the sweep"
        )
    if settings.turntable.sweep == 360:
        closed = [name for name, frames in objects.items() if _closes(frames, settings)]
        notes += folders.counted(
            closed, "objects have a last frame equal to the first; remove it, or all angles are off"
        )
    return notes


def _closes(frames: list[pathlib.Path], settings: ReadOptions) -> bool:
    first, last = (images.read_image(frames[i], settings.framing, channels=3) for i in (0, -1))
    return len(frames) > 1 and np.array_equal(first, last)


def _ignored(root: pathlib.Path, files: list[pathlib.Path]) -> list[str]:
    homes = {file.parent for file in files}
    homes |= {above for home in homes for above in home.parents if above.is_relative_to(root)}
    used = homes | set(files)
    ignored = [
        entry
        for folder in folders.natural_order(homes)
        for entry in folders.entries(folder)
        if entry not in used and not images.is_contact_sheet(entry)
    ]
    return folders.counted(ignored, "files or folders are no frames and are ignored")
