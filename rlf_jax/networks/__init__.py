"""Flax Linen modules. Those named here are public; a config chooses among the others."""

from rlf_jax.networks.group_conv import (
    FeatureNorm,
    GroupConv,
    LiftingConv,
    group_pool,
    spatial_pool,
)

__all__ = ["FeatureNorm", "GroupConv", "LiftingConv", "group_pool", "spatial_pool"]
