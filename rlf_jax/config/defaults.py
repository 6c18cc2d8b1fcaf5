"""The fields that every config has. docs/configuration.md describes each of them."""

from typing import Any

from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

# A recipe fills in the fields that a config and its flags leave unset.
RECIPES: dict[str, dict[str, Any]] = {
    "default": {
        "loss.equivariance_weight": 0.1,
        "loss.clipped": True,
        "loss.edge_weight": 0.3,
        "flow.objective": "regression",
        "flow.sees_g": True,
    },
    "paper": {
        "loss.equivariance_weight": 1.0,
        "loss.clipped": False,
        "loss.edge_weight": 0.0,
        "flow.objective": "matching",
        "flow.sees_g": False,
    },
}


def defaults() -> ConfigDict:
    """A locked config at laptop sizes, with no data chosen."""
    fields = {
        "seed": 0,
        "recipe": "default",
        "init_from": "",
        "data": {
            "path": "",
            "image_size": 32,
            "crop": 1.0,
            "background": 1.0,
            "split_seed": 0,
            "ood_fraction": 0.05,
            "val_fraction": 0.1,
            "test_fraction": 0.1,
            "turntable": {"sweep": 360.0, "clockwise": False},
            "render": {"layout": "orbit", "views": 24, "objects": 0, "seed": 0, "up": "auto"},
        },
        "augment": {"mirror": False, "zoom": 0.0, "tint": 0.0},
        "latent": {"group": "so2", "max_degree": 8, "channels": 32},
        "network": {
            "architecture": "patch_mlp",
            "patch_mlp": {
                "patch": 4,
                "features": 32,
                "shortcut": False,
                "encoder": {"width": 256, "depth": 3},
                "decoder": {"width": 256, "depth": 3},
            },
            "group_conv": {
                "encoder": {"rotations": 8, "features": 4},
                "decoder": {"patch": 4, "features": 16, "width": 256, "depth": 1, "shortcut": True},
            },
            "plain_conv": {"widths": (32, 64)},
            "unet": {"widths": (64, 128, 256, 256), "blocks": 2, "heads": 8},
            "vit": {
                "patch": 16,
                "encoder": {"depth": 12, "width": 768, "heads": 12},
                "decoder": {"depth": 6, "width": 256, "heads": 8},
            },
        },
        "velocity": {
            "architecture": "mlp",
            "mlp": {"width": 256, "depth": 2},
            "transformer": {"width": 128, "depth": 4, "heads": 8, "hidden": 512},
            "unet": {"width": 256, "heads": 8, "head_size": 64},
        },
        "loss": {
            "equivariance_weight": placeholder(float),
            "reconstruction_weight": 0.1,
            "clipped": placeholder(bool),
            "edge_weight": placeholder(float),
            "ssim_weight": 0.0,
        },
        "autoencoder": _stage(steps=8000, batch_size=32, learning_rate=1e-3),
        "flow": {
            **_stage(steps=2000, batch_size=64, learning_rate=1e-3),
            "objective": placeholder(str),
            "sees_g": placeholder(bool),
            "sees_start": False,
            "sigma": 0.0,
            "solver": "euler",
            "solver_steps": placeholder(int),  # 1 for a regression, and 10 for a flow.
        },
        "finetune": _stage(steps=800, batch_size=32, learning_rate=1e-4),
        "evaluation": {"pairs": 2000, "batch_size": 128, "lpips": False, "report": True},
        "cache": {"directory": "", "images_gb": 20.0, "latents_gb": 1.0},
        "run": {
            "dtype": "float32",
            "accumulate": 1,
            "rematerialise": False,
            "checkpoint_seconds": 60.0,
            "log_steps": 50,
            "profile": False,
        },
    }
    return ConfigDict(fields).lock()


def _stage(steps: int, batch_size: int, learning_rate: float) -> dict[str, Any]:
    return {
        "steps": steps,
        "epochs": 0.0,  # Counts only where steps is 0.
        "batch_size": batch_size,
        "learning_rate": learning_rate,
        "weight_decay": 0.05,
        "schedule": "decay",
    }
