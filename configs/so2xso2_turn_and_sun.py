"""Objects that turn while the sun moves: one picture in, any side under any light out.

    rlf --config=so2xso2_turn_and_sun

The group is `groups.Product(SO2, SO2)`: the turn, and then the sun's angle. It renders procedural
objects, or your meshes. The paper has no such experiment, so `:paper` follows Day-to-Night.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "data.render.layout": "turn_and_sun",
            "data.render.objects": 2000,
            "latent.group": "so2xso2",
            "latent.max_degree": 3,
            "latent.channels": 12,
        },
        smoke={"data.render.objects": 40},
        paper=config.paper("so2", channels=16, rate=1e-4, batch_size=36, epochs=200)
        | {"data.image_size": 224},
    )
