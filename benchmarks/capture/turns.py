"""How often a folder of photographs is read right, refused or misread, with and without faults.

    python -m benchmarks.capture.turns COIL SPINS [--objects 1 3 5] [--trials clean swapped]

The thresholds were chosen on COIL-20's even objects, ETH-80, renders and `shoe`, and then loosened
until no clean spin here was refused. Every spin is taken to have even steps, though `boots` is
measured to lack a frame and `car` to repeat one.
"""

import argparse
import collections
import pathlib
from collections.abc import Iterator, Mapping, Sequence

import cv2
import numpy as np

from benchmarks.capture import spins
from rlf_jax.data import Turntable
from rlf_jax.data.capture import angles, turntable
from rlf_jax.data.doubts import Doubt
from rlf_jax.data.pictures import ArrayPictures
from rlf_jax.errors import UserError

# No spin records its direction, so these were read off the frames.
_DIRECTIONS = {"boots": 1, "car": -1, "drone": 1, "fish": -1}
TRIALS = ("clean", "wide", "tiny", "deleted", "partial", "swapped", "moved", "shuffled", "sideways")
Orbit = Sequence[np.ndarray]  # Counter-clockwise, in even steps.


def verdict(pictures: Sequence[np.ndarray], truth: np.ndarray) -> str:
    """A reading is right if every picture is kept, and no step is off by half of a usual one."""
    names = [str(n) for n in range(len(pictures))]
    try:
        seen = angles.measured(ArrayPictures(pictures, ""), names, None)
        degrees = angles.settled_degrees(seen, 0, True, "", names, None)
        degrees = degrees * angles.directions({"": seen}, Turntable(), list)[""]
    except Doubt:
        return "asks for a flag"
    except UserError:
        return "refused"
    errors = np.abs(np.diff(degrees) - np.diff(truth))
    return "right" if errors.max() < np.median(np.abs(np.diff(truth))) / 2 else "wrong"


def cases(orbit: Orbit, trial: str, rng: np.random.Generator) -> Iterator[tuple[list, np.ndarray]]:
    """Pictures and their true degrees, from any start and in either direction."""
    least, most = {"clean": (5, 30), "wide": (45, 90)}.get(trial, (13, 30))
    for every in range(1, len(orbit)):
        if len(orbit) % every or not least <= 360 * every / len(orbit) <= most:
            continue
        taken = rng.integers(len(orbit)) + rng.choice([-1, 1]) * np.arange(0, len(orbit), every)
        place, count = rng.integers(1, len(taken) - 2), len(taken)
        taken = {
            "deleted": np.delete(taken, place),
            "partial": taken[: count - rng.integers(2, count // 2 + 1)],
            "swapped": np.insert(np.delete(taken, place), place + 1, taken[place]),
            "moved": np.insert(taken[1:], rng.integers(2, count - 1), taken[0]),
            "shuffled": rng.permutation(taken),
        }.get(trial, taken)
        pictures = [np.asarray(orbit[each % len(orbit)]) for each in taken]
        if trial == "tiny":
            pictures = [turntable.motion.resized(each, 32) for each in pictures]
        if trial == "sideways":
            size = pictures[0].shape[1::-1]
            pictures[place], taken = cv2.resize(np.rot90(pictures[place]), size), taken * np.nan
        yield pictures, taken * 360 / len(orbit)


def report(orbits: Mapping[str, Orbit], trials: Sequence[str], seed: int = 0) -> None:
    for trial in trials:
        rng, found = np.random.default_rng(seed), collections.defaultdict(list)
        for name, orbit in orbits.items():
            for pictures, truth in cases(orbit, trial, rng):
                found[verdict(pictures, truth)].append(f"{name}:{len(pictures)}")
        for outcome, names in sorted(found.items()):
            print(
                f"{trial:9}{len(names):4} {outcome}", *names[: 30 * (len(names) < 30)], flush=True
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coil", type=pathlib.Path)
    parser.add_argument("spins", type=pathlib.Path)
    parser.add_argument("--objects", type=int, nargs="+", default=range(1, 21, 2))
    parser.add_argument("--trials", choices=TRIALS, nargs="+", default=TRIALS)
    options = parser.parse_args()
    orbits = {f"obj{n}": spins.read(options.coil, 128, f"obj{n}__*") for n in options.objects}
    for name, direction in _DIRECTIONS.items():
        orbits[name] = spins.read(options.spins / name, turntable.SIDE)[::direction]
    report(orbits, options.trials)


if __name__ == "__main__":
    main()
