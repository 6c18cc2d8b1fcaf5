"""How well a turntable's direction, angles and elevation are measured from its pictures.

python -m benchmarks.spin_geometry COIL SPINS [--objects 1 3 5] [--renders 20]

The thresholds were chosen on COIL-20's even objects, the spins, and renders of other seeds. The odd
objects then showed the faults of wide steps, so they are held out only for the angles.
"""

import argparse
import collections
import pathlib
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from benchmarks import spins
from rlf_jax.data import poses
from rlf_jax.data.capture import turn_estimate, turntable
from rlf_jax.data.capture.turntable import motion
from rlf_jax.render import varied, varied_cameras

# Model-labelled from the frames, as no spin records its direction; then the frames to take.
_SPINS = {"shoe": (1, 3), "boots": (1, 2), "car": (-1, 4), "drone": (1, 3), "fish": (-1, 1)}
Orbits = dict[str, list[np.ndarray]]  # Counter-clockwise, in even steps.


def _report(title: str, verdicts: Iterable[tuple[str, str]]) -> None:
    names = collections.defaultdict(list)
    for name, verdict in verdicts:
        names[verdict].append(name)
    right = len(names.pop("right", []))
    others = (f"{len(each)} {verdict} ({', '.join(each)})" for verdict, each in names.items())
    print(f"{title}: {right} right", *others, sep="; ", flush=True)


def _both_ways(orbits: Orbits, every: int, side: int) -> Iterator[tuple[str, str]]:
    for name, pictures in orbits.items():
        for way in (1, -1):
            seen = turn_estimate.estimate(
                [motion.resized(p, side) for p in pictures[:: way * every]]
            )
            if not seen.closed or (seen.is_telling and not seen.direction):
                yield name, "refused"
            elif (seen.direction or 1) != way:
                yield name, "reversed"
            else:
                yield name, "right" if np.ptp(np.diff(seen.degrees)) < 1e-6 else "uneven"


def _at(orbits: Orbits, degrees: Sequence[np.ndarray]) -> Iterator[tuple[str, str]]:
    for (name, pictures), taken in zip(orbits.items(), degrees, strict=True):
        seen = turn_estimate.estimate([pictures[each // 5] for each in taken])
        is_right = np.abs(seen.degrees - taken).max() < 2
        yield name, "refused" if not seen.closed else "right" if is_right else "wrong"


def _irregular(rng: np.random.Generator) -> np.ndarray:
    """Multiples of 5°: steps of 15° that are off by up to 10°, with two frames dropped."""
    degrees = np.arange(0, 360, 15) + 5 * np.r_[0, rng.integers(-1, 2, 23)]
    return np.delete(degrees, [rng.integers(2, 11), rng.integers(13, 22)])


def _summarise(name: str, errors: list[float], count: int) -> None:
    print(
        f"{name}: median {np.median(errors):.2f}°, worst {max(errors):.2f}°, "
        f"on the {len(errors)} of {count} that were measured",
        flush=True,
    )


def _by_hand(coil: Orbits, renders: int, rng: np.random.Generator) -> None:
    errors = []
    for pictures in 2 * list(coil.values()):
        degrees = _irregular(rng)
        if turn := turntable.measure([pictures[d // 5] for d in degrees]):
            errors.append(np.median(np.abs(turn.degrees - degrees)))
    _summarise("COIL-20's angles", errors, 2 * len(coil))

    errors, elevations = [], []
    for _ in range(renders):
        degrees, elevation = _irregular(rng), rng.uniform(0, 40)
        route = varied_cameras.Route(poses.from_camera_degrees(degrees, elevation), True)
        if turn := turntable.measure(list(varied.scene(rng, route, 128))):
            errors.append(np.median(np.abs(turn.degrees - degrees)))
            elevations.append(abs(turn.camera.elevation - elevation))
    _summarise("Renders' angles", errors, renders)
    _summarise("Renders' elevations", elevations, renders)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coil", type=pathlib.Path)
    parser.add_argument("spins", type=pathlib.Path)
    parser.add_argument("--objects", type=int, nargs="+", default=range(1, 21, 2))
    parser.add_argument("--renders", type=int, default=20)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    coil = {f"obj{n}": spins.read(options.coil, 128, f"obj{n}__*") for n in options.objects}
    _by_hand(coil, options.renders, rng)
    for every, side in ((2, 128), (4, 128), (6, 128), (12, 128), (18, 128), (6, 32)):
        _report(f"{5 * every}° apart, {side} pixels", _both_ways(coil, every, side))
    real = {
        name: spins.read(options.spins / name, turntable.SIDE)[::every][::direction]
        for name, (direction, every) in _SPINS.items()
    }
    _report("The spins", _both_ways(real, 1, turntable.SIDE))
    for step in (10, 15):
        whole = np.arange(0, 360, step)
        degrees = [np.delete(whole, rng.integers(1, len(whole))) for _ in coil]
        _report(f"{step}° apart, with a shot deleted", _at(coil, degrees))
    _report("Parts of a turn", _at(coil, [np.arange(0, rng.integers(180, 300), 15) for _ in coil]))


if __name__ == "__main__":
    main()
