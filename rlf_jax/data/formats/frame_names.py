"""What the names of a turntable's frames say: their objects, their order, and perhaps degrees."""

import filecmp
import itertools
import pathlib
import re
from collections.abc import Sequence

import numpy as np

from rlf_jax.data import sweeps
from rlf_jax.data.capture.angles import Named
from rlf_jax.data.formats import folders
from rlf_jax.errors import UserError

Frames = Sequence[pathlib.Path]

_ADVICE = "number the frames in their order, or give their angles in a views.csv"
_SIDES = ("front", "frontright", "right", "backright", "back", "backleft", "left", "frontleft")
_SIDE = re.compile(r"(?<![a-z])((front|back|rear)[ _-]?(left|right)?|left|right)(?![a-z])")
_NUMBER = re.compile(r"(?:(?<![^_ ])-)?[0-9]+(?:\.[0-9]+)?")
_UNIT = re.compile(r"°|(?<![a-z])(deg|degrees?|angle|azimuth|az|yaw)(?![a-z])")
_FROM_DATE = re.compile(r"(19|20)\d\d[-_.]?[01]\d[-_.]?[0-3]\d\D{0,4}\d\d?\D?\d\d.*")
_COPY = re.compile(r"cop(y|ie|ia)|kopi|duplicate|edited", re.IGNORECASE)
_COUNTER_WRAPS_AT = 10_000


def copies(frames: Frames) -> list[pathlib.Path]:
    """Those named after another frame, as `7 copy.jpg` is, that say so or have its bytes."""
    by_stem = {frame.with_suffix(""): frame for frame in frames}

    def is_copy(frame: pathlib.Path) -> bool:
        words = re.split(r"(?=[ _(.-])", frame.stem)
        stems = ["".join(words[:n]) for n in range(1, len(words))]
        stems.append(re.sub(r"(?i)^copy( \(\d+\))? of ", "", frame.stem))
        return any(
            _COPY.search(frame.stem.replace(stem, "")) or filecmp.cmp(frame, first, shallow=False)
            for stem in stems
            if (first := by_stem.get(frame.parent / stem, frame)) != frame
        )

    return list(filter(is_copy, frames))


def series(frames: Frames) -> dict[str, list[pathlib.Path]]:
    """The frames by the rest of their names, if those form several series as `car_0, mug_0` do."""
    for rest_of in (_without_side, _without_counter):
        groups: dict[str, list[pathlib.Path]] = {}
        for frame in frames:
            groups.setdefault(rest_of(frame.stem.lower()), []).append(frame)
        if len(groups) > 1 and min(map(len, groups.values())) > 1:
            return groups
    return {"": list(frames)}


def ordered(frames: Frames) -> tuple[list[pathlib.Path], Named | None]:
    """The frames of one series as they were taken, and the degrees that their names may give."""
    if (sides := _sides(frames)) is not None:
        frames, named = _by_degrees(frames, sides, is_stated=True)
        return frames, named._replace(are_sides=True)
    frames = _in_natural_order(frames)
    if (numbers := counter(frames)) is None:
        return frames, None
    steps = np.diff(np.sort(numbers))
    # Frames are counted in ones, and in twos if every other one was deleted.
    if np.abs(numbers).max() <= 360 and np.median(steps) > 2:
        is_stated = all(_UNIT.search(frame.stem.lower()) for frame in frames)
        return _by_degrees(frames, numbers, is_stated)
    if numbers.max() < _COUNTER_WRAPS_AT and steps.max() > 0.8 * _COUNTER_WRAPS_AT:
        numbers = (numbers + _COUNTER_WRAPS_AT / 2) % _COUNTER_WRAPS_AT  # IMG_9999, IMG_0001
    return [frames[index] for index in np.argsort(numbers)], None


def counter(frames: Frames) -> np.ndarray | None:
    """The one number that differs between the names, as in `take1_007_v2`."""
    found = [_NUMBER.findall(frame.stem) for frame in frames]
    if len(set(map(len, found))) > 1:
        return None
    varying = [column for column in np.array(found, float).T if np.ptp(column)]
    return varying[0] if len(varying) == 1 and len(set(varying[0])) == len(frames) else None


def are_numbered(frames: Frames) -> bool:
    """Whether the names could be those of a turntable's frames, rather than of textures."""
    stems = [frame.stem.lower() for frame in frames]
    return sum(bool(_NUMBER.search(stem) or _SIDE.search(stem)) for stem in stems) > 1


def _in_natural_order(frames: Frames) -> list[pathlib.Path]:
    """Without a stray such as `cover.jpg`. `photo.jpg` is the first of `photo (2).jpg`."""
    by_stem = {file.with_name(file.stem): file for file in frames}
    if len(by_stem) < len(frames):
        twin = next(file for file in frames if file not in by_stem.values())
        raise UserError(f"{twin} has a twin with another ending; keep one of them")
    frames = [by_stem[stem] for stem in folders.natural_order(by_stem)]
    numbered = {frame for frame in frames if _NUMBER.search(frame.stem)}
    if len(numbered) > len(frames) / 2:
        begins = min(numbered).stem.startswith
        return [frame for frame in frames if frame in numbered or begins(frame.stem)]
    stems = [frame.stem.lower() for frame in frames]
    if any(a[:-1] != b[:-1] for a, b in itertools.pairwise(stems)):
        raise UserError(
            f"{frames[0].parent}: names such as {frames[0].name} give no order; {_ADVICE}"
        )
    return frames


def _sides(frames: Frames) -> np.ndarray | None:
    found = [match[1] for frame in frames if (match := _SIDE.search(frame.stem.lower()))]
    turns = [_SIDES.index(re.sub("[ _-]", "", side).replace("rear", "back")) for side in found]
    return 45.0 * np.array(turns) if len(set(turns)) == len(frames) > 1 else None


def _by_degrees(
    frames: Frames, degrees: np.ndarray, is_stated: bool
) -> tuple[list[pathlib.Path], Named]:
    # A bare number may count frames, and then there is no seam to cross.
    degrees = sweeps.unwrapped(degrees) if is_stated or not np.any(degrees % 2.5) else degrees
    order = np.argsort(degrees)
    return [frames[index] for index in order], Named(degrees[order], is_stated)


def _without_counter(stem: str) -> str:
    if _FROM_DATE.search(stem):
        return _FROM_DATE.sub("", stem).strip(" ._-")
    return re.sub(rf"{_NUMBER.pattern}(?=[^0-9]*$)", "", stem).strip(" ._-()")


def _without_side(stem: str) -> str:
    return _SIDE.sub("", stem).strip(" ._-") if _SIDE.search(stem) else stem
