"""The packaged steerer on photographs that it has not seen, and its speed beside the round trip.

    python -m benchmarks.steerer PHOTOS/ --pictures=24 --size=256x256
    python -m benchmarks.steerer PHOTOS/ --speed

Quality is decoded by diffusers in bfloat16, which is the quickest on a CPU with AMX.
"""

import argparse
import collections
import pathlib

import jax
import numpy as np
import torch
from PIL import Image, ImageOps

import rlf_jax
from benchmarks.timing import hardware, race
from examples.sd_vae_with_diffusers import Autoencoder
from rlf_jax.data.images import SUFFIXES
from rlf_jax.evaluation import perceptual
from rlf_jax.steering import orbits, scoring
from rlf_jax.steering.autoencoder_kl import AutoencoderKL
from rlf_jax.steering.networks import GROUP
from rlf_jax.steering.steerer import Steerer


def motions(index: int) -> dict[str, dict]:
    rng = np.random.default_rng(index)
    quarters, flip = divmod(2 + index % 6, 2)
    return {
        "A left-right flip": {"flip": True},
        "The other flips and quarter turns": {"angle": quarters * np.pi / 2, "flip": flip},
        "Any angle, scale and shift": {
            "angle": rng.uniform(-np.pi, np.pi),
            "flip": rng.random() < 0.5,
            "scale": 1.25 ** rng.uniform(-1, 1),
            "shift": rng.uniform(-2, 2, 2),
        },
    }


def quality(steerer: Steerer, pictures: list[np.ndarray]) -> None:
    autoencoder, lpips = Autoencoder(steerer.encoder), perceptual.weights()

    def encode(picture: np.ndarray) -> np.ndarray:
        return autoencoder.encode(picture[None] / np.float32(255))[0].numpy()

    scored = collections.defaultdict(list)
    for index, picture in enumerate(pictures):
        z = encode(picture)
        for case, motion in motions(index).items():
            g, is_sampled = GROUP.element(**motion), motion == {"flip": True}
            truth = orbits.moved(picture, g, steerer.stride)
            latents = {scoring.GRID: GROUP.act(g, z), "The guess": steerer(z, **motion)}
            if is_sampled:
                latents["A sample"] = steerer(z, **motion, key=jax.random.key(index))
            latents[scoring.TRUE] = encode(truth)
            valid = np.array(steerer.valid(z.shape[:2], **motion))
            judges = autoencoder.decode, lpips if is_sampled else None
            scored[case].append(scoring.score(latents, truth / np.float32(255), valid, *judges))
    for case, found in scored.items():
        print(f"\n{case}\n{scoring.as_text(scoring.summary(found))}")


def speed(steerer: Steerer, picture: np.ndarray) -> None:
    x, ours = picture[None] / np.float32(255), AutoencoderKL.load(steerer.encoder)
    peer, quick = Autoencoder(steerer.encoder, torch.float32), Autoencoder(steerer.encoder)
    z, key = peer.encode(x).numpy(), jax.random.key(0)
    gaps = np.abs(ours.encode(x) - z).max(), np.abs(ours.decode(z) - peer.decode(z).numpy()).max()
    print("Largest difference from diffusers: {:.1e} in latents, {:.1e} in pixels".format(*gaps))
    coders = {"Flax": ours, "diffusers": peer, "diffusers in bfloat16": quick}
    contenders = {f"{name}, encode": lambda c=c: c.encode(x) for name, c in coders.items()}
    contenders |= {f"{name}, decode": lambda c=c: c.decode(z) for name, c in coders.items()}
    times = race(contenders, rounds=1, calls=1)
    steering = {
        "guess": lambda: steerer(z, flip=True),
        "sample": lambda: steerer(z, flip=True, key=key),
    }
    times |= race(steering)
    for name, milliseconds in times.items():
        print(f"{name:<32}{milliseconds:8.0f} ms")
    for name in coders:
        trip = times[f"{name}, encode"] + times[f"{name}, decode"]
        print(f"The round trip in {name}:", *(f"{trip / times[x]:.0f} x a {x};" for x in steering))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=pathlib.Path)
    parser.add_argument("--steerer", default="sd-vae")
    parser.add_argument("--pictures", type=int, default=24)
    parser.add_argument("--size", default="256x256", help="WIDTHxHEIGHT")
    parser.add_argument("--speed", action="store_true")
    options = parser.parse_args()
    files = sorted(x for x in options.folder.rglob("*") if x.suffix.lower() in SUFFIXES)
    size = tuple(map(int, options.size.split("x")))
    pictures = [
        np.asarray(ImageOps.fit(Image.open(file).convert("RGB"), size, Image.Resampling.LANCZOS))
        for file in files[:: max(1, len(files) // options.pictures)][: options.pictures]
    ]
    print(hardware())
    steerer = rlf_jax.load_steerer(options.steerer)
    if options.speed:
        speed(steerer, pictures[0])
    else:
        quality(steerer, pictures)


if __name__ == "__main__":
    main()
