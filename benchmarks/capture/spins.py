"""Spins from some photographs, scored on the others beside a cross-fade and optical flow.

python -m benchmarks.capture.spins quality SPINS [--lpips 2]     # From every second frame.
python -m benchmarks.capture.spins coil COIL [--objects 2 4 6]   # 15°, 30° and 45° apart.
python -m benchmarks.capture.spins speed SPINS/shoe [--side 480] # 72 frames from 18.
python -m benchmarks.capture.spins memory [--frames 120]         # From 12-megapixel photographs.
"""

import argparse
import os
import pathlib
import subprocess
import sys
import tempfile

import cv2
import numpy as np
from PIL import Image

from benchmarks.capture import spin_scene
from rlf_jax.data import images
from rlf_jax.data.capture.turntable import motion
from rlf_jax.data.formats import folders
from rlf_jax.spins import Spin
from rlf_jax.spins.timeline import Moment

METHODS = ("Cross-fade", "Optical flow", "Ours")
# What a user would write instead: four frames for each photograph.
_FLOW_SCRIPT = """
import pathlib, sys, cv2, numpy as np
pictures = [cv2.imread(str(file)) for file in sorted(pathlib.Path(sys.argv[1]).iterdir())]
search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
search.setFinestScale(0)
grid = np.dstack(np.indices(pictures[0].shape[:2], np.float32)[::-1])
for n, (a, b) in enumerate(zip(pictures, pictures[1:] + pictures[:1])):
    one, two = (cv2.cvtColor(each, cv2.COLOR_BGR2GRAY) for each in (a, b))
    f, r = search.calc(one, two, None), search.calc(two, one, None)
    cv2.imwrite(f"{sys.argv[2]}/{4 * n:03d}.png", a)
    for k, t in ((1, 0.25), (2, 0.5), (3, 0.75)):
        x = cv2.remap(a, grid - t * (1 - t) * f + t * t * r, None, cv2.INTER_CUBIC)
        y = cv2.remap(b, grid + (1 - t) ** 2 * f - t * (1 - t) * r, None, cv2.INTER_CUBIC)
        cv2.imwrite(f"{sys.argv[2]}/{4 * n + k:03d}.png", cv2.addWeighted(x, 1 - t, y, t, 0))
"""


def read(folder: pathlib.Path, side: int, pattern: str = "*") -> list[np.ndarray]:
    """In order, on white, and no longer than `side`."""
    pictures = []
    for file in folders.natural_order(folder.rglob(pattern)):
        picture = images.flattened(Image.open(file), 1).convert("RGB")
        picture.thumbnail((side, side), Image.Resampling.LANCZOS, None)
        pictures.append(np.asarray(picture))
    return pictures


def _saved(pictures: list[np.ndarray], folder: pathlib.Path) -> pathlib.Path:
    folder.mkdir()
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(folder / f"{number:03d}.png", compress_level=1)
    return folder


def _python(*arguments: object) -> tuple[float, float]:
    """The CPU seconds and the gigabytes of a process."""
    process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError(f"{arguments} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e6


def _synthesize(data: pathlib.Path, frames: int, out: pathlib.Path) -> tuple[float, float]:
    flags = f"--data={data}", f"--frames={frames}", f"--out={out}/"
    return _python("-m", "rlf_jax.main", "synthesize", *flags)


def _trials(pictures: list[np.ndarray], every: int, ours: list[np.ndarray]) -> list[np.ndarray]:
    """For each frame that was left out: the truth, and then each method's."""
    given, trials = pictures[::every], []
    for n, (a, b) in enumerate(zip(given, given[1:] + given[:1], strict=True)):
        forth, back = motion.flow(a, b), motion.flow(b, a)
        for k in range(1, every):
            t, index = k / every, n * every + k
            peers = cv2.addWeighted(a, 1 - t, b, t, 0), motion.interpolated(a, b, forth, back, t)
            trials.append(np.stack([pictures[index], *peers, ours[index]]))
    return trials


def _psnr(trials: list[np.ndarray]) -> np.ndarray:
    """Capped at 50 dB, since real spins hold a frame twice now and then."""
    return np.mean([[min(cv2.PSNR(true, x), 50) for x in made] for true, *made in trials], axis=0)


def _ssim(trials: list[np.ndarray]) -> np.ndarray:
    from skimage.metrics import structural_similarity  # noqa: PLC0415 - not on Python 3.15

    rows = [
        [structural_similarity(true, x, channel_axis=2) for x in made] for true, *made in trials
    ]
    return np.mean(rows, axis=0)


def _lpips(trials: list[np.ndarray], count: int) -> np.ndarray:
    from rlf_jax.evaluation import perceptual  # noqa: PLC0415

    chosen = [trials[(2 * i + 1) * len(trials) // (2 * count + 1)] for i in range(count)]
    true, *made = np.stack(chosen, axis=1) / np.float32(255)
    return np.asarray(perceptual.lpips(perceptual.weights(), np.stack(made), true)).mean(axis=1)


def _row(name: str, *columns: tuple[np.ndarray, int]) -> None:
    cells = (", ".join(f"{values[i]:.{digits}f}" for values, digits in columns) for i in range(3))
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


def quality(options: argparse.Namespace, work: pathlib.Path) -> None:
    print(f"| PSNR, SSIM{', LPIPS' * bool(options.lpips)} | {' | '.join(METHODS)} |")
    for name in options.spins:
        if name == "backdrop":
            views = (spin_scene.view(a, 15, (480, 320), 0.25) for a in range(0, 360, 10))
            pictures = [spin_scene.before(view, spin_scene.wall((480, 320))) for view in views]
        else:
            pictures = read(options.data / name, 480)
        _synthesize(_saved(pictures[::2], work / name), len(pictures), work / f"{name}_spin")
        trials = _trials(pictures, 2, read(work / f"{name}_spin", 480))
        perceived = [(_lpips(trials, options.lpips), 3)] if options.lpips else []
        _row(name, (_psnr(trials), 2), (_ssim(trials), 3), *perceived)


def coil(options: argparse.Namespace, _: pathlib.Path) -> None:
    print(f"| PSNR | {' | '.join(METHODS)} |")
    for every in options.every:
        scores = []
        for number in options.objects:
            pictures = read(options.data, 128, f"obj{number}__*")
            given = pictures[::every]
            spin = Spin(given, np.full(len(given), 5.0 * every))
            spin.checked()
            moments = [Moment(i // every, i % every / every) for i in range(len(pictures))]
            scores.append(_psnr(_trials(pictures, every, list(spin.frames(given, moments)))))
        _row(f"{5 * every}° apart", (np.mean(scores, axis=0), 2))


def speed(options: argparse.Namespace, work: pathlib.Path) -> None:
    given = _saved(read(options.data, options.side)[::2], work / "given")
    (work / "flow").mkdir()
    theirs, _ = _python("-c", _FLOW_SCRIPT, given, work / "flow")
    ours, _ = _synthesize(given, 4 * len(list(given.iterdir())), work / "ours")
    print(f"Optical flow {theirs:.1f} s, ours {ours:.1f} s: {ours / theirs:.2f} times")


def memory(options: argparse.Namespace, work: pathlib.Path) -> None:
    (work / "given").mkdir()
    for azimuth in range(0, 360, 15):
        small = spin_scene.before(spin_scene.view(azimuth, size=(240, 180)))
        cv2.imwrite(str(work / f"given/{azimuth // 15:02d}.jpg"), cv2.resize(small, (4000, 3000)))
    seconds, gigabytes = _synthesize(work / "given", options.frames, work / "ours")
    print(f"{options.frames} frames of 12 megapixels: {seconds:.0f} s, {gigabytes:.2f} GB")


def main() -> None:
    tasks = {task.__name__: task for task in (quality, coil, speed, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=tasks)
    parser.add_argument("data", type=pathlib.Path, nargs="?")
    parser.add_argument("--spins", nargs="+", default=["shoe", "boots", "car", "drone", "backdrop"])
    parser.add_argument("--objects", type=int, nargs="+", default=range(1, 21))
    parser.add_argument("--every", type=int, nargs="+", default=[3, 6, 9])
    parser.add_argument("--lpips", type=int, default=0, help="On so many frames of each spin.")
    parser.add_argument("--side", type=int, default=480)
    parser.add_argument("--frames", type=int, default=120)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        tasks[options.task](options, pathlib.Path(work))


if __name__ == "__main__":
    main()
