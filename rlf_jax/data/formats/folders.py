"""Looking through folders as users really have them."""

import collections
import itertools
import os
import pathlib
import re
from collections.abc import Iterable, Sequence

from rlf_jax.data.capture import masks
from rlf_jax.data.images import COMMON_SUFFIXES, SUFFIXES, is_animation, is_contact_sheet
from rlf_jax.errors import UserError

_MOST_NAMED_OBJECTS = 8
_LITTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir"}
_PHOTOGRAPH_FOLDERS = ("images", "image", "rgb", "frames", "photos")
MASK_WORDS = "masks?|mattes?|alphas?|silhouettes?"
_MAP_WORDS = f"{MASK_WORDS}|depths?|normals?|disparity|segs?|segmentations?|thumbs?|thumbnails?"
_MAP_FOLDER = re.compile(
    rf"({_MAP_WORDS})([ _-]?(maps?|[0-9]+))?|images_[0-9]|annotations", re.IGNORECASE
)
_MASK_AFFIX = re.compile(rf"[ ._-]({MASK_WORDS})(?![a-z])|^({MASK_WORDS})[ ._-]", re.IGNORECASE)
_MASK_FILE = re.compile(rf"(?<![a-z])({MASK_WORDS})(?![a-z])", re.IGNORECASE)
_MAP_FILE = re.compile(rf"(?<![a-z])({_MAP_WORDS})(?![a-z])", re.IGNORECASE)


def is_litter(name: str) -> bool:
    """Whether an operating system left this here: hidden files, `._*` and thumbnails."""
    return name.startswith(".") or name.lower() in _LITTER


def listed(folder: pathlib.Path) -> list[pathlib.Path]:
    """What a folder holds, without litter and in any order. A file holds nothing."""
    if not folder.is_dir():
        return []
    return [entry for entry in folder.iterdir() if not is_litter(entry.name)]


def entries(folder: pathlib.Path) -> list[pathlib.Path]:
    """The same, with 2 before 10."""
    return natural_order(listed(folder))


def subfolders(folder: pathlib.Path) -> list[pathlib.Path]:
    """Each folder once: a link counts only if it leads somewhere new."""
    found = natural_order(entry for entry in listed(folder) if entry.is_dir())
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
    return pictures_among(listed(folder))


def pictures_among(files: Iterable[pathlib.Path]) -> list[pathlib.Path]:
    """Of a HEIC file and its JPEG copy, the copy. EXR files count only where nothing else does."""
    named = [file for file in files if file.suffix.lower() in SUFFIXES]
    named = [file for file in named if not is_contact_sheet(file)]
    common = {file for file in named if file.suffix.lower() in COMMON_SUFFIXES}
    stems = {file.stem for file in common}
    return natural_order(
        file
        for file in named
        if file in common or not (file.stem in stems or (stems and file.suffix.lower() == ".exr"))
    )


def frames(folder: pathlib.Path) -> list[pathlib.Path]:
    """A folder's images, without GIF videos or maps such as `007_mask.png` or `depth_007.png`."""
    files = [file for file in image_files(folder) if not is_animation(file)]
    named = [file for file in files if _MAP_FILE.search(file.stem)]
    as_masks = [file for file in named if _MASK_FILE.search(file.stem)]
    kept = set(files) - set(named)
    if as_masks and kept:
        twins = (file for file in kept if file.stem == without_mask_word(as_masks[0].stem))
        kept |= set() if masks.is_mask(as_masks[0], twins) else set(as_masks)
    return [file for file in files if file in kept] if len(kept) > 1 else files


def holds_photographs(folder: pathlib.Path) -> bool:
    """Whether it is named like `images/`, and so says nothing of an object."""
    return folder.name.lower() in _PHOTOGRAPH_FOLDERS and folder.is_dir()


def is_companion(folder: pathlib.Path) -> bool:
    """Whether it holds masks or maps of other pictures, as `depth/` and `images_4/` do."""
    if not _MAP_FOLDER.fullmatch(folder.name):
        return False
    # Beside `images/` or loose pictures, a folder cannot be an object.
    beside = listed(folder.parent)
    is_inside = any(map(holds_photographs, beside)) or len(pictures_among(beside)) > 2
    return is_inside or not _MASK_FILE.search(folder.name) or _holds_masks(folder, beside)


def _holds_masks(folder: pathlib.Path, others: Iterable[pathlib.Path]) -> bool:
    """A ski mask is an object, so the pictures decide. They may be cut out from the others'."""
    firsts = (file for other in others if other != folder for file in image_files(other)[:1])
    return all(masks.is_mask(file, firsts) for file in image_files(folder)[:1])


def without_mask_word(name: str) -> str:
    """`mug` for `mug_masks` or `mask-mug`."""
    return _MASK_AFFIX.sub("", name)


def masked_sibling(folder: pathlib.Path) -> pathlib.Path | None:
    """`mug/` for `mug_masks/`, if there is one."""
    name = without_mask_word(folder.name)
    is_pair = name not in ("", folder.name) and (folder.parent / name).is_dir()
    return (
        folder.parent / name if is_pair and _holds_masks(folder, [folder.parent / name]) else None
    )


def natural_order(paths: Iterable[pathlib.Path]) -> list[pathlib.Path]:
    def key(path: pathlib.Path) -> tuple[list[str | int], str]:
        pieces = re.split(r"([0-9]+)", path.as_posix().lower())
        return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], str(path)

    return sorted(paths, key=key)


def numbers(file: pathlib.Path) -> tuple[int, ...]:
    return tuple(map(int, re.findall("[0-9]+", file.stem)))


def counted(paths: Iterable[object], what: str) -> list[str]:
    """A note such as "3 files are ignored (a, ...)", or none if there is nothing to count."""
    names = [str(path) for path in paths]
    return [f"{len(names)} {what} ({names[0]}{', ...' * (len(names) > 1)})"] if names else []


def left_out(names: Sequence[str], why: str) -> list[str]:
    """A note that names every one of them, or none if there are none."""
    return [f"left out {why}: {', '.join(names)}"] if names else []


def chosen_object(names: Sequence[str], wanted: str, dataset: object) -> str:
    """`wanted`, if the dataset has it. "" stands for its only object."""
    if wanted in names or (not wanted and len(names) == 1):
        return wanted or names[0]
    listed = ", ".join(names[:_MOST_NAMED_OBJECTS]) + ", …" * (len(names) > _MOST_NAMED_OBJECTS)
    fault = f"has no object {wanted!r}" if wanted else f"holds {len(names)} objects"
    raise UserError(f"{dataset} {fault}; choose with --object from {listed}")
