"""A steerer for Stable Diffusion's autoencoder, or for any other image autoencoder of diffusers.

    rlf --config=sd_vae --config.data.path=photos/
    rlf --config=sd_vae --config.data.path=photos/ --config.autoencoder=stabilityai/sdxl-vae

launch/packaged_steerers.sh makes the steerers in the package with this config, and
docs/reference/steering.md has their scores. `:smoke` takes a few steps on small crops, and learns
next to nothing.
"""

from ml_collections import ConfigDict

from rlf_jax.config.steering import Settings, defaults
from rlf_jax.errors import UserError

FULL = {
    "autoencoder": "stabilityai/sd-vae-ft-mse",
    "data.image_size": 192,
    "data.most_held_out": 12,
    "steerer.lifting_width": 96,
    "steerer.context_width": 64,
    "steerer.blocks": (4, 4),
    "steerer.pooling": True,
    "regression.steps": 3000,
    "refinement.steps": 2500,
    "polishing.steps": 600,
    "flow.steps": 1000,
}
SMOKE = {
    "data.image_size": 32,
    "data.most_pictures": 8,
    "steerer.width": 32,
    "steerer.lifting_width": 32,
    "steerer.blocks": (1, 1),
    "steerer.flow_blocks": 1,
    "evaluation.pictures": 2,
    "evaluation.lpips": False,
    **{f"{stage}.steps": 20 for stage in Settings().schedules()},
}


def get_config(preset: str = "") -> ConfigDict:
    if preset not in ("", "smoke"):
        raise UserError(f"sd_vae has no preset {preset!r}; it has smoke")
    config = defaults()
    config.update_from_flattened_dict(FULL | (SMOKE if preset else {}))
    return config
