"""Every field of a steerer's config. docs/reference/steering.md describes them."""

import dataclasses
import os
from typing import Any, NamedTuple

from etils import epy
from ml_collections import ConfigDict
from ml_collections.config_dict import placeholder

from rlf_jax import limits
from rlf_jax.config import sections
from rlf_jax.config.settings import Caching, Running, Schedule
from rlf_jax.errors import UserError
from rlf_jax.steering.sizes import Sizes

with epy.lazy_imports():
    import jax

    from rlf_jax.config import fields


@dataclasses.dataclass(frozen=True)
class Pictures:
    path: str = ""
    image_size: int = 256
    most_pictures: int = 1000
    orbits: float = 1.0
    val_fraction: float = 0.1
    most_held_out: int = 100


@dataclasses.dataclass(frozen=True)
class Evaluation:
    pictures: int = 4
    lpips: bool = True


def _schedule(steps: int, rate: float = 2e-3, batch_size: int = 4) -> Schedule:
    return Schedule(
        steps, batch_size=batch_size, learning_rate=rate, weight_decay=0.1, optimizer="muon"
    )


@dataclasses.dataclass(frozen=True)
class Settings:
    seed: int = 0
    autoencoder: str = ""
    autoencoder_dtype: str = "float32"
    start_from: str = ""
    data: Pictures = Pictures()
    steerer: Sizes = Sizes()
    regression: Schedule = _schedule(1500)
    refinement: Schedule = _schedule(0, 1e-3)
    polishing: Schedule = _schedule(0, 2e-4, batch_size=1)
    flow: Schedule = _schedule(500)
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
    """Functions in any framework, which a config file may bring in place of `autoencoder`."""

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
    """With each batch rounded up to a size that all devices can share."""
    values = sections.flattened(sections.nested(settings))
    if not settings.steerer.lifting_width:
        del values["steerer.lifting_width"]
    fields.check_fields(values)
    if len(settings.steerer.blocks) != 2:
        raise UserError("steerer.blocks must be two numbers: before the motion, and after it")
    limits.check(sum(settings.steerer.blocks), limits.DEPTH, "the sum of steerer.blocks")
    if settings.data.most_held_out < 2:
        raise UserError("data.most_held_out must be 2 or more")
    pieces, sizes = jax.device_count() * settings.run.accumulate, {}
    for name, plan in settings.schedules().items():
        if plan.steps < 1 and name in ("regression", "flow") and not settings.start_from:
            raise UserError(f"{name}.steps must be 1 or more, unless start_from is given")
        if plan.optimizer not in ("adamw", "muon") or plan.schedule not in ("constant", "decay"):
            raise UserError(f"{name} takes the optimizer adamw or muon, and constant or decay")
        sizes[f"{name}.batch_size"] = -(-plan.batch_size // pieces) * pieces
    return sections.replaced(settings, sizes)
