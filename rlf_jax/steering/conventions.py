"""Latents as pipelines keep them, and the checks that they are what the caller says."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.errors import UserError
from rlf_jax.groups.similarity import FeatureMaps

LAYOUTS = ("NHWC", "NCHW")


def as_array(x: Any) -> Any:
    """A PyTorch tensor as an array of the same dtype. Anything else is returned as it is."""
    if not hasattr(x, "detach"):
        return x
    # Through DLPack, since NumPy has no bfloat16; and copied, since the caller may write to it.
    return jnp.array(jnp.from_dlpack(x.detach().cpu().contiguous()), copy=True)


@dataclasses.dataclass(frozen=True)
class Convention:
    """How stored latents relate to the encoder's: stored = (z - shift_factor) * scaling_factor."""

    layout: str = "NHWC"
    scaling_factor: float | None = None
    shift_factor: float = 0.0
    moments: bool = False

    def __post_init__(self) -> None:
        if self.layout not in LAYOUTS:
            raise UserError(f"layout must be {' or '.join(LAYOUTS)}, got {self.layout!r}")
        if not (0 < self.factor < np.inf and np.isfinite(self.shift_factor)):
            raise UserError("scaling_factor must be above 0, and shift_factor finite")

    @property
    def factor(self) -> float:
        return 1.0 if self.scaling_factor is None else self.scaling_factor

    def to_maps(self, stored: Array) -> FeatureMaps:
        return jnp.moveaxis(stored, -3, -1) if self.layout == "NCHW" else stored

    def from_maps(self, maps: FeatureMaps) -> Array:
        return jnp.moveaxis(maps, -1, -3) if self.layout == "NCHW" else maps

    def as_encoded(self, maps: FeatureMaps, channels: int) -> FeatureMaps:
        """The means alone, in float32 and in the encoder's own units."""
        return maps[..., :channels].astype(jnp.float32) / self.factor + self.shift_factor

    def check_shape(self, shape: tuple[int, ...], channels: int) -> None:
        def fits(layout: str, moments: bool) -> bool:
            return len(shape) > 2 and shape[-3 if layout == "NCHW" else -1] == channels << moments

        if fits(self.layout, self.moments):
            return
        other = LAYOUTS[self.layout == "NHWC"]
        remedies = {
            f'layout="{other}"': (other, self.moments),
            f"moments={not self.moments}": (self.layout, not self.moments),
            f'layout="{other}" and moments={not self.moments}': (other, not self.moments),
        }
        advice = next((f"; give {text}" for text, how in remedies.items() if fits(*how)), "")
        raise UserError(
            f"this steerer's latents have {channels} channels, which {shape} does not have with "
            f'layout="{self.layout}" and moments={self.moments}{advice}'
        )

    def check_size(self, z: FeatureMaps, usual: Float[Array, " 2"]) -> None:
        """Refuses latents whose root mean square lies outside `usual`. Tracers have none.

        A `scaling_factor` of 1 is taken at its word, which settles it for unusual pictures.
        """
        if any(isinstance(x, jax.core.Tracer) for x in (z, usual)) or not z.size:
            return
        size, (least, most) = float(np.sqrt(np.mean(np.square(np.asarray(z))))), np.asarray(usual)
        if not np.isfinite(size):
            raise UserError("the latents hold NaN or infinite values")
        if self.scaling_factor != 1 and (size > most or 0 < size < least):
            stated = "" if self.scaling_factor is None else f" over {self.scaling_factor:g}"
            raise UserError(
                f"these latents{stated} have a root mean square of {size:.3g}, and the encoder's "
                f"have {least:.3g} to {most:.3g}; give as scaling_factor what they were "
                "multiplied by (0.18215 in Stable Diffusion's pipelines), or 1 if nothing"
            )
