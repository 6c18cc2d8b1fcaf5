"""Looking through folders as users really have them."""

import collections
import itertools
import os
import pathlib
import re
from collections.abc import Iterable

from rlf_jax.data.images import SUFFIXES, is_contact_sheet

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
    """Each folder once: a link counts only if it leads somewhere new."""
    found = [entry for entry in entries(folder) if entry.is_dir()]
    seen = _itself_and_above(folder)
    new = {entry for entry in sorted(found, key=os.path.islink) if _is_new(entry, seen)}
    return [entry for entry in found if entry in new]


def files_below(root: pathlib.Path) -> list[pathlib.Path]:
    """The files of a tree. Each folder is read once, under its own name rather than a link's."""
    files: list[pathlib.Path] = []
    seen = _itself_and_above(root)
    waiting = collections.deque([root])
    while waiting:
        folder = waiting.popleft()
        if folder != root and not _is_new(folder, seen):
            continue
        for _, inner, names in itertools.islice(os.walk(folder), 1):
            files += [folder / name for name in names if not is_litter(name)]
            for entry in (folder / name for name in sorted(inner) if not is_litter(name)):
                (waiting.append if entry.is_symlink() else waiting.appendleft)(entry)
    return natural_order(files)


def _itself_and_above(folder: pathlib.Path) -> set[str]:
    real = pathlib.Path(os.path.realpath(folder))
    return {str(place) for place in (real, *real.parents)}


def _is_new(folder: pathlib.Path, seen: set[str]) -> bool:
    real = os.path.realpath(folder)
    is_new = real not in seen
    seen.add(real)
    return is_new


def image_files(folder: pathlib.Path) -> list[pathlib.Path]:
    named = (entry for entry in entries(folder) if entry.suffix.lower() in SUFFIXES)
    return [file for file in named if not is_contact_sheet(file)]


def natural_order(paths: Iterable[pathlib.Path]) -> list[pathlib.Path]:
    def key(path: pathlib.Path) -> tuple[list[str | int], str]:
        pieces = re.split(r"([0-9]+)", path.as_posix().lower())
        return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(path)

    return sorted(paths, key=key)


def counted(paths: Iterable[object], what: str) -> list[str]:
    """A note such as "3 files are ignored (a, ...)", or none if there is nothing to count."""
    names = [str(path) for path in paths]
    return [f"{len(names)} {what} ({names[0]}{', ...' * (len(names) > 1)})"] if names else []
