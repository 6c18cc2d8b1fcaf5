"""The model that `rlf_jax.pretrained()` loads. It sees nothing but our own varied renders.

    rlf --config=so3_pretrained
    rlf export --workdir=runs/so3_pretrained --out=rlf_jax/pretrained.npz

docs/how-to/synthesize.md says what it can and cannot do.
"""

from ml_collections import ConfigDict

from rlf_jax import config


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        config.sharp("so3")
        | {
            "data.image_size": 64,
            "data.render.layout": "varied",
            "data.render.objects": 10_000,
            "data.render.views": 12,
            "data.ood_fraction": 0.01,
            "data.test_fraction": 0.0,
            "augment.tint": 0.1,
            "latent.group": "so3",
            "fusion.near": 0.1,
            "autoencoder.learning_rate": 1.2e-3,
            "autoencoder.steps": 17_000,
            # A true latent holds only what its own view saw, and moving toward it costs 0.7 dB.
            "detail.corrected": False,
            "detail.learning_rate": 7e-4,
            "detail.steps": 8000,
        },
        smoke={
            "data.image_size": 32,
            "data.render.objects": 20,
            "latent.channels": 16,
            "detail.steps": 10,
            **{f"{stage}.batch_size": 2 for stage in ("autoencoder", "flow", "finetune")},
        },
    )
