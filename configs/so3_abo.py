"""ABO-Material: 91 views over the upper hemisphere, in each of three environments.

    rlf --config=so3_abo:paper --config.data.path=abo-benchmark-material/

Given no path, `:smoke` renders procedural objects. No preset has met the real files.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "data.render.layout": "hemisphere",
            "data.render.views": 91,
            "latent.group": "so3",
            "latent.max_degree": 5,
            "latent.channels": 16,
            "autoencoder.steps": 20_000,
        },
        smoke={"data.render.views": 12, "data.render.objects": 40},
        paper=config.paper("so3", channels=128, rate=1e-4, batch_size=36, epochs=200)
        | {"data.image_size": 224},
    )
