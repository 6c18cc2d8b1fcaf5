"""Residual Latent Flow: equivariant autoencoders with a learned correction, in JAX."""

from etils import epy

__version__ = "0.3.0"

# On demand, so that importing the groups does not import the checkpoint and plotting stacks.
with epy.lazy_api_imports(globals()):
    from rlf_jax import (
        config,
        data,
        flow,
        groups,
        losses,
        networks,
        pose,
        rivals,
        steering,
        symmetry,
        training,
    )
    from rlf_jax.errors import UserError
    from rlf_jax.evaluation.any_data import evaluate
    from rlf_jax.model import Model
    from rlf_jax.pipeline.run import train
    from rlf_jax.runs.loading import load, pretrained
    from rlf_jax.steering.fitting.fit import fit_steerer
    from rlf_jax.steering.loading import load_steerer
    from rlf_jax.steering.steerer import Steerer
    from rlf_jax.training.fitting import fit_corrector

__all__ = [
    "Model",
    "Steerer",
    "UserError",
    "config",
    "data",
    "evaluate",
    "fit_corrector",
    "fit_steerer",
    "flow",
    "groups",
    "load",
    "load_steerer",
    "losses",
    "networks",
    "pose",
    "pretrained",
    "rivals",
    "steering",
    "symmetry",
    "train",
    "training",
]
