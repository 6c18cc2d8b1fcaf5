"""Your own pictures with full camera poses: a views.csv, NeRF transforms or meshes.

    rlf --config=so3_custom --config.data.path=my_photos/

Such sets are usually small, so this augments them. docs/reference/results.md has ETH-80's scores.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "data.render.layout": "hemisphere",
            "data.render.views": 91,
            "augment.mirror": True,
            "augment.tint": 0.25,
            "augment.zoom": 0.1,
            "latent.group": "so3",
            "latent.max_degree": 4,
            "latent.channels": 16,
            "autoencoder.steps": 6000,
            "flow.steps": 1500,
            "finetune.steps": 500,
        },
        smoke={"data.render.views": 12},
        paper=config.paper("so3", channels=128, rate=1e-4, batch_size=36, epochs=200)
        | {"data.image_size": 224},
        sharp=config.sharp("so3")
        | {
            "data.image_size": 128,
            "fusion.near": 0.7,
            "autoencoder.steps": 1500,
            "detail.steps": 2500,
        },
    )
