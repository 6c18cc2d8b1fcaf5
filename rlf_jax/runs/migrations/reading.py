"""A dataset as a release read it. 0.1 took angles from names, and 0.2 guessed what it now asks.

Nothing here repeats their guesses. It tries each reading that they could have come to, and the
workdir's fingerprint tells which one it was.
"""

import contextlib
import dataclasses
import itertools
import pathlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from rlf_jax.data import formats, sweeps
from rlf_jax.data.cache import Cache
from rlf_jax.data.capture import angles, footage, video_angles, video_frames, video_timing
from rlf_jax.data.capture.photographs import Photographs
from rlf_jax.data.formats import folders, frame_names, sidecars, turntable, video
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import ReadOptions
from rlf_jax.data.views import Views
from rlf_jax.errors import UserError

_MOST_DIRECTIONS = 1024  # Combinations, for a folder of videos.
_MOST_ROWS = 6


def released_views(path: str, options: ReadOptions, cache: Cache, fingerprint: str) -> Views | None:
    """The views that have this fingerprint, if a release could have read them at the path."""
    root = pathlib.Path(path).expanduser()
    inside = folders.subfolders(root)
    options = dataclasses.replace(options, cache_folder=cache.root)
    places = [root, *inside] if len(inside) == 1 else [root]
    for read, place in itertools.product((_folders, _measured_folders, _videos, _stated), places):
        with contextlib.suppress(UserError):
            for listing in read(place, options):
                views = listing.to_views(options.framing, cache)
                if views.fingerprint == fingerprint:
                    return views
    return None


def _stated(path: pathlib.Path, options: ReadOptions) -> Iterator[Listing]:
    """No pose was refused or levelled, and cameras with an unknown lens were not warped."""
    for warp in {options.warp, False}:
        with contextlib.suppress(UserError):
            as_stated = dataclasses.replace(options, check_poses=False, warp=warp)
            yield (listing := formats.find_listing(path, as_stated))
            # A sweep across the seam was put in one piece by a stricter rule.
            for seam in (0, -np.pi, 1e-9 - np.pi) if listing.poses.ndim == 1 else ():
                poses = (listing.poses - seam) % (2 * np.pi) + seam
                yield dataclasses.replace(listing, poses=poses)


def _folders(path: pathlib.Path, options: ReadOptions) -> Iterator[Listing]:
    """Every frame was kept, evenly spaced or at the degrees in its name."""
    objects = turntable.find(path)
    if len(objects) == 1 and len(series := frame_names.series(*objects.values())) > 1:
        objects = series
    sweep, sign = options.turntable.sweep or 360, -1 if options.turntable.clockwise else 1
    for trusted in ("no names", "plain degrees", "any number") if objects else ():
        files, degrees = [], []
        for listed in objects.values():
            frames = folders.natural_order(listed)
            own = np.linspace(0, sweep, len(frames), endpoint=sweep != 360)
            if trusted == "any number" and (numbers := frame_names.counter(frames)) is not None:
                own = sweeps.unwrapped(numbers)
            elif trusted != "no names" and (found := frame_names.ordered(frames))[1]:
                frames, own = found[0], found[1].degrees
            files += [frames[index] for index in np.argsort(own)]
            degrees += sorted(own)
        yield Listing(
            source="turntable folders",
            pictures=Photographs(files, sidecars.find_masks(files, path, options)[0]),
            poses=np.radians(sign * np.array(degrees)),
            objects=[name for name, frames in objects.items() for _ in frames],
        )


def _measured_folders(path: pathlib.Path, options: ReadOptions) -> Iterator[Listing]:
    """No picture was refused, an unclear turn was even, and equal rows were conditions."""
    found = turntable.find(path)
    if len(found) == 1 and len(series := frame_names.series(*found.values())) > 1:
        found = series
    objects = {name: frame_names.ordered(frames)[0] for name, frames in found.items()}
    files = [frame for frames in objects.values() for frame in frames]
    masks = dict(zip(files, sidecars.find_masks(files, path, options)[0], strict=True))

    def photographs(frames: list[pathlib.Path]) -> Photographs:
        return Photographs(frames, [masks[frame] for frame in frames])

    splits = turntable.splits_of(path, objects)
    for rows, usual in itertools.product(range(1, _MOST_ROWS + 1), (1, -1)) if files else ():
        views = []
        for name, frames in objects.items():
            if len(frames) % rows:
                break
            for row, own in enumerate(np.reshape(np.array(frames), (rows, -1)).tolist()):
                seen = angles.measured(photographs(own), (), options.cache_folder)
                firsts = turntable.distinct(np.array(seen.degrees)).items()
                way = seen.direction or usual
                views += [(own[n], way * angle, name, row, splits[name]) for angle, n in firsts]
        else:
            kept, degrees, names, in_rows, in_splits = map(list, zip(*views, strict=True))
            pictures, poses = photographs(kept), np.radians(degrees)
            yield Listing("turntable folders", pictures, poses, names, in_rows, in_splits)


def _videos(path: pathlib.Path, options: ReadOptions) -> Iterator[Listing]:
    """The table was taken to be steady, whatever repeated was a turn, and 0.1 mapped no colour."""
    videos, stated = video.by_name(path), options.turntable
    is_sweep = stated.sweep not in (0, 360)
    cuts = not (is_sweep or stated.period), False
    for (shown, frames), may_cut in itertools.product(_VIDEO_READINGS, cuts) if videos else ():
        times, turned = {}, []
        for file in videos.values():
            found = video_timing.timing(*footage.thumbnails(file, shown), may_cut)
            if not found or not (is_sweep or stated.period or found.period):
                break
            period = (found.stop - found.start) * 360 / stated.sweep if is_sweep else stated.period
            if not period:
                found, period = video_angles.steadiest_turn(found), found.period
            times[file], degrees = video_angles.steady(found, period, stated.frames)
            turned.append(degrees)
        if len(times) < len(videos):
            continue
        names = [name for name, file in videos.items() for _ in times[file]]
        mixed = itertools.islice(itertools.product((1, -1), repeat=len(videos)), _MOST_DIRECTIONS)
        for directions in ((-1,) * len(videos), *mixed):
            signed = [way * each for way, each in zip(directions, turned, strict=True)]
            wraps = stated.period or not is_sweep
            poses = np.concatenate([each % 360 if wraps else each - each.min() for each in signed])
            yield Listing("turntable videos", frames(times), np.radians(poses), names)


class _StoredFrames(footage.VideoPictures):
    def _picture(self, stream: Any, frame: Any, side: int | None) -> Image.Image:
        return _as_stored(stream, frame, side)


def _as_stored(stream: Any, frame: Any, side: int | None, scaler: Any = None) -> Image.Image:
    width, height = frame.width * float(stream.sample_aspect_ratio or 1), frame.height
    scale = min(1, side / max(width, height)) if side else 1
    size = max(1, round(scale * width)), max(1, round(scale * height))
    exact = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.BITEXACT
    has_alpha = not side and any(part.is_alpha for part in frame.format.components)
    layout = "rgba" if has_alpha and stream.codec_context.name not in ("vp8", "vp9") else "rgb24"
    scaled = (scaler or VideoReformatter()).reformat(
        frame, *size, format=layout, interpolation=exact, threads=1
    )
    return Image.fromarray(np.rot90(scaled.to_ndarray(), round(frame.rotation / 90)).copy())


_VIDEO_READINGS = (_as_stored, _StoredFrames), (video_frames.as_shown, footage.VideoPictures)
