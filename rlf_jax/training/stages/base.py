"""What a stage declares."""

import abc
import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, ClassVar, Protocol

from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import READING_FIELDS, Loss, Schedule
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


@dataclasses.dataclass
class Stage(abc.ABC):
    """One stage of one run. A subclass adds the parts of the config that it uses as fields.

    In each method, `model` is that of the stage that it builds on, or None.

    Attributes:
        plan: Its steps and its optimiser.
        earlier: The stage whose model it adds to. If there is one, the encoder is frozen.
        name: Of its folders of checkpoints and logs.
        method: The name of the model that it completes, in scores and for `load`.
        section: The part of the config that schedules it.
        shaped_by: The beginnings of the names of the other fields that its weights depend on.
        stream: Stages with the same number draw the same batches.
        reads_images: False if cached latents are all that its objective needs.
        is_carried_over: Whether `start_from` gives it its first weights.
    """

    plan: Schedule
    earlier: "Stage | None"

    name: ClassVar[str]
    method: ClassVar[str]
    section: ClassVar[str]
    shaped_by: ClassVar[tuple[str, ...]] = ()
    stream: ClassVar[int]
    reads_images: ClassVar[bool] = True
    is_carried_over: ClassVar[bool] = False

    @property
    @abc.abstractmethod
    def objective(self) -> Objective:
        """What it minimises."""

    @abc.abstractmethod
    def start(self, key: PRNGKeyArray, model: Any, statistics: Statistics) -> Weights:
        """Its weights before training."""

    @abc.abstractmethod
    def install(self, model: Any, weights: Weights) -> Model:
        """The model with those weights in place."""

    @property
    def takes_over(self) -> str | None:
        """The stage, if any, whose weights it takes in place of training."""
        return None

    @property
    def lineage(self) -> "list[Stage]":
        """The stages that its method is made of, itself last."""
        return [*self.earlier.lineage, self] if self.earlier else [self]

    def builds_on(self, name: str) -> bool:
        """Whether further training of that stage makes this one out of date."""
        return any(stage.name == name for stage in self.lineage[:-1])

    def foundation(self, weights: Mapping[str, Weights]) -> Model | None:
        """The model that it starts from, given the weights by stage."""
        return self.earlier.model(weights) if self.earlier else None

    def model(self, weights: Mapping[str, Weights]) -> Model:
        """The model that it completes."""
        return self.install(self.foundation(weights), weights[self.name])

    def is_shaped_by(self, field: str) -> bool:
        """Whether the field may no longer change once this stage has saved a checkpoint."""
        rates = ("batch_size", "learning_rate", "weight_decay", "schedule", "optimizer")
        own = (*self.shaped_by, *(f"{self.section}.{name}" for name in rates))
        return field.startswith(own) and not field.startswith(READING_FIELDS)


@functools.cache
def configured(function: Callable[..., Any], *arguments: Any, **options: Any) -> Callable[..., Any]:
    """A partial that is the same object for the same arguments, so that JAX traces it once."""
    return functools.partial(function, *arguments, **options)


def pixel_loss(loss: Loss) -> PixelLoss:
    return PixelLoss(loss.clipped, loss.edge_weight, loss.ssim_weight, loss.log_above)
