"""Glossy and metallic objects on the ComplexBRDFs orbit: 24 views at 30° elevation.

    python -m rlf_jax.main --config=configs/so2_brdf.py

It renders procedural objects, so it needs no download. With `--config.data.path` it reads
Kubric's ComplexBRDFs, or renders your meshes. docs/reference/results.md has the expected scores.
`:dense` has the other configs' autoencoder, which assumes nothing of colours or the backdrop.
"""

from ml_collections import ConfigDict

from rlf_jax import config

MAIN_JOB = {
    "formerly": "so2_brdf:dense",
    "augment.mirror": True,
    "network.architecture": "palette",
    "latent.max_degree": 4,
    # With less, each view lists the colours in its own order, and the correction mixes them.
    "loss.equivariance_weight": 1.0,
    "autoencoder.optimizer": "muon",
    "autoencoder.batch_size": 128,
    "autoencoder.steps": 4000,
    "autoencoder.learning_rate": 7e-3,
    "flow.steps": 1500,
    "finetune.steps": 1500,
}


def get_config(preset: str = "") -> ConfigDict:
    return config.preset(
        preset,
        {
            "data.render.objects": 3000,
            "latent.max_degree": 6,
            "autoencoder.steps": 12_000,
            "flow.steps": 3000,
            # Both methods score a little higher at this rate than at the paper's tenth.
            "finetune.steps": 3000,
            "finetune.learning_rate": 5e-4,
        },
        default=MAIN_JOB,
        dense={},
        smoke={"data.render.objects": 40},
        paper=config.paper("so2", channels=128, rate=3e-4, batch_size=48, epochs=100)
        | {"data.image_size": 224, "data.crop": 224 / 256},
        # With so many objects of one family, the dense latent learns faster than the field.
        sharp={
            "augment.mirror": True,
            "fusion.sources": 4,
            "loss.ssim_weight": 0.03,
            **{f"{stage}.batch_size": 12 for stage in ("autoencoder", "flow", "finetune")},
            "autoencoder.steps": 14_000,
            "flow.steps": 1000,
            "finetune.steps": 600,
            "finetune.learning_rate": 1e-4,
            "detail.steps": 2400,
            "detail.batch_size": 3,
            "detail.learning_rate": 1e-3,
        },
    )
