"""How often the packaged steerers tell their encoders apart, and how often they are wrong.

    python -m benchmarks.steering.recognition PHOTOS/ --pictures=48 --side=128
    python -m benchmarks.steering.recognition BSDS500/train --pictures=64 --fit

`--fit` first writes the package's `textures.npz` from these pictures.
"""

import argparse
import collections
import pathlib

import numpy as np

from benchmarks.steering import pictures
from rlf_jax.steering import packaged, recognition


def precision(latents: np.ndarray) -> np.ndarray:
    """Tyler's estimate of the angular Gaussian. Its determinant is 1, as white noise's is."""
    x = recognition.neighbourhoods(latents).reshape(-1, 36)
    basis = np.linalg.svd(x, full_matrices=False).Vh[: recognition.DIRECTIONS]
    x, found = x @ basis.T, np.eye(len(basis))
    for _ in range(20):
        found = np.linalg.inv(x.T @ (x / ((x @ found) * x).sum(axis=1, keepdims=True)))
        found /= np.exp(np.linalg.slogdet(found).logabsdet / len(basis))
    return basis.T @ found @ basis


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--pictures", type=int, default=48)
    parser.add_argument("--side", type=int, default=128)
    parser.add_argument("--fit", action="store_true")
    pictures.add_dtype(parser)
    options = parser.parse_args()
    found = pictures.read(options.folder, options.pictures, options.side) / np.float32(255)
    coders = {name: pictures.Coder(x, options.dtype) for name, x in packaged.ENCODERS.items()}
    latents = {name: coder.encode(found) for name, coder in coders.items()}
    if options.fit:
        np.savez(recognition.FILE, **{name: precision(each) for name, each in latents.items()})
    for name, each in latents.items():
        verdicts = collections.Counter(recognition.recognised(z[None]) or "unclear" for z in each)
        print(f"The latents of {name} were taken for", dict(verdicts))


if __name__ == "__main__":
    main()
