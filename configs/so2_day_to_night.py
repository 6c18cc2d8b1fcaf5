"""A fixed camera, and a sun that crosses the sky in 18 steps of 10°, casting shadows.

    rlf --config=so2_day_to_night
    rlf --config=so2_day_to_night --config.data.path=my_meshes/

The paper's Day-to-Night set is not public, so this renders procedural objects or your meshes.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "data.render.layout": "day_to_night",
            "data.render.views": 18,
            "data.render.objects": 2000,
            "latent.max_degree": 4,
            "latent.channels": 64,
        },
        smoke={"data.render.objects": 40},
        paper=config.paper("so2", channels=128, rate=1e-4, batch_size=36, epochs=200)
        | {"data.image_size": 224},
    )
