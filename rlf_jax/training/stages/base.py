"""What a stage declares."""

import abc
import functools
from collections.abc import Callable
from typing import Any, Protocol

from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import Schedule, Settings
from rlf_jax.flow.corrector import Scales
from rlf_jax.model import Model, PixelScales
from rlf_jax.training.objectives import Objective
from rlf_jax.training.pixel_loss import PixelLoss

# What a stage saves. The entry `params` is trained, and the others stay as they start.
Weights = dict[str, Any]

PIXEL_LOSS_FIELDS = ("loss.clipped", "loss.edge_weight", "loss.ssim_weight", "loss.log_above")


class Statistics(Protocol):
    """What a stage may measure on the training pairs before it starts."""

    def pixel_scales(self) -> PixelScales: ...

    def latent_scales(self, frozen: Model) -> Scales: ...


class Stage(abc.ABC):
    """In each method, `model` is made of the stages that this one needs: None if it needs none.

    Attributes:
        name: Of its folders of checkpoints and logs.
        method: The name of the model that it completes, in scores and for `load`.
        needs: Every stage that it builds on. With any, the encoder is frozen.
        section: The part of the config that schedules it.
        shaped_by: The beginnings of the names of the other fields that its weights depend on.
        stream: Stages with the same number draw the same batches.
        reads_images: False if cached latents are all that its objective needs.
        is_carried_over: Whether `start_from` gives it its first weights.
    """

    name: str
    method: str
    needs: tuple[str, ...] = ()
    section: str
    shaped_by: tuple[str, ...] = ()
    stream: int
    reads_images: bool = True
    is_carried_over: bool = False

    @abc.abstractmethod
    def start(
        self, key: PRNGKeyArray, model: Any, settings: Settings, statistics: Statistics
    ) -> Weights:
        """Its weights before training."""

    @abc.abstractmethod
    def install(self, model: Any, weights: Weights, settings: Settings) -> Model:
        """The model with those weights in place."""

    @abc.abstractmethod
    def objective(self, settings: Settings) -> Objective:
        """What it minimises."""

    def schedule(self, settings: Settings) -> Schedule:
        return getattr(settings, self.section)

    def builds_on(self, settings: Settings) -> tuple[str, ...]:
        """Those of `needs` that its model is made of in this run."""
        return self.needs

    def is_used(self, settings: Settings) -> bool:
        return True

    def takes_over(self, settings: Settings) -> str | None:
        """The earlier stage, if any, whose weights it takes in place of training its own."""
        return None

    def is_shaped_by(self, field: str) -> bool:
        """Whether the field may no longer change once this stage has saved a checkpoint."""
        rates = ("batch_size", "learning_rate", "weight_decay", "schedule", "optimizer")
        return field.startswith((*self.shaped_by, *(f"{self.section}.{name}" for name in rates)))


@functools.cache
def configured(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """A partial that is the same object for the same options, so that JAX traces it once."""
    return functools.partial(function, **options)


def pixel_loss(settings: Settings) -> PixelLoss:
    loss = settings.loss
    return PixelLoss(loss.clipped, loss.edge_weight, loss.ssim_weight, loss.log_above)
