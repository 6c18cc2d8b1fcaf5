"""ModelNet10 at uniformly random SO(3) poses. Its official test objects are `ood`.

    rlf --config=so3_modelnet --config.data.path=ModelNet10/        # meshes, rendered here
    rlf --config=so3_modelnet:paper --config.data.path=ModelNet10-SO3/   # the LMDB release

Given no path, `:smoke` renders procedural objects. docs/reference/results.md has its scores.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "data.render.layout": "uniform",
            "data.render.views": 200,
            "data.val_fraction": 0.02,
            "data.test_fraction": 0.02,
            "augment.mirror": True,
            "augment.zoom": 0.1,
            "latent.group": "so3",
            "latent.max_degree": 5,
            "latent.channels": 16,
            "autoencoder.steps": 20_000,
            "flow.steps": 2500,
            "finetune.steps": 1000,
        },
        smoke={"data.render.views": 12, "data.render.objects": 40},
        paper=config.paper("so3", channels=64, rate=1e-4, batch_size=48, epochs=400)
        | {
            "data.image_size": 64,
            "data.render.views": 100,
            "network.vit.patch": 4,
            "network.vit.encoder.depth": 9,
            "network.vit.encoder.width": 512,
            "network.vit.decoder.depth": 3,
            "network.vit.decoder.heads": 6,
        },
    )
