"""`<root>/<object>/<frame>.png`: the frames of a turn. A flat folder is one object."""

import pathlib

import numpy as np

from rlf_jax.data import images
from rlf_jax.data.capture import angles
from rlf_jax.data.capture.photographs import Photographs
from rlf_jax.data.capture.rig import Rig
from rlf_jax.data.capture.turn_estimate import TurnEstimate
from rlf_jax.data.formats import folders, frame_names, sidecars
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.errors import UserError
from rlf_jax.terminal import progress_bar

Objects = dict[str, list[pathlib.Path]]

# Each of these folders holds objects of its own, and the seed splits those of `train`.
_SPLITS = {"train": "", "training": "", "test": "ood", "testing": "ood"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    if not (found := find(path)):
        return None
    found, notes = _in_series(found)
    splits = _splits(path, found)
    objects, named = {}, {}
    for name, frames in found.items():
        objects[name], named[name] = frame_names.ordered(frames)
    listed = [frame for frames in objects.values() for frame in frames]
    mask_files, mask_notes = sidecars.find_masks(listed, path, settings)
    masks = dict(zip(listed, mask_files, strict=True))

    def photographs(files: list[pathlib.Path]) -> Photographs:
        return Photographs(files, [masks[file] for file in files])

    rig = Rig({name: photographs(each) for name, each in objects.items()}, settings.cache_folder)
    if settings.only is None:
        counted = progress_bar("measuring", "object", iterable=objects, delay=2)
        seen = {name: rig.seen(name) for name in counted}
    else:
        name = folders.chosen_object(list(objects), settings.only, path)
        seen = {name: rig.measured(name)}
    for name, each in seen.items():
        if (labels := named[name]) and labels.are_sides:
            seen[name] = each._replace(is_telling=False)
    sweep = settings.turntable.sweep
    degrees = {
        name: angles.settled_degrees(each, sweep, settings.check_poses, name, named[name])
        for name, each in seen.items()
    }
    directions = angles.directions(seen, settings.turntable, rig.sample)

    views = [
        (objects[name][frame], name, row, directions[name] * angle)
        for name, each in seen.items()
        for (row, angle), frame in _distinct(degrees[name], each.rows).items()
    ]
    files, names, rows, poses = map(list, zip(*views, strict=True))
    repeats = sorted({frame for name in seen for frame in objects[name]} - set(files))
    notes += folders.counted(repeats, "frames repeat an earlier view and are skipped")
    notes += _remarks(seen, directions)
    return angles.MeasuredListing(
        source="turntable folders",
        pictures=photographs(files),
        poses=np.radians(poses),
        objects=names,
        conditions=rows,
        splits=[splits[name] for name in names],
        notes=notes + mask_notes + _ignored(path, [*listed, *filter(None, mask_files)]),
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


def _are_splits(inside: list[pathlib.Path]) -> bool:
    return len(inside) > 1 and all(folder.name.lower() in _SPLITS for folder in inside)


def _splits(path: pathlib.Path, objects: Objects) -> dict[str, str]:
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


def _distinct(degrees: np.ndarray, starts: list[int]) -> dict[tuple[int, float], int]:
    """The first frame at each row and angle. A second time round, the angles begin again."""
    rows = np.searchsorted(starts, np.arange(len(degrees)), "right") - 1
    wrapped = degrees[0] + (degrees - degrees[0]) % 360
    firsts: dict[tuple[int, float], int] = {}
    for frame, view in enumerate(zip(rows.tolist(), wrapped.round(6).tolist(), strict=True)):
        firsts.setdefault(view, frame)
    return firsts


def _remarks(seen: dict[str, TurnEstimate], directions: dict[str, int]) -> list[str]:
    clockwise = [name for name, each in seen.items() if each.direction and directions[name] < 0]
    in_rows = [name for name, each in seen.items() if len(each.rows) > 1]
    return [
        *folders.counted(clockwise, "objects are seen clockwise, so their angles count down"),
        *folders.counted(in_rows, "objects have rows at several elevations; each is a condition"),
    ]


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
