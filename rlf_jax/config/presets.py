"""What the `:smoke`, `:paper` and `:sharp` presets of all configs have in common."""

from typing import Any

from ml_collections import ConfigDict

from rlf_jax.config.defaults import defaults
from rlf_jax.errors import UserError

Fields = dict[str, Any]

SMOKE: Fields = {
    "latent.max_degree": 2,
    "latent.channels": 8,
    "network.patch_mlp.features": 8,
    "network.patch_mlp.encoder.width": 64,
    "network.patch_mlp.encoder.depth": 1,
    "network.patch_mlp.decoder.width": 64,
    "network.patch_mlp.decoder.depth": 1,
    "velocity.mlp.width": 32,
    "velocity.mlp.depth": 1,
    "autoencoder.steps": 60,
    "autoencoder.batch_size": 16,
    "flow.steps": 20,
    "flow.batch_size": 16,
    "finetune.steps": 10,
    "finetune.batch_size": 16,
    "evaluation.pairs": 64,
    "evaluation.batch_size": 64,
    "run.log_steps": 5,
}


def paper(group: str, *, channels: int, rate: float, batch_size: int, epochs: int) -> Fields:
    """The fields of a `:paper` preset. The last three arguments schedule its autoencoder."""
    schedules = {
        "autoencoder": (epochs, batch_size, rate),
        "flow": (300, 128, 1e-4),
        "finetune": (epochs / 10, batch_size, rate / 10),
    }
    fields: Fields = {
        "recipe": "paper",
        "augment.mirror": False,
        "augment.zoom": 0.0,
        "augment.tint": 0.0,
        "latent.max_degree": 8,
        "latent.channels": channels,
        "network.architecture": "vit",
        "velocity.architecture": "transformer" if group == "so2" else "unet",
        "velocity.transformer.width": 256,
        "velocity.unet.width": 256,
        "velocity.unet.heads": 8,
        "velocity.unet.head_size": 64,
        "evaluation.pairs": 10_000,
        "cache.latents_gb": 8.0,
        "run.checkpoint_seconds": 600.0,
    }
    for stage, values in schedules.items():
        names = (f"{stage}.epochs", f"{stage}.batch_size", f"{stage}.learning_rate")
        fields |= dict(zip(names, values, strict=True))
        fields |= {f"{stage}.steps": 0, f"{stage}.schedule": "constant"}
        fields[f"{stage}.weight_decay"] = 0.05
    return fields


def sharp(group: str) -> Fields:
    """The fields of a `:sharp` preset, except for `detail.steps`, which each config sets."""
    fields: Fields = {
        "augment.mirror": True,
        "latent.max_degree": 12,
        "latent.channels": 56 if group == "so3" else 264,
        "fusion.sources": 8,
        "network.architecture": "field",
        "velocity.mlp.width": 16,
        "loss.equivariance_weight": 0.0,
        "loss.log_above": 3e-3,
        "autoencoder.optimizer": "muon",
        "autoencoder.learning_rate": 1.5e-3,
        "flow.steps": 100,
        "finetune.optimizer": "muon",
        "finetune.learning_rate": 2e-4,
        "finetune.steps": 200,
        "evaluation.batch_size": 32,
        "evaluation.pairs": 500,
    }
    for stage in ("autoencoder", "flow", "finetune"):
        fields |= {f"{stage}.batch_size": 2, f"{stage}.weight_decay": 0.05}
    return fields


def preset(name: str, base: Fields, *, smoke: Fields, **others: Fields | None) -> ConfigDict:
    """The defaults, then `base`, then the named preset. Fields go by their dotted names.

    Each keyword is a preset, such as `paper`. One called `default` applies where none is named.
    """
    given = {"smoke": SMOKE | smoke, **others}
    presets = {key: fields for key, fields in given.items() if fields is not None}
    if (name := name or "default") not in ("default", *presets):
        listed = ", :".join(key for key in presets if key != "default")
        raise UserError(f"there is no preset {name!r}; use :{listed} or none")
    config = defaults()
    config.update_from_flattened_dict(base | presets.get(name, {}))
    return config
