"""What a method declares, to get a row in a table."""

import dataclasses
from typing import Any, ClassVar

import flax.linen as nn
from jaxtyping import Array, Float, PRNGKeyArray, Scalar

from rlf_jax.groups import Group
from rlf_jax.groups.base import Elements
from rlf_jax.model import PixelScales
from rlf_jax.training.pixel_loss import PixelLoss

Pictures = Float[Array, "batch height width colours"]


@dataclasses.dataclass(frozen=True, eq=False)
class Task:
    """What every method is told of the table's data, and the pixel loss that ours trains with."""

    group: Group
    pixels: PixelScales
    distance: PixelLoss = dataclasses.field(default_factory=PixelLoss)

    @property
    def image_shape(self) -> tuple[int, ...]:
        return self.pixels.mean.shape

    def standardised(self, images: Pictures) -> Pictures:
        return (images - self.pixels.mean[None]) / self.pixels.spread

    def restored(self, standardised: Pictures) -> Pictures:
        return self.pixels.mean[None] + self.pixels.spread * standardised


class Method(nn.Module):
    """A Linen module that predicts other views. A subclass defines `predict`, and perhaps `loss`.

    Its fields become fields of the table's config, so they should be numbers, tuples or strings.

    Attributes:
        learning_rate: The peak of the same schedule as our autoencoder's.
        batch_size: Pairs in a step. Each is used both ways round.
        steps: Gradient steps. With 0, it trains on as many pairs as our model does.
        optimizer: `adamw` or `muon`.
        task: The table sets this. It has `group`, `image_shape`, `standardised(x)`, its inverse
            `restored(x)`, and `distance(x, target)`, which is our pixel loss.
        train: True while it trains, for Dropout and BatchNorm. The table sets this.
        suits: The kinds of views that it takes, from `in_plane`, `so2` and `so3`. Empty means any.
    """

    suits: ClassVar[tuple[str, ...]] = ()

    learning_rate: float = 1e-3
    batch_size: int = 32
    steps: int = 0
    optimizer: str = "adamw"
    task: Any = None
    train: bool = False

    def predict(self, sources: Pictures, g: Elements) -> Pictures:
        """The views at g = target_pose · source_pose⁻¹. Pictures are on [0, 1]."""
        raise NotImplementedError(f"{type(self).__name__} must define predict(sources, g)")

    def loss(self, sources: Pictures, g: Elements, targets: Pictures, key: PRNGKeyArray) -> Scalar:
        """What it minimises: by default, the distance of its predictions from the targets."""
        return self.task.distance(self.predict(sources, g), targets)

    def __call__(self, sources: Pictures, g: Elements, *targets_and_key: Any) -> Array:
        if targets_and_key:
            return self.loss(sources, g, *targets_and_key)
        return self.predict(sources, g)
