"""Whether each photograph of a turn belongs where it stands, judged against its neighbours.

`python -m benchmarks.capture.turns` counts the faults that are found, and the false alarms.
"""

from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int

from rlf_jax.data.capture.turntable import likeness, measuring, unrolling
from rlf_jax.data.capture.turntable.likeness import Differences, between
from rlf_jax.data.capture.turntable.motion import Picture
from rlf_jax.errors import UserError

Orders = Int[np.ndarray, "... pictures"]

_DARK, _BLANK = 0.5, 0.15  # Of the usual picture's brightest level, and of its range of levels.
# How many times more a picture must differ from both neighbours than it would if it belonged.
_FOREIGN, _TURNED = 1.45, np.array([[1.2], [1.45], [1.2]])  # By one, two and three quarters.
# What another order must gain in smoothness and in the surface's drift, by the widest step.
_BETTER_ORDER = {32: (0.45, 0.02), 46: (0.6, 0.5)}
_SUSPECTS, _LOOK_ALIKES = 6, 4
_ALIKE = 0.85  # Of the difference between any two pictures.
_UNLIKE = 0.5  # From 0 for the likest pictures to 1 for any two.


def require_no_strays(pictures: Sequence[Picture], names: Sequence[str]) -> None:
    """Refuses a picture that is dark, blank, on its side, or of something else."""
    small = likeness.thumbnails(pictures)
    brightest, ranges = small.max(axis=(1, 2, 3)), np.ptp(small.mean(axis=-1), axis=(1, 2))
    is_dark = brightest < _DARK * np.median(brightest)
    faults = {"dark or blank": is_dark | (ranges < _BLANK * np.median(ranges))}
    edges = likeness.of_edges(small)
    if len(pictures) >= measuring.FEWEST and not _are_shuffled(edges):
        faults["on its side, upside down or out of place"] = _are_turned(pictures)
        strangeness = map(_strangeness, (edges, likeness.of_pixels(list(small))))
        faults["unlike the pictures before and after it"] = np.maximum(*strangeness) > _FOREIGN
    for fault, is_faulty in faults.items():
        if is_faulty.any():
            raise stray(np.array(names)[is_faulty].tolist(), fault)


def stray(names: Sequence[str], fault: str) -> UserError:
    also = f" (as is {', '.join(names[1:])})" if names[1:] else ""
    return UserError(f"{names[0]} is {fault}{also}; replace or remove it, or correct its place")


def require_order(
    pictures: Sequence[Picture], names: Sequence[str], step: float, closed: bool
) -> None:
    """Refuses pictures, about `step` degrees apart, that another order explains much better.

    An object may look alike from two sides, so a smoother order is not enough: its surface must
    also drift more steadily one way.
    """
    needed = next((gains for widest, gains in _BETTER_ORDER.items() if step < widest), None)
    if not needed or len(pictures) < measuring.FEWEST - 2 or max(pictures[0].shape[:2]) < 8:
        return
    differences = likeness.of_edges(likeness.thumbnails(pictures))
    if np.sort(differences)[:, 1].mean() >= _ALIKE * np.median(differences):
        return  # No two are alike, so no order would make a turn of them.
    orders = _smoother_orders(differences, closed, needed[0])
    surfaces = unrolling.unrolled(pictures)
    given, best = (abs(unrolling.leftward(surfaces[orders[n]], step)) for n in (0, -1))
    drift = len(pictures) * (best - given)
    if len(orders) > 1 and step < min(_BETTER_ORDER) and _are_shuffled(differences):
        problem = f"the pictures from {names[0]} to {names[-1]} are not in the order of a turn"
    elif drift > needed[1]:
        misplaced = ", ".join(names[each] for each in _misplaced(orders[-1]))
        problem = f"the pictures are out of order at {misplaced}"
    else:
        return
    raise UserError(
        f"{problem}; number them in the order of the turn, with a folder for each row, or give "
        "their right angles in a views.csv"
    )


def _are_turned(pictures: Sequence[Picture]) -> Bool[np.ndarray, " pictures"]:
    """Whether quarter turns make each much more like both of its neighbours."""
    small = np.array([cv2.resize(p, (32, 32), interpolation=cv2.INTER_AREA) for p in pictures], "f")
    small /= small.mean(axis=(1, 2, 3), keepdims=True) + 16
    turned = np.stack([np.rot90(small, quarters, axes=(1, 2)) for quarters in range(4)])
    # A turntable moves things along the rows, so sorted rows change little even in a wide step.
    by_rows = _gains(np.sort(turned, axis=3)) > _FOREIGN
    return (by_rows | (_gains(turned) > _TURNED)).max(axis=0)


def _gains(turned: Float[np.ndarray, "4 pictures side side 3"]) -> Float[np.ndarray, "3 pictures"]:
    beside = np.stack([np.roll(turned[0], 1, axis=0), np.roll(turned[0], -1, axis=0)])
    errors = np.sqrt(np.square(turned[:, None] - beside).mean(axis=(3, 4, 5)))
    # Among fewer than a dozen, the end of a box is as like its neighbours either way up.
    errors += (0.3 if turned.shape[1] >= 12 else 1.5) * np.median(errors[0]) + 1e-9
    return (errors[0] / errors[1:]).min(axis=1)


def _strangeness(differences: Differences) -> Float[np.ndarray, " pictures"]:
    """How far each is from its nearer neighbour, against how far apart the others there are."""
    steps = between(differences, 0, 1)
    others = np.max([between(differences, *pair) for pair in ((-2, -1), (-1, 1), (1, 2))], axis=0)
    # Between very small steps, a slight shake would count otherwise.
    least = max(np.quantile(steps, 0.7), 0.55 * np.median(differences)) + 1e-6
    return np.minimum(steps, np.roll(steps, 1)) / np.maximum(others, least)


def _are_shuffled(differences: Differences) -> bool:
    """Neighbours look no more alike than others, and nor do those a symmetry's period apart."""
    by_lag = np.array([between(differences, 0, n).mean() for n in range(1, len(differences))])
    likest = np.sort(differences)[:, 1:3].mean()
    return by_lag.min() - likest > _UNLIKE * (by_lag.mean() - likest)


def _smoother_orders(differences: Differences, closed: bool, least: float) -> list[Orders]:
    """The given order, and then each that one change makes smoother by at least `least`."""
    count = len(differences)
    logs = np.log(differences + np.median(between(differences, 0, 1)) / 2 + 1e-9)

    def roughness(order: Orders) -> np.ndarray:
        """A picture in its place is nearer to each neighbour than they are to each other."""
        before, after = np.roll(order, 1, axis=-1), np.roll(order, -1, axis=-1)
        rough = np.maximum(logs[before, order], logs[order, after]) - 0.75 * logs[before, after]
        if not closed:
            rough[..., 0], rough[..., -1] = rough[..., 1], rough[..., -2]
        return rough

    orders = [np.arange(count)]
    while len(orders) <= count:
        order, changed = orders[-1], []
        for place in np.argsort(-roughness(order))[:_SUSPECTS].tolist():
            alike = np.argsort(logs[order[place], order])[1 : _LOOK_ALIKES + 1]
            for other in np.unique((alike[:, None] + [-1, 0, 1]) % count).tolist():
                changed += _changes(order, place, other, closed)
        gains = roughness(order).sum() - roughness(np.array(changed)).sum(axis=1)
        if gains.max() < least:
            break
        orders.append(changed[gains.argmax()])
    return orders


def _changes(order: Orders, place: int, other: int, closed: bool) -> list[Orders]:
    """The stretch between two places reversed, or rolled by one, or with its ends exchanged."""
    first, last = sorted((place, other))
    stretches = [np.arange(first, last + 1), np.arange(last - len(order), first + 1)]
    changed = []
    for places in stretches[: 1 + closed]:
        exchanged = np.r_[places[-1], places[1:-1], places[0]][: len(places)]
        for source in (places[::-1], np.roll(places, 1), np.roll(places, -1), exchanged):
            changed.append(order.copy())
            changed[-1][places] = order[source]
    return changed


def _misplaced(order: Orders) -> list[int]:
    """The pictures that have another neighbour in this order."""
    steps = np.diff(order, append=order[0]) % len(order)
    is_new = (steps != 1) & (steps != len(order) - 1)
    return sorted(order[is_new | np.roll(is_new, 1)].tolist())
