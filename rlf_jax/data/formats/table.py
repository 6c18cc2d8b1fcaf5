"""`views.csv`: one row for each image, with its object and its pose."""

import difflib
import os
import pathlib
import unicodedata

import numpy as np

from rlf_jax.data import doubts, poses, sweeps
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
_OPTIONAL = ("condition", "split", "mask")
_SLACK = 0.02  # For numbers that were rounded.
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
    values = np.array([[_value(row, column) for column in pose_columns] for row in rows])
    unused = _unused_columns(table, rows, pose_columns)
    if settings.check_poses:
        _check_numbers(table, rows, dict(zip(pose_columns, values.T, strict=True)))
    found_poses, notes = _poses(rows, pose_columns, values)
    if unused:
        notes.append(f"{table.name}: these columns are not used: {', '.join(map(repr, unused))}")

    objects = [unicodedata.normalize("NFC", row.text("object")) for row in rows]
    conditions = [unicodedata.normalize("NFC", row.cells.get("condition", "")) for row in rows]
    if settings.check_poses:
        _check_spellings(table, "object", objects)
        if pose_columns == _ANGLE:
            _check_not_counted(table, values[:, 0])
        _check_spellings(table, "condition", conditions)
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


def _check_spellings(table: pathlib.Path, column: str, names: list[str]) -> None:
    """One object under two names could be trained on, and also be scored as unseen."""
    firsts: dict[str, str] = {}
    for name in dict.fromkeys(names):
        first = firsts.setdefault(unicodedata.normalize("NFKC", name).casefold().strip(".,"), name)
        if first != name:
            raise doubts.Doubt(
                f"{table} has the {column}s {first!r} and {name!r}; spell one thing one way",
                {"if they are two": {"check_poses": False}},
            )


def _check_not_counted(table: pathlib.Path, angles: np.ndarray) -> None:
    """Real steps of 1° make half a turn or more."""
    distinct = np.unique(angles)
    if distinct[0] in (0, 1) and 2 < len(distinct) < 180 and np.median(np.diff(distinct)) == 1:
        raise doubts.about_poses(
            f"{table}: the angles count from {distinct[0]:g} to {distinct[-1]:g}, as frame numbers "
            "would; give the camera's azimuth in degrees"
        )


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


def _unused_columns(
    table: pathlib.Path, rows: list[Row], pose_columns: tuple[str, ...]
) -> list[str]:
    """A misspelt `split` or `condition` would mix what its author meant to keep apart."""
    known = {"path", "object", *_OPTIONAL, *pose_columns}
    unused = [name for name in rows[0].cells if name not in known and _filled(rows, name)]
    absent = [name for name in _OPTIONAL if name not in rows[0].cells]
    for name in unused:
        for meant in difflib.get_close_matches(name, absent, n=1, cutoff=0.8):
            raise UserError(
                f"{table}: there is no column {name!r} in this format; call it {meant!r}, or give "
                "it a name that is unlike that"
            )
    return unused


def _value(row: Row, column: str) -> float:
    return 0.0 if column == "roll" and not row.cells[column] else row.number(column)


def _check_numbers(table: pathlib.Path, rows: list[Row], columns: dict[str, np.ndarray]) -> None:
    for cells in split_numbers(rows, columns):
        raise doubts.about_poses(
            f"{cells} is two cells; if it is one number, write it with a point or in quotes"
        )
    for name, values in columns.items():
        if name not in _QUATERNION and _look_like_radians(name, values):
            raise doubts.about_poses(
                f"{table}: the {name} reaches only {np.abs(values).max():.3g}, as radians would; "
                "convert it to degrees"
            )
    # Euler angles of arbitrary rotations do pass the pole.
    if "roll" not in columns and np.abs(columns.get("elevation", 0)).max() > 90 + _SLACK:
        raise doubts.about_poses(
            f"{table}: some elevations pass 90°; count them from the horizon, not the zenith"
        )


def _look_like_radians(column: str, values: np.ndarray) -> bool:
    reach = np.abs(values).max()
    is_fractional = bool(np.any(values.round(1) != values))
    if column == "elevation":  # A level camera's is as small, but is typed as 0 or 1.5.
        return is_fractional and 0.1 < reach < np.pi / 2 + _SLACK
    if column == "roll":  # A level camera's is small and is rarely round.
        return bool(np.isclose(reach, [np.pi / 2, np.pi, 1.5 * np.pi], atol=1e-3).any())
    return np.ptp(values) > 0 and reach < (4 if is_fractional else 2) * np.pi + _SLACK


def _poses(
    rows: list[Row], columns: tuple[str, ...], values: np.ndarray
) -> tuple[np.ndarray, list[str]]:
    if columns == _QUATERNION:
        pairs = zip(values, rows, strict=True)
        return np.stack([poses.from_wxyz(quaternion, row.where) for quaternion, row in pairs]), []
    if columns != _ANGLE:
        return poses.from_camera_degrees(*values.T), []
    degrees = sweeps.unwrapped(values[:, 0])
    note = f"the angles are read as one sweep, {degrees.min():g}° to {degrees.max():g}°"
    return np.radians(degrees), [note] if np.any(degrees != values[:, 0]) else []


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
