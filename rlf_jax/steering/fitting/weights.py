"""The weights that a fit starts from: fresh ones, or another steerer's in larger networks."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from flax import traverse_util
from jaxtyping import PRNGKeyArray

from rlf_jax.errors import UserError
from rlf_jax.steering.fitting import stages
from rlf_jax.steering.networks import LiftedNetwork
from rlf_jax.steering.sizes import Sizes
from rlf_jax.steering.steerer import Steerer


@jax.jit
def fresh(key: PRNGKeyArray, steerer: Steerer, batch: stages.Batch) -> dict[str, Any]:
    target, network = batch.targets[0], LiftedNetwork(sizes=steerer.sizes)
    (features, (guess,)), regression = network.init_with_output(key, batch.source, [target.warp])
    flow = steerer.velocity_network().init(key, target.latent, jnp.asarray(batch.t), guess.context)
    head = stages.pixel_head(batch).init(key, features)
    return {
        "regression": regression["params"],
        "flow": flow["params"],
        "pixel_head": head["params"],
    }


def check_growth(old: Steerer, channels: int, sizes: Sizes) -> None:
    def alike(channels: int, sizes: Sizes) -> tuple[int, ...]:
        return channels, sizes.fineness, sizes.lifted_channels, channels > sizes.width

    def growing(sizes: Sizes) -> np.ndarray:
        widths = sizes.width, sizes.lifting_width or sizes.width, sizes.context_width
        return np.array([*widths, *sizes.blocks, sizes.flow_blocks, sizes.pooling])

    is_smaller = (growing(sizes) < growing(old.sizes)).any()
    if is_smaller or alike(channels, sizes) != alike(old.channels, old.sizes):
        raise UserError(
            f"start_from has {old.channels} channels and {old.sizes}; this run must have the same "
            "channels and lifted grid, and networks at least as wide and as deep"
        )


def grown(old: dict[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """Weights in the shapes of `new`, which compute what `old` does.

    An old unit starts deaf to the new ones, and a new block starts as the identity.
    """
    flat = {name: np.array(x) for name, x in traverse_util.flatten_dict(new).items()}
    for name, weight in traverse_util.flatten_dict(old).items():
        flat[name][..., : weight.shape[-1]] = 0
        flat[name][tuple(map(slice, weight.shape))] = weight
    return traverse_util.unflatten_dict(flat)
