"""Refusing a config whose sizes no machine could hold."""

import itertools
from typing import Any

from ml_collections import ConfigDict

from rlf_jax import limits

_WIDTHS = ("width", "widths", "features", "channels", "hidden", "heads", "head_size")
# By the last part of a field's name.
_LIMITS = {
    **dict.fromkeys(_WIDTHS, limits.WIDTH),
    **dict.fromkeys(("depth", "blocks", "rotations"), limits.DEPTH),
    **dict.fromkeys(("steps", "epochs", "log_steps"), limits.STEPS),
    **dict.fromkeys(("batch_size", "accumulate"), limits.BATCH_ROWS),
    "objects": limits.RENDERED_OBJECTS,
    "views": limits.RENDERED_VIEWS,
    "pairs": limits.PAIRS,
    "solver_steps": limits.SOLVER_STEPS,
}


def check_field(name: str, value: Any) -> None:
    if isinstance(value, tuple):
        limits.check(len(value), limits.DEPTH, f"the length of {name}")
        value = max(value)
    if isinstance(value, int | float) and (most := _LIMITS.get(name.rpartition(".")[2])):
        limits.check(value, most, name)


def check_products(config: ConfigDict) -> None:
    """Sizes that are each within their limit can still multiply past all memory."""
    for section in ("autoencoder", "flow", "finetune", "evaluation"):
        pixels = config[section].batch_size * config.data.image_size**2
        limits.check(pixels, limits.BATCH_PIXELS, f"{section}.batch_size x data.image_size²")
    limits.check(
        fewest_weights(config),
        limits.WEIGHTS,
        "the least number of weights in networks of these sizes",
    )


def fewest_weights(config: ConfigDict) -> int:
    """A lower bound, from the largest layers alone. An exact count takes seconds of tracing."""
    degree, channels = config.latent.max_degree, config.latent.channels
    latent = channels * (2 * degree + 1 if config.latent.group == "so2" else (degree + 1) ** 2)
    kind, size = config.network.architecture, config.data.image_size
    sizes, velocity = config.network[kind], config.velocity[config.velocity.architecture]
    count = _trunk(velocity) + velocity.width * (
        latent if config.velocity.architecture == "mlp" else channels
    )
    if kind == "vit":
        adapter = (size // sizes.patch) ** 2 // 4 * (sizes.encoder.width // 4)
        return count + _trunk(sizes.encoder) + _trunk(sizes.decoder) + adapter * latent
    if kind == "plain_conv":
        between = sum(a * b for a, b in itertools.pairwise(sizes.widths))
        return count + 32 * between + (size >> len(sizes.widths)) ** 2 * sizes.widths[-1] * latent
    if kind == "unet":
        return count + 9 * sizes.blocks * sum(width**2 for width in sizes.widths)
    outer, halves = (
        (sizes, [sizes.encoder, sizes.decoder])
        if kind == "patch_mlp"
        else (sizes.decoder, [sizes.decoder])
    )
    ends = (size // outer.patch) ** 2 * outer.features + latent
    return count + sum(
        _trunk(half) + ends * half.width + outer.shortcut * size**2 * latent for half in halves
    )


def _trunk(sizes: ConfigDict) -> int:
    return sizes.get("depth", 1) * sizes.width * (sizes.width + sizes.get("hidden", 0))
