"""One module a format. Each has `read(path, settings)`, which gives None for other formats.

A reader imports the library that it needs only once it has found its own files.
"""

import dataclasses
import os
import pathlib
from collections.abc import Callable, Iterable, Sequence

import numpy as np

from rlf_jax.data.capture.angles import MeasuredListing
from rlf_jax.data.doubts import Doubt
from rlf_jax.data.formats import (
    abo,
    coil,
    colmap,
    folders,
    frame_names,
    kubric,
    meshes,
    mnist,
    modelnet_so3,
    nerf,
    sidecars,
    smallnorb,
    srn,
    table,
    tfds,
    turntable,
    unsupported,
    video,
)
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import StoredPictures
from rlf_jax.data.settings import FORMATS, ReadOptions
from rlf_jax.errors import UserError

Reader = Callable[[pathlib.Path, ReadOptions], Listing | None]

# Files that state the poses outrank names that imply them, and those outrank mere content.
_STATED: dict[str, Reader] = {
    "table": table.read,
    "nerf": nerf.read,
    "mnist": mnist.read,
    "smallnorb": smallnorb.read,
    "modelnet_so3": modelnet_so3.read,
    "abo": abo.read,
    "colmap": colmap.read,
    "srn": srn.read,
}
_IMPLIED: dict[str, Reader] = {"coil": coil.read, "kubric": kubric.read}
_BARE: dict[str, Reader] = {"meshes": meshes.read, "turntable": turntable.read, "video": video.read}
_READERS = _STATED | _IMPLIED | _BARE


def find_listing(place: str | os.PathLike[str], settings: ReadOptions) -> Listing:
    """The views at a path, or of `tfds:<name>`, with their poses."""
    if settings.format not in FORMATS:
        raise UserError(f"unknown format {settings.format!r}; choose from {', '.join(FORMATS)}")
    settings.turntable.check()
    if os.fspath(place).startswith(tfds.PREFIX):
        return tfds.read(os.fspath(place).removeprefix(tfds.PREFIX))
    if not (path := pathlib.Path(place).expanduser()).exists():
        raise UserError(f"the data path {path} does not exist")
    # An unpacked download often wraps its content in one more folder.
    inside = folders.subfolders(path)
    places = [path, *inside] if len(inside) == 1 else [path]
    if settings.format == "auto":
        searches = [(search, home) for search in (_stated, _implied, _bare) for home in places]
        listing = _first(search(home, settings) for search, home in searches)
    else:
        names = list(_READERS) if settings.format == "first" else [settings.format]
        listing = _first(_READERS[name](home, settings) for name in names for home in places)
    if listing:
        return listing
    if settings.format in _READERS:
        raise UserError(f"found no dataset in {path} of the format {settings.format}")
    raise UserError(
        f"found no dataset in {path}: expected views.csv, transforms*.json, a COLMAP model, "
        "folders of numbered frames, videos, meshes, or a dataset of docs/reference/data.md"
        + unsupported.hint(path)
    )


def has_stated_poses(listing: Listing) -> bool:
    """Whether files or names gave the poses, which were then neither measured nor rendered."""
    is_stored = isinstance(listing.pictures, StoredPictures)
    return is_stored and not listing.in_plane and not isinstance(listing, MeasuredListing)


def _first(listings: Iterable[Listing | None]) -> Listing | None:
    return next(filter(None, listings), None)


def _stated(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    found: dict[str, Listing] = {}
    notes = []
    for name, read in _STATED.items():
        try:
            if listing := read(path, settings):
                found[name] = listing
        except UserError as error:
            if not found:
                raise
            notes.append(f"files of the format {name} are there too, and cannot be read: {error}")
    # nerfstudio and Instant NGP keep the model from which they made their transforms.json.
    if {"nerf", "colmap"} <= set(found) and _agree(found["nerf"], found["colmap"]):
        del found["colmap"]
    if len(found) > 1:
        raise _ambiguous(path, {n: f"{f.source} ({len(f.poses)} views)" for n, f in found.items()})
    listing = _first(found.values())
    return listing and dataclasses.replace(listing, notes=[*listing.notes, *notes])


def _implied(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    return _first(read(path, settings) for read in _IMPLIED.values())


def _bare(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    objects, videos, solids = turntable.find(path), video.find(path), meshes.read(path, settings)
    if path.is_dir() and (file := unsupported.pose_of_each_frame(path)):
        raise Doubt(
            f"{path} has a pose file for each frame, such as {file}, in a layout that is not read; "
            "convert the poses to views.csv, transforms.json or a COLMAP model",
            {"to render its meshes instead": {"format": "meshes"}} if solids else {},
        )
    frames = [frame for members in objects.values() for frame in members]
    if frames and not (solids or videos):
        _check_unposed(path, frames, "turntable")
        return turntable.read(path, settings)
    # A few pictures beside meshes or videos are textures or covers.
    mesh_files = [pathlib.Path(file) for file in solids.pictures.files] if solids else []
    frames = sidecars.unreferenced(frames, [*mesh_files, *videos])
    readings = {}
    if len(frames) > 2 and frame_names.are_numbered(frames):
        readings["turntable"] = f"{len(frames)} turntable frames such as {frames[0]}"
    if solids:
        readings["meshes"] = f"meshes to render, such as {solids.objects[0]}"
    if videos:
        readings["video"] = f"turntable videos such as {videos[0].name}"
    if len(readings) > 1:
        raise _ambiguous(path, readings)
    if videos and path.is_dir():
        _check_unposed(path, videos, "video")
    return solids or video.read(path, settings)


def _check_unposed(path: pathlib.Path, files: Sequence[pathlib.Path], name: str) -> None:
    if not (file := unsupported.pose_file(path, files)):
        return
    remedy = "give them as views.csv, transforms.json or a COLMAP model"
    if not file.is_relative_to(path):
        remedy = f"name {file.parent} as the data path"
    raise Doubt(
        f"{file} seems to hold poses for {path}, and is not read; {remedy}",
        {"to ignore it and measure a turntable": {"format": name}},
    )


def _ambiguous(path: pathlib.Path, readings: dict[str, str]) -> Doubt:
    remedies = {f"for {reading}": {"format": name} for name, reading in readings.items()}
    return Doubt(f"{path} can be read in {len(readings)} ways", remedies)


def _agree(one: Listing, other: Listing) -> bool:
    """Whether the images of one have the same relative rotations in the other, to about 3°."""
    known = dict(zip(_view_names(other), other.poses, strict=True))
    if not known.keys() >= set(names := _view_names(one)):
        return False
    # Each object's world may be turned as a whole.
    worlds = np.stack([known[name] for name in names]).swapaxes(1, 2) @ one.poses
    _, firsts, owners = np.unique(one.objects, return_index=True, return_inverse=True)
    return bool(np.abs(worlds - worlds[firsts][owners]).max() < 0.05)


def _view_names(listing: Listing) -> list[tuple[str, str]]:
    stems = (pathlib.Path(file).stem for file in listing.pictures.files)
    return list(zip(listing.objects, stems, strict=False))
