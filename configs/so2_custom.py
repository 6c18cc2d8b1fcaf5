"""Your own turntable pictures: numbered frames, a views.csv with angles, COIL or meshes.

    rlf --config=so2_custom --config.data.path=my_turntable/

docs/how-to/photographs.md says how to take them. docs/reference/results.md has COIL-20's scores.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "latent.max_degree": 12,
            "latent.channels": 24,
            "network.patch_mlp.shortcut": True,
            "autoencoder.steps": 10_000,
            # Such sets are small, and a model that memorises its views misses those between them.
            "autoencoder.weight_decay": 1.0,
            "flow.steps": 1500,
            "finetune.steps": 300,
            "finetune.weight_decay": 1.0,
        },
        smoke={},
        paper=config.paper("so2", channels=128, rate=3e-4, batch_size=48, epochs=100)
        | {"data.image_size": 224},
        sharp=config.sharp("so2")
        | {
            "data.image_size": 128,
            "augment.zoom": 0.1,
            "fusion.near": 0.7,
            "autoencoder.steps": 1500,
            "detail.steps": 2500,
        },
    )
