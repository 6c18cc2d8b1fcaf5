"""How well a turntable's direction, angles and elevation are measured from its pictures.

python -m benchmarks.spin_geometry COIL SPINS [--objects 2 4 6] [--renders 10]
"""

import argparse
import collections
import pathlib

import numpy as np

from benchmarks import spins
from rlf_jax.data import poses
from rlf_jax.data.capture import turntable
from rlf_jax.render import varied, varied_cameras

# Model-labelled from the frames, as no spin records its direction; then the frames to take.
_SPINS = {"shoe": (1, 3), "boots": (1, 2), "car": (-1, 4), "drone": (1, 3), "fish": (-1, 1)}


def _verdict(pictures: list[np.ndarray], direction: int) -> str:
    turn = turntable.measure(pictures)
    return ("unsure", "right", "wrong")[turn.direction * direction if turn else 0]


def _irregular(rng: np.random.Generator) -> np.ndarray:
    """Multiples of 5°: steps of 15° that are off by up to 10°, with two frames dropped."""
    degrees = np.arange(0, 360, 15) + 5 * np.r_[0, rng.integers(-1, 2, 23)]
    return np.delete(degrees, [rng.integers(2, 11), rng.integers(13, 22)])


def _report(name: str, errors: list[float], count: int) -> None:
    print(
        f"{name}: median {np.median(errors):.2f}°, worst {max(errors):.2f}°, "
        f"on the {len(errors)} of {count} that were measured",
        flush=True,
    )


def _angle_error(turn: turntable.Turn, degrees: np.ndarray) -> float:
    return float(np.median(np.abs(turn.degrees - degrees)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("coil", type=pathlib.Path)
    parser.add_argument("spins", type=pathlib.Path)
    parser.add_argument("--objects", type=int, nargs="+", default=range(1, 21))
    parser.add_argument("--every", type=int, nargs="+", default=[2, 4, 6], help="COIL's 5° steps.")
    parser.add_argument("--renders", type=int, default=10)
    options = parser.parse_args()
    rng = np.random.default_rng(0)
    coil = {n: spins.read(options.coil, 128, f"obj{n}__*") for n in options.objects}

    cases = {f"obj{n} at {5 * k}°": (p[::k], 1) for n, p in coil.items() for k in options.every}
    for name, (direction, every) in _SPINS.items():
        cases[name] = spins.read(options.spins / name, turntable.SIDE)[::every], direction
    verdicts = collections.defaultdict(list)
    for name, (pictures, direction) in cases.items():
        for way in (1, -1):
            verdicts[_verdict(pictures[::way], way * direction)].append(name)
    print(f"Direction: {len(verdicts['right'])} of {2 * len(cases)} right")
    print(f"  wrong: {verdicts['wrong']}\n  unsure: {verdicts['unsure']}", flush=True)

    errors = []
    for pictures in coil.values():
        degrees = _irregular(rng)
        if turn := turntable.measure([pictures[d // 5] for d in degrees]):
            errors.append(_angle_error(turn, degrees))
    _report("COIL-20's angles", errors, len(coil))

    errors, elevations = [], []
    for _ in range(options.renders):
        degrees, elevation = _irregular(rng), rng.uniform(0, 40)
        route = varied_cameras.Route(poses.from_camera_degrees(degrees, elevation), True)
        if turn := turntable.measure(list(varied.scene(rng, route, 128))):
            errors.append(_angle_error(turn, degrees))
            elevations.append(abs(turn.camera.elevation - elevation))
    _report("Renders' angles", errors, options.renders)
    _report("Renders' elevations", elevations, options.renders)


if __name__ == "__main__":
    main()
