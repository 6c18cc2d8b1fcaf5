"""The paper's table 1: six datasets, each without and with the correction.

    rlf --config=table1 --config.rotmnist.data.path=mnist/
    rlf --config=table1:paper --config.abo.data.path=abo-benchmark-material/

Each section is that dataset's own config. Procedural objects stand in for ComplexBRDFs and
Day-to-Night unless they get a path, and the other datasets are run only if they get one.
"""

from ml_collections import ConfigDict

from rlf_jax import config
from rlf_jax.config import tables

CONFIGS = (
    "so3_abo",
    "so3_modelnet",
    "so3_smallnorb",
    "so2_day_to_night",
    "so2_brdf",
    "so2_rotmnist",
)


def get_config(preset: str = "") -> ConfigDict:
    runs = {name.partition("_")[2]: config.named(f"{name}:{preset}") for name in CONFIGS}
    runs["brdf"] = config.named(f"so2_brdf:{preset or 'dense'}")  # The others' architecture.
    return tables.of_datasets(**runs)
