"""`views.csv`: one row for each image, with its object and its pose."""

import os
import pathlib
import unicodedata

import numpy as np

from rlf_jax.data import poses
from rlf_jax.data.capture.photographs import Photographs
from rlf_jax.data.formats import folders, sidecars
from rlf_jax.data.formats.spreadsheet import Row, read_rows, split_numbers
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.data.views import SPLITS
from rlf_jax.errors import UserError

_NAMES = ("views.csv", "views.tsv")
_ANGLE = ("angle",)
_CAMERA = ("azimuth", "elevation")
_QUATERNION = ("qw", "qx", "qy", "qz")
_SPLIT_ALIASES = {"training": "train", "validation": "val", "valid": "val"}


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    named = [entry for entry in folders.entries(path) if entry.name.lower() in _NAMES]
    if not named and not (path.is_file() and path.suffix.lower() in (".csv", ".tsv")):
        return None
    if len(named) > 1 and settings.format != "first":
        raise UserError(
            f"{path} has {named[0].name} and {named[1].name}; name one as the data path"
        )
    table = named[0] if named else path
    rows = read_rows(table, required=("path", "object"))
    pose_columns = _pose_columns(table, rows)
    found_poses, notes = _poses(rows, pose_columns)
    if split := split_numbers(rows, pose_columns):
        notes.append(
            f"{split[0]} is read as two cells{f' (and {len(split) - 1} more)' * (len(split) > 1)}; "
            "if it is one number, write it with a point or put quotes around it"
        )
    used = {"path", "object", "condition", "split", "mask", *pose_columns}
    unused = [name for name in rows[0].cells if name not in used and _filled(rows, name)]
    if unused:
        notes.append(f"{table.name}: these columns are not used: {', '.join(map(repr, unused))}")

    objects = [unicodedata.normalize("NFC", row.text("object")) for row in rows]
    conditions = [unicodedata.normalize("NFC", row.cells.get("condition", "")) for row in rows]
    for what, names in (("object", set(objects)), ("condition", set(conditions))):
        if len(set(map(_letters, names))) < len(names):
            notes.append(
                f"some {what} names differ only in letter case or punctuation; they are kept apart"
            )
    files = _files(table, rows)
    if settings.masks and _filled(rows, "mask"):
        masks = [_file(table, row, "mask") if row.cells["mask"] else None for row in rows]
    else:
        masks, mask_notes = sidecars.find_masks(files, table.parent, settings)
        notes += mask_notes
    return Listing(
        source="views.csv table",
        pictures=Photographs(files, masks),
        poses=found_poses,
        objects=objects,
        conditions=conditions,
        splits=[_split(row) for row in rows],
        notes=notes,
    )


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", name).casefold()))


def _filled(rows: list[Row], column: str) -> bool:
    return any(row.cells.get(column) for row in rows)


def _pose_columns(table: pathlib.Path, rows: list[Row]) -> tuple[str, ...]:
    kinds = [
        kind
        for kind in (_ANGLE, _CAMERA, _QUATERNION)
        if any(_filled(rows, column) for column in kind)
    ]
    if len(kinds) != 1 or not set(kinds[0]) <= set(rows[0].cells):
        raise UserError(
            f"{table} must give the pose in exactly one way: angle; azimuth and elevation; or "
            f"qw, qx, qy and qz (its columns are {', '.join(rows[0].cells)})"
        )
    return (*_CAMERA, "roll") if kinds[0] == _CAMERA and _filled(rows, "roll") else kinds[0]


def _poses(rows: list[Row], columns: tuple[str, ...]) -> tuple[np.ndarray, list[str]]:
    def value(row: Row, column: str) -> float:
        return 0.0 if column == "roll" and not row.cells[column] else row.number(column)

    values = np.array([[value(row, column) for column in columns] for row in rows])
    if columns == _QUATERNION:
        pairs = zip(values, rows, strict=True)
        return np.stack([poses.from_wxyz(quaternion, row.where) for quaternion, row in pairs]), []
    notes = []
    if np.abs(values).max() <= 2 * np.pi + 0.01:
        notes.append(
            "all angles lie within 2π, so they look like radians; they are read as degrees"
        )
    if columns == _ANGLE:
        degrees = poses.unwrapped(values[:, 0])
        if np.any(degrees != values[:, 0]):
            notes.append(
                f"the angles are read as one sweep, {degrees.min():g}° to {degrees.max():g}°"
            )
        return np.radians(degrees), notes
    if np.abs(values[:, 1]).max() > 90:
        notes.append("some elevations pass 90°; elevation is read from the horizon, not the zenith")
    return poses.from_camera_degrees(*values.T), notes


def _files(table: pathlib.Path, rows: list[Row]) -> list[pathlib.Path]:
    first_seen: dict[pathlib.Path, str] = {}
    for row in rows:
        file = _file(table, row, "path")
        if file in first_seen:
            raise UserError(f"{row.where}: {file.name} is already listed ({first_seen[file]})")
        first_seen[file] = row.where.rpartition(", ")[2]
    return list(first_seen)


def _file(table: pathlib.Path, row: Row, column: str) -> pathlib.Path:
    typed = row.text(column).replace("\\", "/")
    # macOS stores an accent apart from its letter, and keyboards type the two as one.
    forms = (typed, unicodedata.normalize("NFC", typed), unicodedata.normalize("NFD", typed))
    for form in forms:
        if os.path.isfile(file := table.parent / form):
            return file
    raise UserError(f"{row.where}: there is no image {table.parent / typed}")


def _split(row: Row) -> str:
    typed = row.cells.get("split", "")
    name = _SPLIT_ALIASES.get(typed.lower(), typed.lower())
    if name and name not in SPLITS:
        raise UserError(f"{row.where}: the split {typed!r} is not one of {', '.join(SPLITS)}")
    return name
