"""Latents as pipelines store them, and the check that their shape is what the caller says."""

from typing import Any, Self

import flax.struct
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from rlf_jax.errors import UserError
from rlf_jax.steering.arrays import as_floats, when_known

LAYOUTS = ("NHWC", "NCHW")
# Of the latents of video models, whose axis of time stands where a picture's channels do.
_VIDEO_CHANNELS = (12, 16, 32, 48, 128)


class Scaling(flax.struct.PyTreeNode):
    """How stored latents relate to the encoder's: stored = (z - shift) * factor."""

    factor: Float[Array | np.ndarray, "1 1 1 #channels"]
    shift: Float[Array | np.ndarray, "1 1 1 #channels"]

    @classmethod
    def checked(cls, factor: Any, shift: Any, channels: int) -> Self:
        def by_channel(name: str, value: Any, default: float) -> Any:
            values = as_floats(name, default if value is None else value)
            if values.size not in (1, channels) or values.size != max(values.shape, default=1):
                raise UserError(
                    f"{name} must be one number, or one for each of {channels} channels"
                )
            return values.reshape(1, 1, 1, -1)

        def check(scaling: Scaling) -> None:
            if not np.all((scaling.factor > 0) & np.isfinite(scaling.factor + scaling.shift)):
                raise UserError("scaling_factor must be above 0, and shift_factor finite")

        scaling = cls(by_channel("scaling_factor", factor, 1), by_channel("shift_factor", shift, 0))
        when_known(check, scaling)
        return scaling

    def undone(
        self, stored: Float[Array, "batch height width channels"]
    ) -> Float[Array, "batch height width channels"]:
        """In float32, and in the encoder's own units."""
        return stored.astype(jnp.float32) / self.factor + self.shift


def check_shape(
    shape: tuple[int, ...], channels: int, layout: str | None, moments: bool, may_be_video: bool
) -> None:
    """Refuses a shape that does not have the steerer's channels, or may have them by chance."""
    if layout not in (*LAYOUTS, None):
        raise UserError(f"layout must be {' or '.join(LAYOUTS)}, got {layout!r}")

    def fits(layout: str, moments: bool) -> bool:
        return len(shape) > 2 and shape[-3 if layout == "NCHW" else -1] == channels << moments

    taken, other = LAYOUTS[::-1] if layout == "NCHW" else LAYOUTS
    if not fits(taken, moments):
        remedies = {
            f'layout="{other}"': (other, moments),
            f"moments={not moments}": (taken, not moments),
            f'layout="{other}" and moments={not moments}': (other, not moments),
        }
        advice = next((f"; give {text}" for text, how in remedies.items() if fits(*how)), "")
        raise UserError(
            f"this steerer's latents have {channels} channels, which {shape} does not have with "
            f'layout="{taken}" and moments={moments}{advice}'
        )
    if layout is None and fits(other, moments):
        raise UserError(
            f'{shape} may have its channels first or last; give layout="NCHW" or "NHWC"'
        )
    if 0 in shape[-3:]:
        raise UserError(f"the latents have no cells: their shape is {shape}")
    is_like_video = taken == "NCHW" and len(shape) > 4 and shape[-4] in (channels, *_VIDEO_CHANNELS)
    if may_be_video and is_like_video:
        raise UserError(
            f"{shape} may be a video's [batch, channels, frames, height, width]; give pictures' "
            "latents with one leading axis, or check=False"
        )
