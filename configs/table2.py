"""The paper's table 2: SpatialVAE, GIAE, LGA, NFT and ours, on digits that turn in the plane.

    rlf --config=table2 --config.data.path=mnist/

Each rival's steps take about as long as our run on a CPU. docs/reference/tables.md has the scores.
"""

from ml_collections import ConfigDict

from rlf_jax import config
from rlf_jax.config import tables
from rlf_jax.rivals import GIAE, LGA, SpatialVAE

OURS = {
    "": {
        "autoencoder.steps": 24_000,
        "flow.steps": 1000,
        "finetune.steps": 800,
        "evaluation.pairs": 500,
        "evaluation.lpips": True,
    },
    "paper": {"evaluation.lpips": True},
}
RIVALS = {
    "": {
        "SpatialVAE": SpatialVAE(learning_rate=3e-3, steps=16_200),
        "GIAE": GIAE(learning_rate=3e-3, steps=9700),
        "LGA": LGA(learning_rate=2e-3, steps=17_100, channels=32, features=16, depth=4),
    },
    "smoke": {
        "SpatialVAE": SpatialVAE(steps=40, encoder_widths=(32,), decoder_widths=(32,)),
        "GIAE": GIAE(steps=40, features=1, degrees=3, channels=4, width=32, depth=1),
        "LGA": LGA(steps=40, channels=8, features=8, width=32, depth=1),
    },
    # The rates, batches and widths of their authors' code, where there is one.
    "paper": {
        "SpatialVAE": SpatialVAE(
            1e-4, 50, encoder_widths=(500, 500), decoder_widths=(500, 500), points=0
        ),
        "GIAE": GIAE(1e-3, 64, features=12, channels=32, width=512, depth=3),
        "LGA": LGA(1e-3, 256, channels=256, features=64, width=512),
    },
}


def get_config(preset: str = "") -> ConfigDict:
    preset = "" if preset == "default" else preset
    ours = config.named(f"so2_rotmnist:{preset}")
    ours.update_from_flattened_dict(OURS.get(preset, {}))
    return tables.of_methods(2, ours, **RIVALS[preset])
