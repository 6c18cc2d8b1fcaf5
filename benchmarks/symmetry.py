"""How often `detect_axes` and its peers find a labelled mirror axis, or one that is not there.

    python -m benchmarks.symmetry --data DIR          # DIR holds symmetry-iccv17 and eth-80
    python -m benchmarks.symmetry --data DIR --set dev --pictures turned --methods resnet filters

The peers need `pip install "imgsym[wavelets]"`. Tune on `dev` alone.
"""

import argparse
import functools
import pathlib
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks import photographs
from benchmarks.photographs import Case
from rlf_jax.symmetry import detect_axes, pretrained

_THRESHOLD, _MOST_AXES = 0.5, 5


class Found(NamedTuple):
    ends: np.ndarray
    score: float


def ours(features: object, picture: Image.Image) -> list[Found]:
    axes = detect_axes(np.asarray(picture), features=features, threshold=0, max_axes=_MOST_AXES)
    return [Found(np.array(axis[:4]).view(complex), axis.score) for axis in axes]


def centre_line(picture: Image.Image) -> list[Found]:
    return [Found((picture.width - 1) / 2 + np.array([0, 1j * (picture.height - 1)]), 1.0)]


def peer(detector: str, picture: Image.Image) -> list[Found]:
    """One of imgsym's detectors, with its defaults. Its best axis always scores 1."""
    import imgsym  # noqa: PLC0415 (only the peers need it)

    np.random.seed(0)  # noqa: NPY002 (it draws from the global generator)
    axes = imgsym.detect_axes(np.asarray(picture)[..., ::-1].copy(), detector, _MOST_AXES)
    # Its angles have y up, as its drawings do; its `get_axis` would mirror each tilted axis.
    return [
        Found(complex(*middle) + np.array([-0.5, 0.5]) * length * np.exp(-1j * angle), score)
        for angle, middle, length, score in zip(*axes, strict=True)
    ]


METHODS: dict[str, Callable[[Image.Image], list[Found]]] = {
    "resnet": functools.partial(ours, pretrained.DEFAULT),
    "filters": functools.partial(ours, "filters"),
    "centre": centre_line,
    "loy": functools.partial(peer, "xfeatures"),
    "elawady": functools.partial(peer, "wavelets"),
    "cicconet": functools.partial(peer, "nxc"),
}


def by_competition(ends: np.ndarray, case: Case) -> bool:
    """Within 10°, with the centres within a fifth of the shorter length."""
    shorter = min(_length(ends), _length(case.ends))
    return _parallel(ends, case.ends, 10) and abs(ends.mean() - case.ends.mean()) < shorter / 5


def by_line(ends: np.ndarray, case: Case) -> bool:
    """Within 10°, with the label's centre within 3% of the diagonal from the line."""
    distance = ((case.ends.mean() - ends[0]) * np.exp(-1j * np.angle(ends[1] - ends[0]))).imag
    near = abs(distance) < 0.03 * np.hypot(*case.picture.size)
    return _parallel(ends, case.ends, 10) and near


def precision_and_recall(
    found: list[list[Found]], cases: list[Case], threshold: float
) -> tuple[float, float]:
    """By the competition's rule, where further axes on a label count neither way."""
    right = wrong = 0
    for axes, case in zip(found, cases, strict=True):
        matches = [by_competition(ends, case) for ends, score in axes if score >= threshold]
        right, wrong = right + any(matches), wrong + matches.count(False)
    return right / max(right + wrong, 1), right / len(cases)


def _length(ends: np.ndarray) -> float:
    return abs(ends[1] - ends[0])


def _parallel(a: np.ndarray, b: np.ndarray, degrees: float) -> bool:
    between = np.angle(a[1] - a[0]) - np.angle(b[1] - b[0])
    return _length(a) > 0 and abs(np.sin(between)) < np.sin(np.radians(degrees))


def _f_score(pair: tuple[float, float]) -> float:
    return 2 * pair[0] * pair[1] / max(sum(pair), 1e-9)


def _hits(found: list[list[Found]], cases: list[Case], rule: Callable[..., bool]) -> str:
    pairs = zip(found, cases, strict=True)
    scores = [axes[0].score for axes, case in pairs if axes and rule(axes[0].ends, case)]
    return f"{len(scores)} ({sum(score >= _THRESHOLD for score in scores)})"


def on_photographs(found: list[list[Found]], cases: list[Case]) -> dict[str, str]:
    thresholds = {score for axes in found for _, score in axes} | {_THRESHOLD}
    curve = {x: precision_and_recall(found, cases, x) for x in thresholds}
    lengths = [
        _length(axes[0].ends) / _length(case.ends)
        for axes, case in zip(found, cases, strict=True)
        if axes and by_line(axes[0].ends, case)
    ]
    return {
        "competition's rule": _hits(found, cases, by_competition),
        "line rule": _hits(found, cases, by_line),
        "precision": f"{curve[_THRESHOLD][0]:.2f}",
        "recall": f"{curve[_THRESHOLD][1]:.2f}",
        "best F": f"{max(map(_f_score, curve.values())):.2f}",
        "length / label's": f"{np.median(lengths):.2f}" if lengths else "",
    }


def on_asymmetric(found: list[list[Found]], _: list[Case]) -> dict[str, str]:
    scores = np.array([axes[0].score if axes else 0 for axes in found])
    return {"with an axis": f"{np.sum(scores >= _THRESHOLD)}", "top score": f"{scores.max():.2f}"}


PICTURES = {
    "labelled": (photographs.labelled, on_photographs),
    "turned": (functools.partial(photographs.all_turned, filled=False), on_photographs),
    "turned_filled": (functools.partial(photographs.all_turned, filled=True), on_photographs),
    "halves": (photographs.halves, on_asymmetric),
    "animals": (photographs.animals, on_asymmetric),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=pathlib.Path, required=True)
    parser.add_argument("--set", choices=photographs.SETS, default="held_out")
    parser.add_argument("--pictures", nargs="+", choices=PICTURES, default=list(PICTURES))
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=["resnet", "centre"])
    options = parser.parse_args()
    print(f"Hits are the top axis's: at any score, and in brackets at {_THRESHOLD} or more.")
    for kind in options.pictures:
        read, summary = PICTURES[kind]
        cases = read(options.data, options.set)
        print(f"\n{kind}: {len(cases)} pictures of {options.set}\n")
        for method in options.methods:
            start = time.process_time()
            found = [METHODS[method](case.picture) for case in cases]
            seconds = (time.process_time() - start) / len(cases)
            row = {"method": method, **summary(found, cases), "CPU seconds": f"{seconds:.2f}"}
            if method == options.methods[0]:
                print(f"| {' | '.join(row)} |\n{'|---' * len(row)}|")
            print(f"| {' | '.join(row.values())} |", flush=True)


if __name__ == "__main__":
    main()
