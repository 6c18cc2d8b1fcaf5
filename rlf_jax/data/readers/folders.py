"""Looking through folders as users really have them."""

import pathlib
import re
from collections.abc import Iterable

from rlf_jax.data.images import SUFFIXES

_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}


def is_litter(name: str) -> bool:
    """Whether an operating system left this here: hidden files, `._*` and thumbnails."""
    return name.startswith(".") or name.lower() in _LITTER


def entries(folder: pathlib.Path) -> list[pathlib.Path]:
    """What a folder holds, without litter and with 2 before 10. A file holds nothing."""
    if not folder.is_dir():
        return []
    return natural_order(entry for entry in folder.iterdir() if not is_litter(entry.name))


def subfolders(folder: pathlib.Path) -> list[pathlib.Path]:
    return [entry for entry in entries(folder) if entry.is_dir()]


def image_files(folder: pathlib.Path) -> list[pathlib.Path]:
    return [entry for entry in entries(folder) if entry.suffix.lower() in SUFFIXES]


def natural_order(paths: Iterable[pathlib.Path]) -> list[pathlib.Path]:
    def key(path: pathlib.Path) -> tuple[list[str | int], str]:
        pieces = re.split(r"([0-9]+)", path.as_posix().lower())
        return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(path)

    return sorted(paths, key=key)


def counted(paths: Iterable[object], what: str) -> list[str]:
    """A note such as "3 files are ignored (a, ...)", or none if there is nothing to count."""
    names = [str(path) for path in paths]
    return [f"{len(names)} {what} ({names[0]}{', ...' * (len(names) > 1)})"] if names else []
