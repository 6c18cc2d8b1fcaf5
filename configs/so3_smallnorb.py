"""smallNORB: 50 toys at 18 azimuths and 9 elevations, in 6 lightings. Half are `ood`.

    rlf --config=so3_smallnorb --config.data.path=smallnorb/
    rlf --config=so3_smallnorb --config.data.path=tfds:smallnorb

The paper gives this set's latent and flow but not its autoencoder, so `:paper` takes the U-Net
on ModelNet10's schedule. Given no path, `:smoke` renders procedural objects. No preset has met
the real files.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "data.render.layout": "hemisphere",
            "augment.mirror": True,
            "augment.zoom": 0.1,
            "latent.group": "so3",
            "latent.max_degree": 5,
            "latent.channels": 16,
        },
        smoke={"data.render.views": 12, "data.render.objects": 40},
        paper=config.paper("so3", channels=128, rate=1e-4, batch_size=48, epochs=400)
        | {"data.image_size": 96, "network.architecture": "unet"},
    )
