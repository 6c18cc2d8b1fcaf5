"""Every field of a config, as frozen values. docs/reference/configuration.md describes them.

The defaults here are the config's. A new field also needs its line in `runs/migrations/config.py`.
"""

import dataclasses
import re
from collections.abc import Mapping
from typing import Any, Self

from ml_collections import FrozenConfigDict

from rlf_jax.config import sections
from rlf_jax.data.settings import Augmentation, Rendering, Turntable

# The data's fingerprint stands for these, so they may change while the views stay the same.
# They go by the beginnings of their names.
READING_FIELDS = (
    *("data.path", "data.format", "data.masks", "data.warp", "data.check_poses", "data.turntable."),
    *("data.render.up", "data.render.find_up", "data.render.strict"),
)
# These name folders of the author's machine.
PATH_FIELDS = ("init_from", "start_from", "data.path", "cache.directory")


@dataclasses.dataclass(frozen=True)
class Data:
    path: str = ""
    format: str = "auto"
    image_size: int = 32
    crop: float = 1.0
    pad: bool = False
    background: float = 1.0
    masks: bool = True
    warp: bool = True
    check_poses: bool = True
    split_seed: int = 0
    ood_fraction: float = 0.05
    val_fraction: float = 0.1
    test_fraction: float = 0.1
    turntable: Turntable = Turntable()
    render: Rendering = Rendering()


@dataclasses.dataclass(frozen=True)
class Latent:
    group: str = "so2"
    max_degree: int = 8
    channels: int = 32
    elevation: float = 30.0


@dataclasses.dataclass(frozen=True)
class Fusion:
    sources: int = 1
    near: float = 0.0
    weighted: bool = True


def _sizes(**sizes: Any) -> Any:
    return dataclasses.field(default_factory=lambda: FrozenConfigDict(sizes))


@dataclasses.dataclass(frozen=True)
class Network:
    """Each architecture's sizes are the arguments of its modules."""

    architecture: str = "patch_mlp"
    patch_mlp: FrozenConfigDict = _sizes(
        patch=4,
        features=32,
        shortcut=False,
        encoder={"width": 256, "depth": 3},
        decoder={"width": 256, "depth": 3},
    )
    palette: FrozenConfigDict = _sizes(
        colours=6,
        frequencies=14,
        encoder={"width": 160, "depth": 3},
        decoder={"width": 160, "depth": 3},
    )
    field: FrozenConfigDict = _sizes(
        cells=16,
        patch=2,
        features=8,
        encoder={"widths": (32, 64, 96), "blocks": 2},
        decoder={"widths": (32, 64), "blocks": 1},
    )
    group_conv: FrozenConfigDict = _sizes(
        encoder={"rotations": 8, "features": 4},
        decoder={"patch": 4, "features": 16, "width": 256, "depth": 1, "shortcut": True},
    )
    plain_conv: FrozenConfigDict = _sizes(widths=(32, 64))
    unet: FrozenConfigDict = _sizes(widths=(64, 128, 256, 256), blocks=2, heads=8)
    vit: FrozenConfigDict = _sizes(
        patch=16,
        encoder={"depth": 12, "width": 768, "heads": 12},
        decoder={"depth": 6, "width": 256, "heads": 8},
    )


@dataclasses.dataclass(frozen=True)
class Velocity:
    architecture: str = "mlp"
    mlp: FrozenConfigDict = _sizes(width=256, depth=2)
    transformer: FrozenConfigDict = _sizes(width=128, depth=4, heads=8, hidden=512)
    unet: FrozenConfigDict = _sizes(width=256, heads=8, head_size=64)


@dataclasses.dataclass(frozen=True)
class OwnParts:
    """What the user brings in place of a built-in part. A stored run has only each one's name."""

    encoder: Any = None
    decoder: Any = None
    velocity: Any = None
    group: Any = None

    def names(self) -> dict[str, str]:
        given = {key: part for key, part in vars(self).items() if part is not None}
        return {key: x if isinstance(x, str) else _name(x) for key, x in given.items()}


@dataclasses.dataclass(frozen=True)
class Loss:
    equivariance_weight: float = 0.1
    reconstruction_weight: float = 0.1
    clipped: bool = True
    edge_weight: float = 0.3
    ssim_weight: float = 0.0
    log_above: float = 0.0


@dataclasses.dataclass(frozen=True)
class Schedule:
    steps: int
    batch_size: int
    learning_rate: float
    epochs: float = 0.0  # Counts only where steps is 0.
    weight_decay: float = 0.05
    schedule: str = "decay"
    optimizer: str = "adamw"

    @property
    def is_used(self) -> bool:
        return bool(self.steps or self.epochs)


@dataclasses.dataclass(frozen=True)
class Flow(Schedule):
    objective: str = "regression"
    sees_g: bool = True
    sees_start: bool = False
    sigma: float = 0.0
    solver: str = "euler"
    solver_steps: int = 1


@dataclasses.dataclass(frozen=True)
class Detail(Schedule):
    width: int = 32
    corrected: bool = True


@dataclasses.dataclass(frozen=True)
class Generative(Schedule):
    width: int = 32
    solver_steps: int = 4


@dataclasses.dataclass(frozen=True)
class Evaluation:
    pairs: int = 2000
    batch_size: int = 128
    lpips: bool = False
    report: bool = True


@dataclasses.dataclass(frozen=True)
class Caching:
    directory: str = ""
    images_gb: float = 20.0
    latents_gb: float = 1.0


@dataclasses.dataclass(frozen=True)
class Running:
    dtype: str = "float32"
    accumulate: int = 1
    rematerialise: bool = False
    checkpoint_seconds: float = 60.0
    log_steps: int = 50
    validation_steps: int = 1000
    profile: bool = False


@dataclasses.dataclass(frozen=True)
class Settings:
    seed: int = 0
    recipe: str = "default"
    init_from: str = ""
    start_from: str = ""
    formerly: str = ""
    frozen_decoder: bool = False
    data: Data = Data()
    augment: Augmentation = Augmentation()
    latent: Latent = Latent()
    fusion: Fusion = Fusion()
    network: Network = Network()
    velocity: Velocity = Velocity()
    own: OwnParts = OwnParts()
    loss: Loss = Loss()
    autoencoder: Schedule = Schedule(steps=8000, batch_size=32, learning_rate=1e-3)
    flow: Flow = Flow(steps=2000, batch_size=64, learning_rate=1e-3)
    finetune: Schedule = Schedule(steps=800, batch_size=32, learning_rate=1e-4)
    detail: Detail = Detail(steps=0, batch_size=2, learning_rate=1.5e-3, optimizer="muon")
    generative: Generative = Generative(0, batch_size=16, learning_rate=5e-3, optimizer="muon")
    evaluation: Evaluation = Evaluation()
    cache: Caching = Caching()
    run: Running = Running()

    def fields(self) -> dict[str, Any]:
        """The values by dotted name, as they are stored."""
        return sections.flattened(self.stored())

    def stored(self) -> dict[str, Any]:
        """Plain values for JSON. A part of the user's own is there by name alone."""
        return sections.nested(dataclasses.replace(self, own=OwnParts())) | {
            "own": self.own.names()
        }

    def differences(self, other: Self) -> dict[str, tuple[Any, Any]]:
        """The fields that differ, with the value here and the value there."""
        here, there = self.fields(), other.fields()
        both = {name: (here.get(name), there.get(name)) for name in sorted(here | there)}
        return {name: values for name, values in both.items() if values[0] != values[1]}

    def with_fields(self, values: Mapping[str, Any]) -> Self:
        """A copy with other values, given by dotted name."""
        return sections.replaced(self, values)


def _name(part: Any) -> str:
    from rlf_jax.groups import Group  # noqa: PLC0415 - a config is read before JAX is loaded

    # A group has no weights that could show a change, so its fields are part of its name.
    is_described = isinstance(part, Group) and dataclasses.is_dataclass(part)
    return (
        re.sub(r"\w+\.<locals>\.| at 0x\w+", "", repr(part))
        if is_described
        else type(part).__name__
    )
