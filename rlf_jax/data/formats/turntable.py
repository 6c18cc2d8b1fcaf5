"""`<root>/<object>/<frame>.png`: the frames of a turn. A flat folder is one object."""

import pathlib
import re
from collections.abc import Iterable

import numpy as np

from rlf_jax.data import images
from rlf_jax.data.capture import angles
from rlf_jax.data.capture.photographs import Photographs
from rlf_jax.data.capture.turntable import Turn
from rlf_jax.data.formats import folders, frame_names, sidecars
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError
from rlf_jax.terminal import progress_bar

Objects = dict[str, list[pathlib.Path]]

# Each of these folders holds objects of its own, and the seed splits those of `train`.
_SPLITS = {"train": "", "training": "", "test": "ood", "testing": "ood"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")
_OTHERS_ASKED = 6  # For the direction, if the one object that is wanted does not show it.


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    if not (found := find(path)):
        return None
    copies = frame_names.copies([frame for frames in found.values() for frame in frames])
    found = {name: [f for f in frames if f not in copies] for name, frames in found.items()}
    found, notes = _in_series(found)
    splits = splits_of(path, found)
    objects, named = {}, {}
    for name, frames in found.items():
        objects[name], named[name] = frame_names.ordered(frames)
    listed = [frame for frames in objects.values() for frame in frames]
    mask_files, mask_notes = sidecars.find_masks(listed, path, settings)
    masks = dict(zip(listed, mask_files, strict=True))

    def photographs(files: list[pathlib.Path]) -> Photographs:
        return Photographs(files, [masks[file] for file in files])

    def shown(files: Iterable[pathlib.Path]) -> list[str]:
        return [file.relative_to(path).as_posix() for file in files]

    def measured(name: str, check: bool = False) -> Turn:
        names = shown(objects[name]) if check else []
        return angles.measured(photographs(objects[name]), names, settings.cache_folder)

    chosen = list(objects)
    if settings.only is not None:
        chosen = [folders.chosen_object(chosen, settings.only, path)]
    sweep, check, seen, degrees = settings.turntable.sweep, settings.check_poses, {}, {}
    for name in progress_bar("measuring", "object", iterable=chosen, delay=2):
        seen[name], labels = measured(name, check), named[name]
        names = shown(objects[name])
        degrees[name] = angles.settled_degrees(seen[name], sweep, check, name, names, labels)
        if labels and labels.are_sides and not seen[name].direction:
            seen[name] = seen[name]._replace(direction=-1 if settings.turntable.clockwise else 1)
    others = [name for name in objects if name not in seen][:_OTHERS_ASKED]
    directions = angles.directions(seen, settings.turntable, lambda: map(measured, others))

    views = [
        (objects[name][frame], name, directions[name] * angle)
        for name in seen
        for angle, frame in distinct(degrees[name]).items()
    ]
    files, names, poses = map(list, zip(*views, strict=True))
    repeats = folders.natural_order({f for name in seen for f in objects[name]} - set(files))
    ignored = _ignored(path, [*listed, *copies, *filter(None, mask_files)])
    clockwise = [name for name, each in seen.items() if each.direction and directions[name] < 0]
    notes += folders.left_out(shown(copies), "as copies of other files")
    notes += folders.left_out(shown(repeats), "for repeating a view, or passing the full turn")
    notes += folders.left_out(shown(ignored), "for not being numbered frames")
    unmasking = [name for name in objects if re.search(folders.MASK_WORDS, name, re.IGNORECASE)]
    if len(objects) > 1:
        notes += folders.counted(unmasking, "objects are named like masks, but hold photographs")
    notes += folders.counted(clockwise, "objects are seen clockwise, so their angles count down")
    return angles.MeasuredListing(
        source="turntable folders",
        pictures=photographs(files),
        poses=np.radians(poses),
        objects=names,
        splits=[splits[name] for name in names],
        notes=notes + mask_notes,
    )


def find(path: pathlib.Path) -> Objects:
    """The frames in each object's folder."""
    own = folders.frames(path)
    inside = [folder for folder in folders.subfolders(path) if not folders.masked_sibling(folder)]
    if _are_splits(inside):
        return {
            f"{split.name}/{name}": frames
            for split in inside
            for name, frames in find(split).items()
        }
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
    # Beside several other folders, one called `normal` may be an object too.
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


def _are_splits(inside: list[pathlib.Path]) -> bool:
    return len(inside) > 1 and all(folder.name.lower() in _SPLITS for folder in inside)


def splits_of(path: pathlib.Path, objects: Objects) -> dict[str, str]:
    """Each object's. Folders such as `train` and `test` must hold different objects."""
    if not _are_splits(folders.subfolders(path)):
        return dict.fromkeys(objects, "")
    parts = {name: name.lower().split("/", 1) for name in objects}
    bare = any(split == own for split, own in parts.values())
    if bare or len({own for _, own in parts.values()}) < len(parts):
        raise UserError(
            f"the folders of {path} are named as splits, and may share an object, whose angles "
            "they do not give; list the pictures in a views.csv with a split column, or give each "
            "object one folder, such as train/mug and test/shoe"
        )
    return {name: _SPLITS[split] for name, (split, _) in parts.items()}


def distinct(degrees: np.ndarray) -> dict[float, int]:
    """The first frame at each angle. A second time round, the angles begin again."""
    wrapped = degrees[0] + (degrees - degrees[0]) % 360
    firsts: dict[float, int] = {}
    for frame, angle in enumerate(wrapped.round(6).tolist()):
        firsts.setdefault(angle, frame)
    return firsts


def _ignored(root: pathlib.Path, files: list[pathlib.Path]) -> list[pathlib.Path]:
    homes = {file.parent for file in files}
    homes |= {above for home in homes for above in home.parents if above.is_relative_to(root)}
    used = homes | set(files)
    return [
        entry
        for folder in folders.natural_order(homes)
        for entry in folders.entries(folder)
        if entry not in used and not images.is_contact_sheet(entry)
    ]
