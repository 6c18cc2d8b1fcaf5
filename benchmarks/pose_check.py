"""What the pose check says of right and of spoilt poses. docs/how-to/photographs.md sums it up.

python -m benchmarks.pose_check [DATASET ...]
"""

import dataclasses
import pathlib
import sys
import time
from collections.abc import Iterator

import numpy as np

from rlf_jax import data
from rlf_jax.data.capture.pose_check import check_poses

FAULTS = ("right", "inverted", "reversed", "half reversed", "shuffled", "constant")
_LAYOUTS = (("orbit", 24), ("hemisphere", 40), ("uniform", 20))


def spoilt(views: data.Views, fault: str) -> data.Views:
    """The views with their poses as a mistake leaves them. An angle's inverse is its negative."""
    given = views.poses
    mirror = np.diag(np.float32([-1, 1, 1]))
    backwards = -given if given.ndim == 1 else mirror @ given @ mirror
    odd = (views.objects % 2 == 1).reshape(-1, *[1] * (given.ndim - 1))
    mixed = np.lexsort((np.random.default_rng(0).random(len(views)), views.orbits))
    shuffled = np.empty_like(given)
    shuffled[np.argsort(views.orbits, kind="stable")] = given[mixed]
    poses = {
        "right": given,
        "inverted": backwards if given.ndim == 1 else given.swapaxes(1, 2),
        "reversed": backwards,
        "half reversed": np.where(odd, backwards, given),
        "shuffled": shuffled,
        "constant": np.broadcast_to(given[0], given.shape),
    }
    return dataclasses.replace(views, poses=poses[fault])


def cause(views: data.Views) -> str:
    finding = check_poses(views)
    return finding.fault.name.lower() if finding else "none"


def one_by_one(views: data.Views) -> Iterator[data.Views]:
    for label in np.unique(views.objects):
        rows = np.flatnonzero(views.objects == label)
        columns = ("images", "poses", "objects", "conditions", "declared_splits")
        yield dataclasses.replace(views, **{name: getattr(views, name)[rows] for name in columns})


def _datasets(paths: list[str]) -> Iterator[tuple[str, data.Views]]:
    for path in paths:
        yield pathlib.Path(path).name, data.read_views(path)
    for layout, count in _LAYOUTS:
        yield f"`{layout}`, {count} views", data.render_views(data.Rendering(layout, count, 40, 2))


def main() -> None:
    header = ("Data", *FAULTS, "Objects alone: false alarms", "reversals found", "CPU seconds")
    print("|", " | ".join(header), "|\n" + "|---" * len(header) + "|")
    for name, views in _datasets(sys.argv[1:]):
        start = time.process_time()
        causes = [cause(views)]
        seconds = time.process_time() - start
        causes += [cause(spoilt(views, fault)) for fault in FAULTS[1:]]
        alone = [
            sum(bool(check_poses(one)) for one in one_by_one(spoilt(views, fault)))
            for fault in ("right", "reversed")
        ]
        counts = (f"{count} of {len(views.object_names)}" for count in alone)
        print("|", " | ".join((name, *causes, *counts, f"{seconds:.1f}")), "|")


if __name__ == "__main__":
    main()
