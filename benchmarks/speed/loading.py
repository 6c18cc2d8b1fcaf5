"""Time and memory of `read_views` on 2,000 and 20,000 JPEGs, beside a plain Pillow loop.

python -m benchmarks.speed.loading      # Linux only: it reads /proc
"""

import concurrent.futures
import io
import multiprocessing
import pathlib
import re
import tempfile
import time

import numpy as np
from PIL import Image

from rlf_jax import data

COUNTS, FRAMES, SIZE = (2000, 20_000), 40, 128


def write_turntables(root: pathlib.Path, count: int) -> None:
    pictures = data.render_views(data.Rendering(views=FRAMES, objects=1), 256).images
    for frame in range(FRAMES):
        content = io.BytesIO()
        Image.fromarray(pictures[frame]).save(content, "JPEG")
        for name in range(count // FRAMES):
            (root / str(name)).mkdir(parents=True, exist_ok=True)
            (root / str(name) / f"{frame}.jpg").write_bytes(content.getvalue())


def megabytes_held() -> float:
    return (
        int(re.findall(r"VmRSS:\s*(\d+)", pathlib.Path("/proc/self/status").read_text())[0]) / 1e3
    )


def measure(root: pathlib.Path, ours: bool) -> tuple[float, float]:
    start = time.perf_counter()
    if ours:
        images = data.read_views(root, SIZE, cache=data.Cache(root.with_name("cache"))).images
    else:
        images = [
            np.array(Image.open(f).resize((SIZE, SIZE), Image.Resampling.BOX))
            for f in root.glob("*/*")
        ]
    assert len(images) in COUNTS
    return time.perf_counter() - start, megabytes_held()


def main() -> None:
    for count in COUNTS:
        with tempfile.TemporaryDirectory() as folder:
            write_turntables(root := pathlib.Path(folder, "data"), count)
            for name, ours in (("first read", True), ("cached", True), ("Pillow loop", False)):
                # A new process each time, so that none inherits another's memory.
                with concurrent.futures.ProcessPoolExecutor(
                    1, multiprocessing.get_context("spawn")
                ) as pool:
                    seconds, megabytes = pool.submit(measure, root, ours).result()
                print(f"{count:6} images  {name:<12}{seconds:6.2f} s {megabytes:6.0f} MB held")


if __name__ == "__main__":
    main()
