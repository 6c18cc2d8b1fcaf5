"""A turntable's angles: what its pictures show, held against what its user states."""

import pathlib
import statistics
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image, ImageOps

from rlf_jax.data import cache, doubts, images
from rlf_jax.data.capture import neighbours, turntable
from rlf_jax.data.capture.turntable import Turn
from rlf_jax.data.capture.turntable.motion import Picture
from rlf_jax.data.doubts import Doubt
from rlf_jax.data.listing import Listing
from rlf_jax.data.pictures import Pictures
from rlf_jax.data.settings import Turntable
from rlf_jax.errors import UserError

Degrees = Float[np.ndarray, " frames"]

# A stated sweep may be these shares of the measured one. Few corners make a turn seem too short.
_LEAST_SHARE, _MOST_SHARE, _MOST_OF_A_ROUGH = 0.75, 1.33, 2.0


class MeasuredListing(Listing):
    """Its poses come from its pictures, so there is nothing to check them against."""


class Named(NamedTuple):
    """Numbers in the files' names that may be degrees. `is_stated` if the names say that.

    Names such as `front` and `left` are sides, and so give the direction too.
    """

    degrees: Degrees
    is_stated: bool
    are_sides: bool = False


def measured(pictures: Pictures, names: Sequence[str], cache_folder: pathlib.Path | None) -> Turn:
    """The turn in one object's pictures. With their `names`, each is checked against the rest."""

    def measure() -> Turn:
        frames = _frames(list(pictures.whole(np.arange(pictures.count), turntable.SIDE)), names)
        seen = turntable.measure(frames)
        if names and seen.second_row:  # Pictures out of order may only seem to begin one.
            neighbours.require_order(frames, names, min(360 / seen.second_row, 30), closed=False)
        elif names:
            kept = np.flatnonzero(np.array(seen.degrees) < 360).tolist()
            lap, step = [frames[each] for each in kept], 360 / len(kept)
            if seen.span and not seen.closed:
                step = min(step, seen.span / (len(kept) - 1))
            neighbours.require_order(lap, [names[each] for each in kept], step, seen.closed)
        return seen

    return Turn(*cache.measured(cache_folder, ("turn", pictures.inputs, bool(names)), measure))


def require_fit(
    pictures: Iterable[Image.Image], names: Sequence[str], steps: Degrees, what: str
) -> None:
    """Refuses pictures that do not fit the stated degrees from each to the next, if it has one."""
    frames, closed = _frames(list(pictures), names), len(steps) == len(names)
    neighbours.require_order(frames, names, float(np.median(steps)), closed)
    if steps.max() <= 360 / turntable.FEWEST:
        require_span(turntable.measure(frames), steps[: len(names) - 1].sum(), what, closed)


def settled_degrees(
    seen: Turn, sweep: float, check: bool, what: object, names: Sequence[str], named: Named | None
) -> Degrees:
    """How far each picture has come, or a refusal. `sweep` is as stated, or 0."""
    degrees = np.array(seen.degrees)
    even = np.linspace(0, sweep, len(degrees), endpoint=sweep != 360)
    if sweep > 360 or (sweep and not check):
        return even
    if seen.second_row is not None:
        raise UserError(
            f"the pictures of {what} go round again from about {names[seen.second_row]}, in "
            "another row; give each row a folder, or list the poses in a views.csv"
        )
    if sweep == 360 and seen.closed:
        return degrees
    if sweep:
        require_span(seen, even[-1], what, sweep == 360)
        return even if seen.error is None else degrees * even[-1] / degrees[-1]
    if named and _confirms(seen, named):
        return named.degrees
    # Unmeasured pictures may come round and still be a part of a turn, if their names say so.
    if not seen.closed or (named and seen.error is None):
        raise unknown_sweep(seen, what, named)
    if seen.gap is not None:
        raise Doubt(
            f"a picture of {what} may be missing after {names[seen.gap]}, or a new row may begin "
            "there; give each row a folder, or list the angles in a views.csv",
            {"if they make one turn in even steps": {"turntable.sweep": 360}},
        )
    return degrees


def require_span(seen: Turn, stated: float, what: object, closed: bool = False) -> None:
    """Refuses the stated degrees from the first picture to the last, if they are far off."""
    most = _MOST_OF_A_ROUGH if seen.error is None else _MOST_SHARE
    if seen.span and (closed > seen.closed or not _LEAST_SHARE < stated / seen.span < most):
        raise doubts.about_poses(
            f"the pictures of {what} cover about {seen.span:.0f}°, and not the stated "
            f"{stated:.0f}°; correct the sweep or the angles"
        )


def unknown_sweep(seen: Turn, what: object, named: Named | None = None) -> Doubt:
    """Only coming round fixes the scale, and a partial sweep is measured some 5% off."""
    remedies: dict[str, Mapping[str, object]] = {}
    if seen.span and seen.error and not seen.closed:
        remedies[f"if the measured {seen.span:.0f}° is right"] = {
            "turntable.sweep": round(seen.span)
        }
    elif named:
        remedies["if the names are degrees"] = {"turntable.sweep": float(np.ptp(named.degrees))}
    else:
        remedies["for the degrees from the first to the last"] = {"turntable.sweep": "DEGREES"}
    if seen.closed or not seen.span:
        remedies["if they make exactly one turn"] = {"turntable.sweep": 360}
    return Doubt(f"the pictures of {what} do not show a whole turn", remedies)


def directions(
    seen: Mapping[str, Turn], stated: Turntable, others: Callable[[], Iterable[Turn]]
) -> dict[str, int]:
    """1 or -1 for each object. One that does not show its own follows the setting, or the rest.

    `others` gives further objects of the same dataset, and is called only if they are needed.
    """
    given = 0 if stated.clockwise is None else -1 if stated.clockwise else 1
    if not stated.find_direction:
        return dict.fromkeys(seen, given or 1)
    # Two pictures are half a turn apart either way.
    unclear = [name for name, each in seen.items() if not each.direction and len(each.degrees) > 2]
    shown = {each.direction for each in seen.values()} - {0}
    if shown == {-given}:
        raise Doubt(
            f"the camera plainly goes {'counter-' * (given < 0)}clockwise round "
            f"{next(name for name, each in seen.items() if each.direction)}, against the setting",
            {
                "to follow the pictures": {"turntable.clockwise": given > 0},
                "if it looks from below, or the setting is right": {
                    "turntable.clockwise": given < 0,
                    "turntable.find_direction": False,
                },
            },
        )
    if unclear and not (given or shown):
        shown = {each.direction for each in others()} - {0}
    usual = given or sum(shown)
    if unclear and not usual:
        raise Doubt(
            f"the pictures of {unclear[0]} do not show which way it turns",
            {
                "if they are in order and the near side moves left": {"turntable.clockwise": False},
                "if it moves right": {"turntable.clockwise": True},
            },
        )
    return {name: each.direction or usual or 1 for name, each in seen.items()}


def _frames(pictures: Sequence[Image.Image], names: Sequence[str]) -> list[Picture]:
    """Opaque, and padded to the commonest shape. With their `names`, strays are refused."""
    sizes = [picture.size for picture in pictures]
    size = statistics.mode(sizes)
    if sideways := [n for n, own in zip(names, sizes, strict=False) if size != own == size[::-1]]:
        raise neighbours.stray(sideways, "on its side")
    opaque = [images.flattened(picture, 0.5) for picture in pictures]
    frames = [np.asarray(ImageOps.pad(p, size, color=p.getpixel((0, 0)))) for p in opaque]  # type: ignore[arg-type]
    if names:
        neighbours.require_no_strays(frames, names)
    return frames


def _confirms(seen: Turn, named: Named) -> bool:
    """Where the steps are in doubt, names count that state their unit or that fit the ends."""
    offsets = named.degrees - named.degrees[0]
    if seen.error is None or seen.gap is not None:
        is_whole = offsets[-1] + np.diff(offsets).max() >= 360
        fits = not seen.span or offsets[-1] > _LEAST_SHARE * seen.span
        return fits and (named.is_stated or is_whole or not seen.closed)
    return bool(np.abs(offsets - seen.degrees).max() < max(3 * seen.error, 0.03 * offsets[-1]))
