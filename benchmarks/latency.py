"""The time of a correction in ten steps and in one, alone and within a whole prediction.

python -m benchmarks.latency runs/so2_brdf-dense
"""

import argparse
import functools

import jax
import numpy as np

import rlf_jax
from benchmarks import runs
from benchmarks.timing import hardware, race

_BATCH = 128


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workdir")
    model = rlf_jax.load(parser.parse_args().workdir)
    models = {"none": model.replace(corrector=None)}
    for name, steps in (("one step", 1), ("ten steps", 10)):
        models[name] = model.replace(corrector=model.corrector.replace(steps=steps))
    images = np.zeros((_BATCH, *model.image_shape), np.uint8)
    g, z = model.group.sample(jax.random.key(0), (_BATCH,)), model.encode(images)
    alone, whole = (
        race({name: functools.partial(jax.jit(method), m, x, g) for name, m in models.items()})
        for method, x in ((rlf_jax.Model.correct, z), (rlf_jax.Model.predict, images))
    )
    rows = [
        [name, f"{alone[name]:.2f}", f"{whole[name]:.2f}", f"{whole[name] / whole['none']:.2f}"]
        for name in models
    ]
    print(f"{_BATCH} views; {hardware()}\n")
    runs.print_table([["correction", "alone (ms)", "prediction (ms)", "against none"], *rows])


if __name__ == "__main__":
    main()
