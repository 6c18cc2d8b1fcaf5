"""An image autoencoder of diffusers, for arrays whose channels come last."""

import dataclasses
import functools
import os
from typing import Any, Self

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.errors import UserError
from rlf_jax.steering import checkpoints
from rlf_jax.steering.arrays import as_array

Pictures = Float[Array, "batch height width 3"]
Latents = Float[Array, "batch rows columns channels"]

_PROBED_SIDE = 64  # Pixels: a whole number of any autoencoder's cells.
_OVERSHOOT = 0.25  # Resized and decoded pictures leave [0, 1] a little.


@dataclasses.dataclass(frozen=True, eq=False)
class AutoencoderKL:
    """Any image autoencoder of diffusers, or a video's on single frames. PyTorch runs it.

    Pictures are `[batch, height, width, 3]` in [0, 1], and latents are not scaled. Pixels beyond
    the last whole cell are left out. So with cells of 8 pixels, the latent of a picture 102 pixels
    wide shows its first 96, and a flip of that latent is a flip of those.

    Attributes:
        model: diffusers' own module, on a GPU if there is one.
    """

    model: Any

    @classmethod
    def load(
        cls, source: str | os.PathLike[str] = "stabilityai/sd-vae-ft-mse", dtype: str = "float32"
    ) -> Self:
        """It needs the extra `diffusers`.

        Args:
            source: A name on Hugging Face or a folder, of an autoencoder or of a whole pipeline.
                One file of an `AutoencoderKL`'s weights will do too.
            dtype: `float32`, or `bfloat16`, which is faster only on a processor that has it.
        """
        return cls(checkpoints.load(os.path.expanduser(source), dtype))

    @property
    def scaling_factor(self) -> Any:
        """What pipelines multiply its latents by, after taking `shift_factor` away.

        Where the config has `latents_std`, this has a value for each channel.
        """
        factor = self.model.config.get("scaling_factor", 1.0) or 1.0
        if np.isnan(factor):
            raise UserError("a file of weights without a config.json has no scaling_factor")
        return (
            factor if self.latents_std is None else factor / np.array(self.latents_std, np.float32)
        )

    @property
    def shift_factor(self) -> Any:
        """Where the config has `latents_mean`, this is that."""
        shift = self.model.config.get("shift_factor") or 0.0
        return shift if self.latents_mean is None else np.array(self.latents_mean, np.float32)

    @property
    def latents_mean(self) -> list[float] | None:
        return self.model.config.get("latents_mean")

    @property
    def latents_std(self) -> list[float] | None:
        return self.model.config.get("latents_std")

    @functools.cached_property
    def stride(self) -> int:
        """Pixels along the side of one latent cell."""
        grey = self._tensor(np.zeros((1, _PROBED_SIDE, _PROBED_SIDE, 3)))
        return _PROBED_SIDE // _mean(self.model.encode(grey)[0]).shape[-1]

    def encode(self, images: Any) -> Latents:
        """The posterior's means."""
        return _joined([_mean(posterior) for posterior in self._posteriors(images)])

    def moments(self, images: Any) -> Latents:
        """The posterior's means, then its log-variances, along the channels."""
        posteriors = self._posteriors(images)
        if not hasattr(posteriors[0], "logvar"):
            raise UserError(f"{type(self.model).__name__} gives no variances; use encode")
        halves = [_joined([getattr(x, name) for x in posteriors]) for name in ("mean", "logvar")]
        return jnp.concatenate(halves, axis=-1)

    def decode(self, z: Any) -> Pictures:
        """The pictures, which may leave [0, 1] a little."""
        z = _floats(z, "latents must be floats [batch, height, width, channels]")
        return _joined([self._decoded(rows) for rows in self._pieces(z)])

    def error_and_gradient(
        self, z: np.ndarray, images: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's mean squared error when it is decoded, and that error's gradient in `z`."""
        rows = self._tensor(z).requires_grad_()
        gaps = self._decoded(rows).clamp(0, 1) - self._tensor(images)
        errors = gaps.square().flatten(1).mean(dim=1)
        errors.sum().backward()
        return errors.detach().cpu().numpy(), _channels_last(rows.grad)

    def _posteriors(self, images: Any) -> list[Any]:
        images = _floats(images, "pictures must be floats [batch, height, width, 3]", channels=3)
        # Dark pictures in [-1, 1] have a negative mean, and others have deep shadows.
        too_low = images.mean() < -0.02 or np.quantile(images, 0.002) < -_OVERSHOOT
        if too_low or not np.quantile(images, 0.998) <= 1 + _OVERSHOOT:
            span = f"{images.min():.3g} to {images.max():.3g}"
            raise UserError(f"pictures must lie in [0, 1], and these go from {span}")
        height, width = (side // self.stride * self.stride for side in images.shape[1:3])
        if not height * width:
            raise UserError(f"pictures must have {self.stride} pixels a side or more")
        return [self.model.encode(x)[0] for x in self._pieces(2 * images[:, :height, :width] - 1)]

    def _decoded(self, z: Any) -> Any:
        return (self.model.decode(z)[0].float() + 1) / 2

    def _pieces(self, rows: np.ndarray) -> Any:
        # One picture fills a CPU, and its activations take hundreds of megabytes.
        return self._tensor(rows).split(1 if self.model.device.type == "cpu" else 8)

    def _tensor(self, rows: np.ndarray) -> Any:
        """With its channels first, and as a single frame if the model is for videos."""
        tensor = next(self.model.parameters()).new_tensor(rows).permute(0, 3, 1, 2)
        return tensor[:, :, None] if checkpoints.is_for_videos(self.model) else tensor


def _floats(x: Any, rule: str, channels: int | None = None) -> np.ndarray:
    x = np.asarray(as_array(x))
    has_shape = x.ndim == 4 and x.size and channels in (x.shape[-1], None)
    if not (has_shape and jnp.issubdtype(x.dtype, jnp.floating)):
        raise UserError(f"{rule}, got {x.dtype} {x.shape}")
    return x.astype(np.float32)


def _mean(posterior: Any) -> Any:
    """Some autoencoders, such as DC-AE, give the latent itself."""
    return posterior if hasattr(posterior, "shape") else posterior.mode()


def _channels_last(tensor: Any) -> np.ndarray:
    pictures = tensor[:, :, 0] if tensor.ndim == 5 else tensor
    return pictures.permute(0, 2, 3, 1).float().cpu().numpy()


def _joined(tensors: list[Any]) -> Array:
    return jnp.asarray(np.concatenate([_channels_last(tensor) for tensor in tensors]))
