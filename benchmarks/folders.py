"""Time and memory of reading a spin of 12-megapixel JPEGs, with its geometry. Unix only.

python -m benchmarks.folders SPIN [--objects 1 10]
"""

import argparse
import concurrent.futures
import multiprocessing
import pathlib
import resource
import shutil
import tempfile
import time

import numpy as np
from PIL import Image

from rlf_jax import data
from rlf_jax.data.formats import folders

SIZE = 4000, 3000


def enlarge(spin: pathlib.Path, folder: pathlib.Path) -> None:
    """With grain enough for the size of a phone's files."""
    folder.mkdir(parents=True)
    grain = np.random.default_rng(0).integers(0, 16, (SIZE[1], SIZE[0], 1), np.uint8)
    for number, file in enumerate(folders.frames(spin)):
        dimmed = Image.open(file).convert("RGB").point(lambda level: level * 15 // 16)
        large = np.asarray(dimmed.resize(SIZE, Image.Resampling.NEAREST))
        Image.fromarray(large + grain).save(folder / f"IMG_{number:04d}.jpg", quality=90)


def timed(root: pathlib.Path) -> str:
    start = time.process_time()
    for file in root.glob("*/*"):
        with Image.open(file) as image:
            image.draft(None, (128, 128))
            image.resize((32, 32), Image.Resampling.BOX)
    plain, seconds = time.process_time() - start, []
    for _ in range(2):
        start = time.process_time()
        views = data.read_views(root, cache=data.Cache(root.with_name("cache")))
        seconds.append(time.process_time() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    return (
        f"{len(views)} views in {seconds[0]:.1f} CPU seconds ({seconds[1]:.2f} the second time), "
        f"{peak:.0f} MB at most; Pillow alone shrinks them in {plain:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("spin", type=pathlib.Path)
    parser.add_argument("--objects", type=int, nargs="+", default=[1])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        enlarge(options.spin, original := pathlib.Path(temporary, "original"))
        for count in options.objects:
            root = pathlib.Path(temporary, str(count), "photographs")
            for number in range(count):
                shutil.copytree(original, root / f"object{number}")
            # A new process, so that its memory is the reader's alone.
            spawning = multiprocessing.get_context("spawn")
            with concurrent.futures.ProcessPoolExecutor(1, spawning) as pool:
                print(pool.submit(timed, root).result(), flush=True)


if __name__ == "__main__":
    main()
