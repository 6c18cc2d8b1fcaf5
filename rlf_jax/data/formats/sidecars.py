"""Masks and textures, which are pictures but no views."""

import functools
import os
import pathlib
import re
import urllib.parse
from collections.abc import Sequence

from rlf_jax.data import images
from rlf_jax.data.capture import masks
from rlf_jax.data.doubts import Doubt
from rlf_jax.data.formats import contents, folders
from rlf_jax.data.settings import ReadOptions

_MASK_FOLDER = re.compile(folders.MASK_WORDS, re.IGNORECASE)
_NAMING_TEXTURES = (".mtl", ".gltf", ".glb", ".ply")
_SEARCHED_BYTES = 2**22


def unreferenced(
    pictures: Sequence[pathlib.Path], others: Sequence[pathlib.Path]
) -> list[pathlib.Path]:
    """The pictures that are neither textures of these meshes or videos, nor named after one."""
    others = [file for file in others if file.suffix.lower() not in images.SUFFIXES]
    stems = {file.stem for file in others}
    left = [file for file in pictures if not {file.stem, file.stem.rpartition("_")[0]} & stems]
    beside = {entry for home in {file.parent for file in others} for entry in folders.listed(home)}
    for file in sorted(beside) if left else ():
        if file.suffix.lower() in _NAMING_TEXTURES and file.is_file():
            text = urllib.parse.unquote_to_bytes(contents.read_start(file, _SEARCHED_BYTES)).lower()
            left = [picture for picture in left if os.fsencode(picture.name).lower() not in text]
    return left


def find_masks(
    files: Sequence[pathlib.Path], root: pathlib.Path, settings: ReadOptions
) -> tuple[list[pathlib.Path | None], list[str]]:
    """The mask of each image below `root`, if it has one, and notes on those that have none."""
    if not settings.masks:
        return [None] * len(files), []
    mask_folders, siblings = functools.cache(_mask_folders), functools.cache(_mask_siblings)
    by_folder: dict[pathlib.Path, list[pathlib.Path]] = {}
    for file in files:
        by_folder.setdefault(file.parent, []).append(file)
    found: dict[pathlib.Path, pathlib.Path] = {}
    unused = []
    for folder, members in by_folder.items():
        homes = [folder, *(home for home in folder.parents if home.is_relative_to(root))]
        # masks/a/1.png belongs to a/1.png or to images/a/1.png.
        places = [
            named.joinpath(*folder.relative_to(home).parts[skipped:])
            for home in homes
            for named in mask_folders(home)
            for skipped in (0, 1)
        ]
        if folder != root and (sibling := siblings(folder.parent).get(folder)):
            places.insert(0, sibling)
        # An object may be called alpha.
        places = [place for place in places if place not in by_folder]
        place = next((place for place in places if folders.image_files(place)), None)
        matched = _matched(members, place or folder, named=place is None)
        unused += [place] if place and not matched else []
        found |= matched
    bare = [file for file in files if file not in found] if found else []
    notes = folders.counted(unused, "mask folders match no image by name, and are ignored")
    notes += folders.counted(bare, "images have no mask, and keep their background")
    return [found.get(file) for file in files], notes


def _mask_folders(home: pathlib.Path) -> list[pathlib.Path]:
    named = (entry for entry in folders.listed(home) if _MASK_FOLDER.fullmatch(entry.name))
    return sorted(entry for entry in named if entry.is_dir() and folders.is_companion(entry))


def _mask_siblings(home: pathlib.Path) -> dict[pathlib.Path | None, pathlib.Path]:
    return {folders.masked_sibling(entry): entry for entry in sorted(folders.listed(home))}


def _matched(
    files: list[pathlib.Path], place: pathlib.Path, named: bool
) -> dict[pathlib.Path, pathlib.Path]:
    """`named` asks for "mask" in the name, as it takes among the photographs themselves."""
    plain = {file: folders.without_mask_word(file.stem) for file in folders.listed(place)}
    candidates = {file for file in plain if not named or plain[file] != file.stem}
    found = folders.pictures_among(candidates - set(files))
    by_name = {plain[mask].lower(): mask for mask in found}
    # COLMAP adds .png to the image's whole name.
    pairs = {file: by_name.get(file.name.lower(), by_name.get(file.stem.lower())) for file in files}
    by_number = {folders.numbers(mask): mask for mask in found}
    numbers = {file: folders.numbers(file) for file in files}
    is_numbered = len(by_number) == len(found) and len(set(numbers.values())) == len(files)
    if is_numbered and not any(pairs.values()):
        pairs = {file: by_number.get(own) for file, own in numbers.items() if own}
    matched = {file: mask for file, mask in pairs.items() if mask}
    if len(matched) in (len(files), len(found)) and not _start_apart(files, found):
        return matched
    # One series may count from 0 and the other from 1.
    ordered = dict(zip(folders.natural_order(files), found, strict=False))
    if (
        len(found) == len(files)
        and len(set(map(_offset, *zip(*ordered.items(), strict=True)))) == 1
    ):
        return ordered
    if matched:
        raise Doubt(
            f"the {len(found)} masks in {place} are not numbered as the {len(files)} images in "
            f"{files[0].parent} are; give each mask its image's name",
            masks.WITHOUT,
        )
    return {}


def _start_apart(files: Sequence[pathlib.Path], found: Sequence[pathlib.Path]) -> bool:
    """Whether one series starts at 0 and the other at 1, so that equal numbers prove nothing."""
    starts = {min(map(folders.numbers, each), default=())[-1:] for each in (files, found)}
    stems = {file.stem for file in files}
    return starts == {(0,), (1,)} and len(found) <= len(files) and found[0].stem not in stems


def _offset(file: pathlib.Path, mask: pathlib.Path) -> object:
    ours, theirs = folders.numbers(file), folders.numbers(mask)
    return theirs[-1] - ours[-1] if ours and theirs else mask
