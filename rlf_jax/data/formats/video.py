"""A video of a turntable, or a folder of them with one for each object."""

import contextlib
import dataclasses
import json
import pathlib

import numpy as np

from rlf_jax import files
from rlf_jax.data.capture import video_turn
from rlf_jax.data.formats import folders
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import file_states
from rlf_jax.data.settings import ReadOptions, Turntable
from rlf_jax.errors import UserError

SUFFIXES = (
    *(".mp4", ".mov", ".m4v", ".mkv", ".webm", ".avi"),
    *(".mts", ".m2ts", ".mpg", ".mpeg", ".wmv", ".3gp"),
)
_VERSION = 2  # Raise this when `turning` changes.
_STEADY_WITHIN_DEGREES = 3


def read(path: pathlib.Path, settings: ReadOptions) -> Listing | None:
    if not (videos := find(path)):
        return None
    from rlf_jax.data.capture import footage  # noqa: PLC0415 - it loads FFmpeg

    turntable = dataclasses.replace(settings.turntable, sweep=settings.turntable.sweep or 360)
    notes: list[str] = []
    times, angles = [], []
    may_cut = turntable.sweep == 360 and not turntable.period
    found = {video: _turning(video, may_cut, settings.cache_folder) for video in videos}
    for video, direction in zip(videos, _directions(found, turntable, notes), strict=True):
        chosen, degrees = _sample(video, found[video], turntable, notes)
        times.append(chosen)
        angles.append(direction * degrees)
    root = path.parent if path.is_file() else path
    names = [video.relative_to(root) for video in videos]
    if len(stems := [name.with_suffix("") for name in names]) == len(set(stems)):
        names = stems
    # Both directions then cover the same angles.
    if turntable.sweep >= 360 or turntable.period:
        angles = [degrees % 360 for degrees in angles]
    else:
        angles = [degrees - degrees.min() for degrees in angles]
    used = {root / video.relative_to(root).parts[0] for video in videos}
    ignored = [entry for entry in folders.entries(path) if entry not in used]
    return Listing(
        source="turntable videos",
        pictures=footage.VideoPictures(videos, times),
        poses=np.radians(np.concatenate(angles)),
        objects=[name.as_posix() for name, each in zip(names, times, strict=True) for _ in each],
        notes=notes + folders.counted(ignored, "files or folders are no videos and are ignored"),
    )


def find(path: pathlib.Path) -> list[pathlib.Path]:
    """The videos of a folder and its subfolders, but not the clips of an iPhone's Live Photos."""
    if path.is_file():
        # In a folder, a GIF is a frame.
        return [path] if path.suffix.lower() in (*SUFFIXES, ".gif") else []
    videos = []
    for folder in (path, *folders.subfolders(path)):
        clips = [file for file in folders.listed(folder) if file.suffix.lower() in SUFFIXES]
        stems = {file.stem for file in folders.image_files(folder)} if clips else set()
        live = [clip for clip in clips if clip.stem in stems and clip.stem.startswith("IMG_")]
        videos += folders.natural_order(clip for clip in clips if clip not in live)
    return videos


def _turning(video: pathlib.Path, may_cut: bool, cache: pathlib.Path | None) -> video_turn.Turning:
    """Watching a video takes as long as decoding it, so what it showed is kept."""
    name = f"{file_states([video])[:32]}.{_VERSION}.{may_cut:d}.json"
    memo = cache and cache / "videos" / name
    if memo:
        with contextlib.suppress(OSError, ValueError, TypeError):
            return video_turn.Turning(**json.loads(memo.read_bytes()))
    from rlf_jax.data.capture import footage  # noqa: PLC0415 - as above

    if (found := video_turn.analyse(*footage.thumbnails(video), may_cut)) is None:
        raise UserError(f"nothing turns in {video}")
    if memo:
        with contextlib.suppress(OSError):
            memo.parent.mkdir(parents=True, exist_ok=True)
            files.write_json(memo, dataclasses.asdict(found))
    return found


def _sample(
    video: pathlib.Path, found: video_turn.Turning, turntable: Turntable, notes: list[str]
) -> tuple[list[float], np.ndarray]:
    """The times of evenly spaced frames, and the degrees that the table has turned by then."""
    start, stop = found.start, found.stop
    if turntable.sweep != 360:
        period = (stop - start) * 360 / abs(turntable.sweep)
    elif turntable.period:
        period = turntable.period
    elif found.period:
        period, start, stop = found.period, found.turn_start, found.turn_start + found.period
        notes += _doubts(video, found)
    else:
        raise UserError(
            f"{video} never returns to an earlier view, so it seems to show less than one turn; "
            "film a little more than a turn from a fixed camera, or give the degrees that it turns "
            "as data.turntable.sweep, or the seconds of a turn as data.turntable.period"
        )
    if found.pauses:
        notes.append(
            f"{video} stands still at {found.pauses[0]:.1f} s; if the table halted there, the "
            "angles are wrong"
        )
    # Motors take a moment to start and to stop, so the turn in the middle is the steadiest.
    spare = max(stop - start - period, 0) / 2
    span = min(period, stop - start)
    wanted = start + spare + np.linspace(0, span, turntable.frames, endpoint=span < 0.98 * period)
    moments = np.array(found.moments)
    chosen = np.unique(np.searchsorted((moments[1:] + moments[:-1]) / 2, wanted))
    degrees = 360 * (moments[chosen] - moments[chosen[0]]) / period
    return [found.times[index] for index in chosen], degrees


def _doubts(video: pathlib.Path, found: video_turn.Turning) -> list[str]:
    repeats = f"{video} repeats after {found.period:.2f} s, which is read as one turn"
    notes = []
    if found.may_be_half:
        notes.append(
            f"{repeats}, but it may be half a turn, or less, of an object that looks alike from "
            f"several sides; for half a turn, set data.turntable.period={2 * found.period:.2f}"
        )
    if found.wobble > _STEADY_WITHIN_DEGREES:
        notes.append(f"{repeats}, but its speed varies, so angles are off by {found.wobble:.0f}°")
    return notes


def _directions(
    found: dict[pathlib.Path, video_turn.Turning], turntable: Turntable, notes: list[str]
) -> list[int]:
    """A video that does not show its direction follows the others, or else the setting."""
    seen = [each.direction * turntable.find_direction for each in found.values()]
    usual = int(np.sign(sum(seen)))
    if turntable.find_direction:
        rule = "they follow the others" if usual else "data.turntable.clockwise decides"
        unclear = [video for video, each in found.items() if not each.direction]
        notes += folders.counted(unclear, f"videos do not show which way they turn, so {rule}")
    return [direction or usual or (-1 if turntable.clockwise else 1) for direction in seen]
