"""The stages of training. Each is declared in one file, and all else is derived from this list."""

from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.stages.autoencoder import Autoencoder
from rlf_jax.stages.base import Stage
from rlf_jax.stages.correction import Correction
from rlf_jax.stages.decoders import BaseDecoder, FlowDecoder
from rlf_jax.stages.sharpening import Sharpening

# In the order of training. The method of the last one that a run has is its default.
STAGES: list[Stage] = [
    Autoencoder(),
    Correction(),
    BaseDecoder(),
    FlowDecoder(),
    Sharpening(),
]


def used(settings: Settings) -> list[Stage]:
    return [stage for stage in STAGES if stage.is_used(settings)]


def methods() -> list[str]:
    return sorted(stage.method for stage in STAGES)


def completing(method: str) -> Stage:
    for stage in STAGES:
        if stage.method == method:
            return stage
    raise UserError(f"there is no method {method!r}; choose from {', '.join(methods())}")


def lineage(stage: Stage, settings: Settings) -> list[Stage]:
    """The stages that its method is made of, itself last."""
    return [other for other in STAGES if other.name in stage.builds_on(settings)] + [stage]


def dependents(stage: Stage) -> list[Stage]:
    """The stages that further training of this one makes out of date."""
    return [other for other in STAGES if stage.name in other.needs]
