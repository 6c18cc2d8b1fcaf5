"""A turntable's angles: what its pictures show, held against what its user states."""

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from rlf_jax.data import doubts
from rlf_jax.data.capture.turn_estimate import TurnEstimate
from rlf_jax.data.listing import Listing
from rlf_jax.data.settings import Turntable

Degrees = Float[np.ndarray, " frames"]


class MeasuredListing(Listing):
    """Its poses come from its pictures, so there is nothing to check them against."""


class Named(NamedTuple):
    """Numbers in the files' names that may be degrees. `is_stated` if the names say that.

    Names such as `front` and `left` are sides, and so give the direction too.
    """

    degrees: Degrees
    is_stated: bool
    are_sides: bool = False


def settled_degrees(
    seen: TurnEstimate, sweep: float, check: bool, what: object, named: Named | None = None
) -> Degrees:
    """How far each picture has come, or a refusal. `sweep` is as stated, or 0."""
    if sweep:
        return _stated(seen, sweep, check, what)
    if seen.degrees[-1] > 400 and seen.error is None and len(seen.rows) == 1:
        raise doubts.Doubt(
            f"the pictures of {what} seem to go round more than once, or in several rows; keep "
            "one turn in a folder, or give their angles in a views.csv",
            {"if they make exactly one turn": {"turntable.sweep": 360, "check_poses": False}},
        )
    if named and _confirms(seen, named):
        return named.degrees
    # Unmeasured pictures may come round and still be a part of a turn, if their names say so.
    if seen.closed and (seen.error is not None or not named):
        return np.array(seen.degrees)
    # Only coming round fixes the scale; a partial sweep is measured some 5% off.
    raise unknown_sweep(seen, what, np.ptp(named.degrees) if named else None)


def unknown_sweep(seen: TurnEstimate, what: object, guess: float | None = None) -> doubts.Doubt:
    guess = guess or (180 if seen.error is None else min(seen.degrees[-1], 355))
    return doubts.Doubt(
        f"the pictures of {what} do not show a whole turn, or how much of one they cover",
        {
            f"if they span, say, {guess:.0f}°": {"turntable.sweep": round(guess)},
            "if they make exactly one turn": {"turntable.sweep": 360},
        },
    )


def directions(
    seen: Mapping[str, TurnEstimate],
    stated: Turntable,
    others: Callable[[], Iterable[TurnEstimate]],
) -> dict[str, int]:
    """1 or -1 for each object. One that does not show its own follows the setting, or the rest.

    `others` gives further objects of the same dataset, and is called only if they are needed.
    """
    given = 0 if stated.clockwise is None else -1 if stated.clockwise else 1
    if not stated.find_direction:
        return dict.fromkeys(seen, given or 1)
    shown = {each.direction for each in seen.values()} - {0}
    if shown == {-given}:
        raise doubts.Doubt(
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
    if not (given or shown):
        shown = {each.direction for each in others()} - {0}
    usual = given or sum(shown)
    for name, each in seen.items():
        if each.is_telling and not (each.direction or usual):
            raise doubts.Doubt(
                f"the pictures of {name} do not show which way it turns",
                {
                    "if the side that faces the camera moves left": {"turntable.clockwise": False},
                    "if it moves right": {"turntable.clockwise": True},
                },
            )
    return {name: each.direction or usual or 1 for name, each in seen.items()}


def _stated(seen: TurnEstimate, sweep: float, check: bool, what: object) -> Degrees:
    measured = np.array(seen.degrees)
    even = np.linspace(0, sweep, len(measured), endpoint=sweep != 360)
    if sweep == 360 and seen.closed and check:
        return measured
    if seen.error is None or not check:
        return even
    if abs(measured[-1] - even[-1]) > max(4 * seen.error, 0.25 * sweep):
        raise doubts.Doubt(
            f"the pictures of {what} cover about {measured[-1]:.0f}°, and not {sweep:g}°",
            {
                "to measure them": {"turntable.sweep": 0},
                "if the sweep is right": {"check_poses": False},
            },
        )
    return measured * even[-1] / measured[-1]


def _confirms(seen: TurnEstimate, named: Named) -> bool:
    """Where no steps were measured, names count that state their unit or that fit the ends."""
    offsets = named.degrees - named.degrees[0]
    if seen.error is None:
        is_whole = offsets[-1] + np.diff(offsets).max() >= 360
        return named.is_stated or is_whole or not seen.closed
    return bool(np.abs(offsets - seen.degrees).max() < max(3 * seen.error, 0.03 * offsets[-1]))
