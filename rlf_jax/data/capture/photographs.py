"""Image files, each of which may have a mask and a warp."""

import hashlib
import os
import pathlib
from collections.abc import Sequence

import numpy as np
from jaxtyping import UInt8
from PIL import Image

from rlf_jax.data import images
from rlf_jax.data.capture import masks
from rlf_jax.data.capture.cameras import Warp
from rlf_jax.data.pictures import StoredPictures, file_states
from rlf_jax.data.settings import Framing

# The black of a JPEG's or a network's mask. A whole picture would keep its colours under it.
_MASK_NOISE = 32


class Photographs(StoredPictures):
    """`posed` says that a pose file came with the masks, so both belong to the stored pixels."""

    def __init__(
        self,
        files: Sequence[pathlib.Path],
        mask_files: Sequence[pathlib.Path | None],
        warps: Sequence[Warp | None] | None = None,
        posed: bool = False,
    ) -> None:
        self._masks = [os.fspath(file) if file else None for file in mask_files]
        self._warps, self._posed = warps or [None] * len(files), posed
        names = [os.fspath(file) for file in files]
        self.files = [*names, *filter(None, self._masks)]
        self._inverted = masks.inverted_folders(filter(None, self._masks), posed)
        masking = self._masks, posed, self._inverted
        digest = hashlib.sha256(ascii((file_states(self.files), masking)).encode())
        for index, warp in enumerate(self._warps):
            if warp:
                digest.update(
                    repr((index, warp.lens, warp.turn.tolist(), warp.half_frame)).encode()
                )
        super().__init__(len(names), digest.hexdigest(), lambda index: images.opened(names[index]))

    def reframes(self, index: int) -> bool:
        return self._warps[index] is not None

    def _cut_out(self, index: int, image: Image.Image, floor: int = _MASK_NOISE) -> Image.Image:
        if not (mask := self._masks[index]):
            return image
        is_inverted = os.path.dirname(mask) in self._inverted
        return masks.applied(image, mask, self._posed, is_inverted, floor)

    def _framed(
        self, index: int, image: Image.Image, framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "size size channels"]:
        if self._masks[index]:
            images.draft(image, 2 * framing.size, framing)
        frame = warp.apply if (warp := self._warps[index]) else images.framed
        return frame(self._cut_out(index, image, floor=0), framing, channels)
