"""Every field of a steerer's config. docs/reference/steering.md describes them."""

import dataclasses
import os
from typing import Any, NamedTuple, Self

from etils import epy
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from rlf_jax import limits
from rlf_jax.config import sections
from rlf_jax.config.settings import Caching, Running, Schedule
from rlf_jax.errors import UserError

with epy.lazy_imports():
    from rlf_jax import devices
    from rlf_jax.config import fields


@dataclasses.dataclass(frozen=True)
class Pictures:
    path: str = ""
    image_size: int = 256
    most_pictures: int = 1000
    orbits: float = 1.0
    val_fraction: float = 0.1


@dataclasses.dataclass(frozen=True)
class Sizes:
    """Of a steerer's networks. A stored steerer records them."""

    width: int = 64
    blocks: tuple[int, ...] = (3, 3)
    fineness: int = 4
    lifted_channels: int = 8
    flow_blocks: int = 2
    solver_steps: int = 3

    def fitted_to(self, stride: int) -> Self:
        """A lifted grid need be no finer than the pixels."""
        return dataclasses.replace(self, fineness=min(self.fineness, stride))


@dataclasses.dataclass(frozen=True)
class Evaluation:
    pictures: int = 4
    lpips: bool = True


def _schedule(steps: int, rate: float = 2e-3) -> Schedule:
    return Schedule(steps, batch_size=4, learning_rate=rate, weight_decay=0.1, optimizer="muon")


@dataclasses.dataclass(frozen=True)
class Settings:
    seed: int = 0
    autoencoder: str = ""
    data: Pictures = Pictures()
    steerer: Sizes = Sizes()
    regression: Schedule = _schedule(1500)
    decoder: Schedule = _schedule(1500, 3e-3)
    refinement: Schedule = _schedule(0, 1e-3)  # With no steps, the decoder is left out too.
    flow: Schedule = _schedule(500)
    linear: Schedule = _schedule(500)
    paired_flow: Schedule = _schedule(500)
    evaluation: Evaluation = Evaluation()
    cache: Caching = Caching()
    run: Running = Running(validation_steps=500)

    @property
    def encoder_name(self) -> str:
        """Without the folders of its author's machine, since a steerer is made to be shared."""
        path = os.path.expanduser(self.autoencoder)
        return os.path.basename(os.path.abspath(path)) if os.path.isdir(path) else self.autoencoder

    def schedules(self) -> dict[str, Schedule]:
        return {name: x for name, x in vars(self).items() if isinstance(x, Schedule)}


class OwnParts(NamedTuple):
    """Functions in any framework, which a config file may bring in place of our autoencoder."""

    encode: Any
    decode: Any


# Fields of the sections shared with multi-view runs, for which a steerer has no use.
_UNUSED = (".epochs", "cache.latents_gb", "run.dtype", "run.rematerialise")


def defaults() -> ConfigDict:
    """A locked config with no encoder and no pictures chosen."""
    own = {name: placeholder(object) for name in OwnParts._fields}
    config = ConfigDict(sections.nested(Settings()) | {"own": own})
    for name in sections.flattened(config):
        if name.endswith(_UNUSED):
            del config[name]
    return config.lock()


def resolved(config: ConfigDict) -> tuple[Settings, OwnParts]:
    values = sections.flattened(config)
    own = OwnParts(*(values.pop(f"own.{name}", None) for name in OwnParts._fields))
    return checked(sections.replaced(Settings(), values)), own


def checked(settings: Settings) -> Settings:
    fields.check_fields(sections.flattened(sections.nested(settings)))
    if len(settings.steerer.blocks) != 2:
        raise UserError("steerer.blocks must be two numbers: before the action, and after it")
    limits.check(sum(settings.steerer.blocks), limits.DEPTH, "the sum of steerer.blocks")
    if settings.data.orbits < 1:
        raise UserError(f"data.orbits must be 1 or more, got {settings.data.orbits}")
    for name, plan in settings.schedules().items():
        if plan.steps < 1 and name != "refinement":
            raise UserError(f"{name}.steps must be 1 or more, got {plan.steps}")
        if plan.optimizer not in ("adamw", "muon") or plan.schedule not in ("constant", "decay"):
            raise UserError(f"{name} takes the optimizer adamw or muon, and constant or decay")
        devices.check_batch_size(f"{name}.batch_size", plan.batch_size, settings.run.accumulate)
    return settings
