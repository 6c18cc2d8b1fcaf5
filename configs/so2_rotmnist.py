"""RotatedMNIST: both views are one digit, turned in the plane by uniform angles.

    rlf --config=so2_rotmnist --config.data.path=mnist/       # a folder of IDX files
    rlf --config=so2_rotmnist --config.data.path=tfds:mnist

`ood` is the 10,000 test digits. docs/results.md has the expected scores.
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
            "autoencoder.steps": 16_000,
            "flow.steps": 1500,
            "finetune.steps": 1000,
            "evaluation.pairs": 10_000,
        },
        smoke={},
        paper=config.paper("so2", channels=64, rate=1e-3, batch_size=256, epochs=100)
        | {"network.architecture": "plain_conv"},
    )
