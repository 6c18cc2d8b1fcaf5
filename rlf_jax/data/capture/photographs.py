"""Image files, each of which may have a mask and a warp."""

import hashlib
import os
import pathlib
from collections.abc import Sequence

import numpy as np
from jaxtyping import Int, UInt8

from rlf_jax.data import images
from rlf_jax.data.capture import masks
from rlf_jax.data.capture.cameras import Warp
from rlf_jax.data.pictures import StoredPictures, file_states
from rlf_jax.data.settings import Framing


class Photographs(StoredPictures):
    """`posed` says that a pose file came with the masks, so both belong to the stored pixels."""

    def __init__(
        self,
        files: Sequence[pathlib.Path],
        mask_files: Sequence[pathlib.Path | None],
        warps: Sequence[Warp | None] | None = None,
        posed: bool = False,
    ) -> None:
        self._masks = [file and os.fspath(file) for file in mask_files]
        self._warps, self._posed = warps or [None] * len(files), posed
        names = [os.fspath(file) for file in files]
        self.files = [*names, *filter(None, self._masks)]
        digest = hashlib.sha256(ascii((file_states(self.files), self._masks, posed)).encode())
        for index, warp in enumerate(self._warps):
            if warp:
                digest.update(
                    repr((index, warp.lens, warp.turn.tolist(), warp.half_frame)).encode()
                )
        super().__init__(len(names), digest.hexdigest(), lambda index: images.opened(names[index]))

    def reframes(self, index: int) -> bool:
        return self._warps[index] is not None

    def survey(self) -> tuple[int, list[str]]:
        channels, notes = super().survey()
        if (first := next(filter(None, self._masks), None)) and masks.looks_inverted(first):
            notes.append(
                f"the mask {first} is black in the middle and white around it; black is removed, "
                "so invert the masks or set data.masks=False"
            )
        return channels, notes

    def load(
        self, indices: Int[np.ndarray, " n"], framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "n size size channels"]:
        loaded = np.empty((len(indices), framing.size, framing.size, channels), np.uint8)
        for row, index in enumerate(indices.tolist()):
            mask, warp = self._masks[index], self._warps[index]
            with self._open(index) as stored:
                if mask:
                    images.draft(stored, 2 * framing.size, framing)
                image = masks.applied(stored, mask, self._posed) if mask else stored
                loaded[row] = (warp.apply if warp else images.framed)(image, framing, channels)
        return loaded
