"""A video of a turntable, or a folder of them with one for each object."""

import functools
import pathlib
from collections.abc import Iterable

import numpy as np

from rlf_jax.data import images
from rlf_jax.data.capture import angles
from rlf_jax.data.formats import folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions

SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi"),
    *(".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".3gp"),
)
_OTHERS_ASKED = 4  # For the direction, if the one video that is wanted does not show it.


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    if not (videos := by_name(path)):
        return None
    from rlf_jax.data.capture import footage, video_angles  # noqa: PLC0415 - they load FFmpeg

    course = functools.cache(lambda name: video_angles.course(videos[name], settings))
    names = list(videos)
    if settings.only is not None:
        names = [folders.chosen_object(names, settings.only, path)]
    directions = angles.directions(
        {name: course(name).seen for name in names},
        settings.turntable,
        lambda: (course(name).seen for name in list(videos)[:_OTHERS_ASKED]),
    )
    degrees = [course(name).signed(directions[name]) for name in names]
    used = {path, *videos.values(), *(video.parent for video in videos.values())}
    ignored = [entry for entry in folders.entries(path) if entry not in used]
    return angles.MeasuredListing(
        source="turntable videos",
        pictures=footage.VideoPictures({videos[name]: course(name).times for name in names}),
        poses=np.radians(np.concatenate(degrees)),
        objects=[name for name in names for _ in course(name).times],
        notes=folders.counted(ignored, "files or folders are no videos and are ignored"),
    )


def by_name(path: pathlib.Path) -> dict[str, pathlib.Path]:
    """The videos by the names of their objects."""
    videos = find(path)
    names = [video.relative_to(path.parent if path.is_file() else path) for video in videos]
    if len(stems := [name.with_suffix("") for name in names]) == len(set(stems)):
        names = stems
    return {name.as_posix(): video for name, video in zip(names, videos, strict=True)}


def find(path: pathlib.Path) -> list[pathlib.Path]:
    """The videos of a folder and its subfolders, but not the clips of an iPhone's Live Photos."""
    if path.is_file():
        return [path] if path.suffix.lower() in (*SUFFIXES, ".gif") else []
    videos, pictures = [], []
    for folder in (path, *folders.subfolders(path)):
        listed = folders.entries(folder)
        own = [file for file in listed if file.suffix.lower() in images.SUFFIXES]
        live = {file.stem for file in own if file.stem.startswith("IMG_")}
        videos += [f for f in listed if f.suffix.lower() in SUFFIXES and f.stem not in live]
        pictures += own
    # Beside anything else, an animated GIF is a preview.

    return videos or _only_animations(f for f in pictures if not images.is_contact_sheet(f))


def _only_animations(pictures: Iterable[pathlib.Path]) -> list[pathlib.Path]:
    found = []
    for file in pictures:
        if not images.is_animation(file):
            return []
        found.append(file)
    return found
