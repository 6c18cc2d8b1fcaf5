"""How well the turn of a video is found, and how long a phone's video takes to read.

python -m benchmarks.capture.videos angles ../shared/data/coil-20
python -m benchmarks.capture.videos speed        # Unix only
"""

import argparse
import collections
import concurrent.futures
import multiprocessing
import pathlib
import resource
import tempfile
import time
from collections.abc import Iterator

import numpy as np
from PIL import Image
from scipy import ndimage

from benchmarks.capture import filming
from rlf_jax import data
from rlf_jax.data import formats
from rlf_jax.data.settings import ReadOptions

RENDERED_OBJECTS, FPS = 10, 30
Case = tuple[str, str, Iterator[np.ndarray], np.ndarray]  # Kind, name, frames, true degrees.


def course(rng: np.random.Generator, turns: float, period: float, ramp: int) -> np.ndarray:
    """The degrees at each frame, with still ends. The motor takes `ramp` frames to get to speed."""
    still = np.zeros(rng.integers(10, 90)), np.zeros(rng.integers(10, 90))
    speeds = np.concatenate([still[0], np.full(round(turns * period), 360 / period), still[1]])
    return rng.uniform(0, 360) + np.cumsum(ndimage.uniform_filter1d(speeds, ramp))


def in_a_room(rng: np.random.Generator, pictures: np.ndarray) -> Iterator[np.ndarray]:
    """Off centre before a mottled wall, with sensor noise and drifting exposure."""
    wall = 200 + 250 * ndimage.gaussian_filter(rng.normal(size=(108, 192, 3)), (4, 4, 0))
    noise = rng.normal(0, 3, (7, *wall.shape))
    for number, picture in enumerate(pictures):
        frame = wall.copy()
        frame[8:104, 30:126] = np.where(
            picture.min(-1, keepdims=True) < 250, picture, wall[8:104, 30:126]
        )
        frame = frame * (0.95 + 0.05 * np.sin(number / 50)) + noise[rng.integers(7)]
        yield frame.clip(0, 255).astype(np.uint8)


def prisms(folder: pathlib.Path) -> pathlib.Path:
    """Meshes that look alike after half a turn, or less: a box, a cube, and labelled drums."""
    folder.mkdir(exist_ok=True)
    for sides, stretch, labels in ((4, 2, 0), (4, 1, 0), (6, 1.5, 2), (48, 1, 2), (48, 1, 3)):
        around = (np.arange(sides) + 0.5) * 2 * np.pi / sides
        lines = [f"OFF\n{2 * sides} {sides + 1} 0"]
        lines += [f"{stretch * np.cos(a)} {np.sin(a)} {z}" for z in (-0.7, 0.7) for a in around]
        for n, m in zip(range(sides), np.roll(range(sides), -1), strict=True):
            is_label = labels and n * labels % sides < sides / 3
            colour = "200 30 30" if is_label else "90 140 200"
            lines.append(f"4 {n} {m} {m + sides} {n + sides} {colour}")
        lines.append(f"{sides} {' '.join(map(str, range(sides, 2 * sides)))} 90 140 200")
        (folder / f"{sides}_sides_{stretch}_wide_{labels}_labels.off").write_text("\n".join(lines))
    return folder


def cases(coil: str, seed: int, folder: pathlib.Path) -> Iterator[Case]:
    rng = np.random.default_rng(seed)
    rendering = data.Rendering(views=360, objects=RENDERED_OBJECTS, seed=seed)
    for kind, views in (
        ("COIL-20", data.read_views(coil, 128)),
        ("renders", data.render_views(rendering, 96)),
        ("symmetric", data.read_views(prisms(folder / "prisms"), 64, rendering=rendering)),
    ):
        for number, name in enumerate(views.object_names):
            rows = np.flatnonzero(views.objects == number)
            orbit, step = views.images[rows[np.argsort(views.poses[rows])]], 360 / len(rows)
            lengths = [*rng.permutation([1.1, rng.uniform(1.1, 3), 3]), rng.uniform(0.5, 0.9)]
            for turns, way in zip(lengths, (1, -1, *rng.choice((1, -1), 2)), strict=True):
                period = 72 * rng.integers(1, 4) if kind == "COIL-20" else rng.uniform(90, 300)
                degrees = way * course(rng, turns, period, 1 if kind == "COIL-20" else 9)
                shown = np.floor(degrees / step).astype(int)
                frames, truth = orbit[shown % len(orbit)], step * shown
                label = f"{name}, {way * turns:+.2f} turns of {period:.0f} frames"
                if turns < 1:
                    yield f"{kind}, short", label, iter(frames), truth
                elif kind == "renders" and number % 2:
                    yield "renders in a room", label, in_a_room(rng, frames), truth
                else:
                    yield kind, label, iter(frames), truth


def judged(file: pathlib.Path, truth: np.ndarray) -> tuple[str, float]:
    """The outcome, and the worst angle's error once the best common offset is taken out."""
    try:
        listing = formats.find_listing(file, ReadOptions())
    except ValueError as error:
        print("   ", str(error).split(";")[0])
        return "refused", np.nan
    errors = truth[np.rint(FPS * listing.pictures.times).astype(int)] - np.degrees(listing.poses)
    worst = np.ptp((errors - errors[0] + 180) % 360) / 2
    return "right" if worst <= 3 else "wrong", worst


def angles(coil: str, seed: int, every: int, folder: pathlib.Path) -> None:
    found = collections.defaultdict(list)
    for number, (kind, label, frames, truth) in enumerate(cases(coil, seed, folder)):
        if number % every and not kind.startswith("renders"):
            continue
        outcome, worst = judged(filming.write_video(folder / "turn.mp4", frames), truth)
        found[kind, outcome].append(worst)
        if outcome != ("refused" if kind.endswith("short") else "right"):
            print(f"{kind}, {label}: {outcome} ({worst:.1f}°)", flush=True)
    for (kind, outcome), errors in sorted(found.items()):
        worst = "" if outcome == "refused" else f", worst angle {max(errors):.1f}° off"
        print(f"{kind:<19}{outcome:<14}{len(errors):3} videos{worst}")


def timed_read(file: pathlib.Path) -> str:
    start, used = time.perf_counter(), time.process_time()
    with tempfile.TemporaryDirectory() as empty:
        views = data.read_views(file, 64, cache=data.Cache(empty))
    seconds, used = time.perf_counter() - start, time.process_time() - used
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return f"{len(views)} views in {seconds:.1f} s ({used:.1f} s of CPU), {peak:.0f} MB at most"


def speed(folder: pathlib.Path) -> None:
    """60 seconds of H.264 at 1920 x 1080, with grain enough for a phone's 16 Mbit/s."""
    if not (file := folder / "phone.mp4").exists():
        orbit = data.render_views(data.Rendering(views=360, objects=RENDERED_OBJECTS), 96).images
        grain = np.random.default_rng(0).integers(0, 12, (1100, 1920, 1), np.uint8)

        def frame(number: int) -> np.ndarray:
            wide = np.pad(orbit[number // 2 % 360], [(0, 0), (37, 37), (0, 0)], "edge")
            large = np.asarray(Image.fromarray(wide // 8 * 7).resize((1920, 1080), Image.NEAREST))
            return large + grain[7 * number % 20 :][:1080]

        filming.write_video(file, map(frame, range(60 * FPS)), preset="superfast", b="16M", g="30")
    # A new process, so that its memory is the reader's alone.
    with concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        print(f"{file.stat().st_size / 1e6:.0f} MB:", pool.submit(timed_read, file).result())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=("angles", "speed"))
    parser.add_argument("coil", nargs="?", help="the folder of COIL-20")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--folder", type=pathlib.Path, help="keeps the video for another timing")
    parser.add_argument("--every", type=int, default=1, help="of COIL-20's and the prisms' cases")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.folder or pathlib.Path(temporary)
        if options.what == "speed":
            speed(folder)
        else:
            angles(options.coil, options.seed, options.every, folder)


if __name__ == "__main__":
    main()
