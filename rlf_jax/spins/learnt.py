"""The pretrained model's view, for gaps so wide that little in two photographs can be matched."""

import jax
import numpy as np
from jaxtyping import Float, UInt8

from rlf_jax.data import poses
from rlf_jax.model import Model
from rlf_jax.runs import loading


class Guesser:
    """For pictures of any one shape, all taken from this elevation."""

    def __init__(self, elevation: float) -> None:
        self._model, self._elevation = loading.pretrained(), elevation
        self._predict = jax.jit(Model.predict_fused)

    def __call__(
        self, pictures: UInt8[np.ndarray, "sources h w 3"], azimuths: Float[np.ndarray, " sources"]
    ) -> UInt8[np.ndarray, "h w 3"]:
        """The view from azimuth 0."""
        _, height, width, _ = pictures.shape
        side = max(height, width, self._model.framing.size)
        top, left = (side - height) // 2, (side - width) // 2
        margins = [(0, 0), (top, side - height - top), (left, side - width - left), (0, 0)]
        sources, target = (poses.from_camera_degrees(a, self._elevation) for a in (azimuths, 0.0))
        view = self._predict(self._model, np.pad(pictures, margins, "edge"), target @ sources.mT)
        levels = np.rint(255 * np.asarray(view).clip(0, 1)).astype(np.uint8)
        return levels[top : top + height, left : left + width]
