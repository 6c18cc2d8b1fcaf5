"""Paired flow matching: the path, its loss and the solve. Knows nothing of images or groups."""

from rlf_jax.flow.matching import SOLVERS, Velocity, correct, loss, path

__all__ = ["SOLVERS", "Velocity", "correct", "loss", "path"]
