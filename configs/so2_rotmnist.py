"""RotatedMNIST: both views are one digit, turned in the plane by uniform angles.

    rlf --config=so2_rotmnist --config.data.path=mnist/       # a folder of IDX files
    rlf --config=so2_rotmnist --config.data.path=tfds:mnist

`ood` is the 10,000 test digits. docs/reference/results.md has the expected scores.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "data.image_size": 28,
            "data.background": 0.0,
            "data.val_fraction": 0.02,
            "latent.max_degree": 16,
            "latent.channels": 12,
            # A turn in the plane is linear, so a linear path past the layers does most of it.
            "network.patch_mlp.shortcut": True,
            "network.patch_mlp.features": 16,
            "network.patch_mlp.encoder.depth": 1,
            "network.patch_mlp.decoder.depth": 1,
            "autoencoder.steps": 15_000,
            "flow.steps": 1000,
            "finetune.steps": 800,
            "evaluation.pairs": 10_000,
        },
        smoke={},
        paper=config.paper("so2", channels=64, rate=1e-3, batch_size=256, epochs=100)
        | {"network.architecture": "plain_conv"},
    )
