"""What the names of a turntable's frames say about their objects and their angles."""

import pathlib
import re
from collections.abc import Sequence

import numpy as np

from rlf_jax.data import poses
from rlf_jax.data.settings import Turntable
from rlf_jax.errors import UserError

Frames = Sequence[pathlib.Path]

_ADVICE = "number the frames evenly, or give their angles in a views.csv"
_SIDES = {
    "front": 0,
    "frontright": 45,
    "right": 90,
    "backright": 135,
    "back": 180,
    "backleft": 225,
    "left": 270,
    "frontleft": 315,
}
_SIDE = re.compile(r"(?<![a-z])((front|back|rear)[ _-]?(left|right)?|left|right)(?![a-z])")
_NUMBER = r"((?:(?<![^_ ])-)?[0-9]+(?:\.[0-9]+)?)"
_DEGREES = (
    re.compile(rf"{_NUMBER}[ _]?(?:°|deg(?:rees?)?(?![a-z]))"),
    re.compile(r"(?<![a-z])(?:angle|azimuth|az|yaw|deg)[ _=]?(-?[0-9]+(?:\.[0-9]+)?)"),
)
_COUNTER = re.compile(r"(?<![a-z])(frame|img|image|dsc|dscf|photo|shot|step)(?![a-z])")


def series(frames: Frames) -> dict[str, list[pathlib.Path]]:
    """The frames by the rest of their names, if those form several series as `car_0, mug_0` do."""
    for rest_of in (_without_side, _without_last_number):
        groups: dict[str, list[pathlib.Path]] = {}
        for frame in frames:
            groups.setdefault(rest_of(frame.stem.lower()), []).append(frame)
        if len(groups) > 1 and min(map(len, groups.values())) > 1:
            return groups
    return {"": list(frames)}


def degrees(frames: Frames, turntable: Turntable) -> tuple[np.ndarray, str]:
    """The angle of each frame, and what was assumed, unless that is plain numbering."""
    stems, count = [frame.stem.lower() for frame in frames], len(frames)
    even = np.linspace(0, turntable.sweep, count, endpoint=turntable.sweep != 360)
    if count < 2:
        return even, ""
    if (sides := _sides(stems)) is not None:
        return sides, "are named after sides, read as front 0°, right 90°, back 180° and left 270°"
    named, certain = _named_degrees(stems)
    if named is not None and turntable.sweep == 360:
        if np.allclose(named - named[0], even):
            return even, ""
        if certain or _is_evident(named, stems):
            note = f"are numbered {named.min():g} to {named.max():g}, which is read as degrees"
            if np.ptp(named) != 360:
                note += f"; if they fill a whole turn, set data.turntable.sweep={even[-1]:g}"
            return poses.unwrapped(named), note
    if not any(map(_numbers, stems)):
        if len({stem[:-1] for stem in stems}) > 1 or np.any(
            np.diff([ord(s[-1]) for s in stems]) != 1
        ):
            raise UserError(
                f"{frames[0].parent}: names such as {frames[0].name} give no order; {_ADVICE}"
            )
        return even, "are lettered, and are spread evenly in alphabetical order"
    if (step := _step(frames)) > 1 and turntable.sweep == 360:
        return even, (
            f"are numbered in steps of {step}, and are spread evenly over a whole turn; if those "
            f"are degrees, set data.turntable.sweep={step * (count - 1)}"
        )
    if 1 < len(set(map(_without_last_number, stems))) < count:
        return even, "are not all named alike, and are read as one object"
    return even, ""


def are_numbered(frames: Frames) -> bool:
    """Whether the names could be those of a turntable's frames, rather than of textures."""
    stems = [frame.stem.lower() for frame in frames]
    return sum(bool(_numbers(stem) or _SIDE.search(stem)) for stem in stems) > 1


def _numbers(stem: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", stem)]


def _without_last_number(stem: str) -> str:
    pattern = next((p for p in _DEGREES if p.search(stem)), rf"{_NUMBER}(?=[^0-9]*$)")
    return re.sub(pattern, "", stem).strip(" ._-()")


def _without_side(stem: str) -> str:
    return _SIDE.sub("", stem).strip(" ._-") if _SIDE.search(stem) else stem


def _sides(stems: list[str]) -> np.ndarray | None:
    found = [match[1] for stem in stems if (match := _SIDE.search(stem))]
    angles = [_SIDES[re.sub("[ _-]", "", side).replace("rear", "back")] for side in found]
    return poses.unwrapped(np.array(angles, float)) if len(set(angles)) == len(stems) else None


def _named_degrees(stems: list[str]) -> tuple[np.ndarray | None, bool]:
    """The number in each name that could be an angle, and whether the names call it one."""
    for pattern in (*_DEGREES, re.compile(rf"{_NUMBER}[^0-9]*$")):
        values = np.array([float(match[1]) for stem in stems if (match := pattern.search(stem))])
        if len(set(values)) == len(stems) and np.abs(values).max() <= 360:
            return values, pattern in _DEGREES
    return None, False


def _is_evident(values: np.ndarray, stems: list[str]) -> bool:
    """Steps of 5 or 22.5, or 0, 12 ... 180, are degrees, unless the names count frames."""
    steps = np.diff(np.sort(poses.unwrapped(values)))
    is_round = not np.any(values % 2.5) or (steps[0] > 5 and steps.sum() % 90 == 0)
    return bool(np.ptp(steps) == 0 and is_round and not _COUNTER.search(stems[0]))


def _step(frames: Frames) -> int:
    """A missing or an extra frame would shift the angle of every other one, so it is refused."""
    numbers = [_numbers(frame.stem) for frame in frames]
    if not all(numbers):
        raise UserError(f"{frames[numbers.index([])]} has no frame number; {_ADVICE}")
    # The frame number is the last one that varies, as in take1_007_v2.png.
    columns = list(zip(*(reversed(found) for found in numbers), strict=False))
    steps = np.diff(next((column for column in columns if len(set(column)) > 1), columns[0]))
    for step, before, after in zip(steps, frames, frames[1:], strict=False):
        if step <= 0 or step != steps[steps > 0].min():
            fault = "a gap" if step > 0 else "a repeat"
            between = f"between {before.name} and {after.name}"
            raise UserError(f"{before.parent}: {fault} in the numbering {between}; {_ADVICE}")
    return int(steps[0])
