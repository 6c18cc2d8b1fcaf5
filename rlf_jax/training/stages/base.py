"""What a stage declares."""

import abc
import functools
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from jaxtyping import PRNGKeyArray

from rlf_jax.config.settings import Loss, Schedule, Settings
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
    """The class says where a stage stands in a run, and an instance trains it.

    An instance keeps only the parts that it builds from the settings. In each method, `model` is
    that of the stage that it builds on, or None.

    Attributes:
        name: Of its folders of checkpoints and logs.
        method: The name of the model that it completes, in scores and for `load`.
        needs: Every stage that it may build on, in order. With any, the encoder is frozen.
        section: The part of the config that schedules it.
        shaped_by: The beginnings of the names of the other fields that its weights depend on.
        stream: Stages with the same number draw the same batches.
        reads_images: False if cached latents are all that its objective needs.
        is_carried_over: Whether `start_from` gives it its first weights.
        objective: What it minimises.
        takes_over: The earlier stage, if any, whose weights it takes in place of training.
    """

    name: str
    method: str
    needs: "tuple[type[Stage], ...]" = ()
    section: str
    shaped_by: tuple[str, ...] = ()
    stream: int
    reads_images: bool = True
    is_carried_over: bool = False
    objective: Objective
    takes_over: str | None = None

    def __init__(self, settings: Settings) -> None:
        earlier = self.builds_on(settings)
        self._earlier = earlier(settings) if earlier else None
        self.plan = self.schedule(settings)

    @abc.abstractmethod
    def start(self, key: PRNGKeyArray, model: Any, statistics: Statistics) -> Weights:
        """Its weights before training."""

    @abc.abstractmethod
    def install(self, model: Any, weights: Weights) -> Model:
        """The model with those weights in place."""

    def foundation(self, weights: Mapping[str, Weights]) -> Model | None:
        """The model that it starts from, given the weights by stage."""
        return self._earlier.model(weights) if self._earlier else None

    def model(self, weights: Mapping[str, Weights]) -> Model:
        """The model that it completes."""
        return self.install(self.foundation(weights), weights[self.name])

    @classmethod
    def schedule(cls, settings: Settings) -> Schedule:
        return getattr(settings, cls.section)

    @classmethod
    def builds_on(cls, settings: Settings) -> "type[Stage] | None":
        """The stage whose model it adds to in this run."""
        return cls.needs[-1] if cls.needs else None

    @classmethod
    def is_used(cls, settings: Settings) -> bool:
        return cls.schedule(settings).is_used

    @classmethod
    def is_shaped_by(cls, field: str) -> bool:
        """Whether the field may no longer change once this stage has saved a checkpoint."""
        rates = ("batch_size", "learning_rate", "weight_decay", "schedule", "optimizer")
        return field.startswith((*cls.shaped_by, *(f"{cls.section}.{name}" for name in rates)))


@functools.cache
def configured(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """A partial that is the same object for the same options, so that JAX traces it once."""
    return functools.partial(function, **options)


def pixel_loss(loss: Loss) -> PixelLoss:
    return PixelLoss(loss.clipped, loss.edge_weight, loss.ssim_weight, loss.log_above)
