"""One loop for every stage. The objectives and `train_step` are pure functions."""

from rlf_jax.data.batches import Batch
from rlf_jax.training import objectives
from rlf_jax.training.step import TrainState, train_step

__all__ = ["Batch", "TrainState", "objectives", "train_step"]
