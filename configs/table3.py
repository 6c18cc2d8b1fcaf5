"""The paper's table 3: LGA, ENR, NFT and ours, on objects that turn out of the plane.

    rlf --config=table3 --config.data.path=smallnorb/

It takes any data with SO(3) poses. Each rival's steps take about as long as our run on a CPU.
docs/reference/tables.md has the scores on ETH-80; no preset has met smallNORB's real files.
"""

from ml_collections import ConfigDict

from rlf_jax import config
from rlf_jax.config import tables
from rlf_jax.rivals import ENR, LGA

OURS = {
    "": {
        "augment.tint": 0.25,
        "latent.max_degree": 4,
        "autoencoder.steps": 9000,
        "flow.steps": 1000,
        "finetune.steps": 500,
        "evaluation.pairs": 160,
        "evaluation.lpips": True,
    },
    "paper": {"evaluation.lpips": True},
}
RIVALS = {
    "": {
        "LGA": LGA(learning_rate=3e-3, steps=10_700),
        "ENR": ENR(learning_rate=4e-3, steps=5600, optimizer="muon"),
    },
    "smoke": {
        "LGA": LGA(steps=40, channels=8, features=8, width=32, depth=1, skip=True),
        "ENR": ENR(steps=40, features=4, widths=(12,)),
    },
    # ENR has the rate, the batch and the scene's features of its authors' code.
    "paper": {
        "LGA": LGA(1e-4, 48, channels=1024, patch=8, features=128, width=1024, depth=6, skip=True),
        "ENR": ENR(2e-4, 8, features=64, widths=(128, 256, 256), blocks=4),
    },
}


def get_config(preset: str = "") -> ConfigDict:
    preset = "" if preset == "default" else preset
    ours = config.named(f"so3_smallnorb:{preset}")
    ours.update_from_flattened_dict(OURS.get(preset, {}))
    return tables.of_methods(3, ours, **RIVALS[preset])
