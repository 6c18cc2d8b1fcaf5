"""How far decoded images are from their targets."""

import dataclasses

import jax
import jax.numpy as jnp
from jaxtyping import Scalar

from rlf_jax.evaluation import metrics
from rlf_jax.model import Images


@dataclasses.dataclass(frozen=True)
class PixelLoss:
    """The mean squared error, which is all that the paper uses, and what may be added to it.

    Attributes:
        clipped: Overshooting pure black or white costs nothing.
        edge_weight: Of the squared error in the differences between neighbouring pixels.
        ssim_weight: Of 1 - SSIM.
        log_above: If above 0, a picture's loss grows only as its logarithm from about here on. So
            it follows the mean PSNR, and a few hard pictures do not drown out the rest.
    """

    clipped: bool = False
    edge_weight: float = 0.0
    ssim_weight: float = 0.0
    log_above: float = 0.0

    def __call__(self, images: Images, target: Images) -> Scalar:
        if not self.log_above:
            return self._mean(images, target)
        each = jnp.vectorize(self._mean, signature="(h,w,c),(h,w,c)->()")(images, target)
        return jnp.log1p(each / self.log_above).mean()

    def _mean(self, images: Images, target: Images) -> Scalar:
        shown = jnp.clip(images, 0, 1) if self.clipped else images
        # The gradient passes through the clip, so a pixel stuck at the wrong end recovers. The
        # other terms must not share this: they would push such a pixel outward without end.
        loss = jnp.square(images + jax.lax.stop_gradient(shown - images) - target).mean()
        if self.edge_weight:
            edges = (jnp.diff(shown - target, axis=axis) for axis in (-3, -2))
            loss += self.edge_weight * sum(jnp.square(edge).mean() for edge in edges)
        if self.ssim_weight:
            loss += self.ssim_weight * (1 - metrics.ssim(images, target).mean())
        return loss
