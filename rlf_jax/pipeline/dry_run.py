"""Going through every stage on shapes alone, so that no fault waits for hours of training."""

import contextlib
import dataclasses
import functools
from collections.abc import Iterator

import jax
import jax.numpy as jnp

from rlf_jax import limits
from rlf_jax.config.settings import Settings
from rlf_jax.errors import UserError
from rlf_jax.flow.corrector import Scales
from rlf_jax.model import Model, PixelScales
from rlf_jax.training import stages
from rlf_jax.training.stages.base import Weights


@dataclasses.dataclass(frozen=True)
class UnitStatistics:
    """Statistics of the right shapes, taken from no data."""

    image_shape: tuple[int, ...]

    def pixel_scales(self) -> PixelScales:
        return PixelScales(jnp.zeros(self.image_shape), jnp.ones(()))

    def latent_scales(self, frozen: Model) -> Scales:
        return Scales(jnp.zeros(frozen.encoder.latent_shape), jnp.ones(()), jnp.ones(()))


def weight_shapes(settings: Settings, colours: int) -> dict[str, Weights]:
    """Of every stage. A network that is too large or has the wrong ends is refused."""
    statistics = UnitStatistics((settings.data.image_size, settings.data.image_size, colours))
    shapes: dict[str, Weights] = {}
    for stage in stages.used(settings):
        with blaming(f"the {stage.name} stage"):
            start = functools.partial(stage.start, statistics=statistics)
            shapes[stage.name] = jax.eval_shape(start, jax.random.key(0), stage.foundation(shapes))
            if settings.own.names():
                model = stage.model(shapes)
                jax.eval_shape(Model.predict, model, model.pixels.mean, model.group.identity())
        count = sum(leaf.size for leaf in jax.tree.leaves(shapes[stage.name]))
        limits.check(count, limits.WEIGHTS, f"the number of weights in the {stage.name} stage")
    return shapes


@contextlib.contextmanager
def blaming(culprit: str) -> Iterator[None]:
    try:
        yield
    except UserError:
        raise
    except Exception as error:  # The networks may be the user's own programs.
        reason = (str(error).strip().splitlines() or [type(error).__name__])[0]
        raise UserError(f"{culprit} cannot run with these settings: {reason}") from error
