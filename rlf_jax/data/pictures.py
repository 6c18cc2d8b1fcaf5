"""Pictures that have not been decoded or rendered yet."""

import abc
import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
from jaxtyping import Int, UInt8
from PIL import Image

from rlf_jax import limits
from rlf_jax.data import images
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError

Opener = Callable[[int], contextlib.AbstractContextManager[Image.Image]]
_SAMPLED = 4
_MADE_AT = 512  # The side of a picture that has no size of its own.
_ANIMATIONS = ("GIF", "PNG", "WEBP")  # In a JPEG or a TIFF, a second frame is a preview.


class Pictures(abc.ABC):
    """A numbered series of pictures, any of which can be produced on demand from any thread."""

    verb = "decoding"
    block = 64  # Pictures that are best produced together.
    files: Sequence[str | os.PathLike[str]] = ()  # The image and mesh files that they come from.

    def __init__(self, count: int, inputs: str) -> None:
        limits.check(count, limits.IMAGES, "the number of images")
        self.count = count
        self.inputs = inputs  # Changes whenever the pictures might.

    @abc.abstractmethod
    def survey(self) -> tuple[int, list[str]]:
        """How many channels the pictures need, and what their user should know about them."""

    @abc.abstractmethod
    def load(
        self, indices: Int[np.ndarray, " n"], framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "n size size channels"]:
        """The chosen pictures."""

    def whole(
        self, indices: Int[np.ndarray, " n"], side: int | None = None
    ) -> Iterator[Image.Image]:
        """The chosen pictures in their own shape: upright, in sRGB, and RGB or RGBA.

        With `side`, none is longer than that. Rendered and warped pictures are square.
        """
        for row in range(len(indices)):
            yield Image.fromarray(
                self.load(indices[row : row + 1], Framing(side or _MADE_AT), 3)[0]
            )

    def sizes(self, indices: Int[np.ndarray, " n"]) -> list[tuple[int, int]]:
        """The width and height of each of those whole pictures."""
        return [next(self.whole(indices[:1])).size] * len(indices)

    def fingerprint(self, pixel_digest: str, framing: Framing) -> str:
        """What identifies these pictures on any machine."""
        return pixel_digest


class StoredPictures(Pictures):
    """Pictures that Pillow opens, from files, a database or arrays."""

    def __init__(self, count: int, inputs: str, opener: Opener) -> None:
        super().__init__(count, inputs)
        self._open = opener

    @classmethod
    def from_files(cls, files: Sequence[str | os.PathLike[str]]) -> "StoredPictures":
        # Strings take a fraction of the memory of Path objects, which matters at millions.
        names = [os.fspath(file) for file in files]
        pictures = cls(len(names), file_states(names), lambda index: images.opened(names[index]))
        pictures.files = names
        return pictures

    def reframes(self, index: int) -> bool:
        """Whether something else than its centre and its shape decides what is kept of it."""
        return False

    def survey(self) -> tuple[int, list[str]]:
        grey, oblong, animated, sizes = 0, 0, 0, set()
        brightest: list[int] = []
        for index in range(self.count):
            with self._open(index) as image:
                grey += images.is_grey(image)
                oblong += image.width != image.height and not self.reframes(index)
                sizes.add(image.size)
                animated += image.format in _ANIMATIONS and getattr(image, "is_animated", False)
                if image.mode in images.WIDE_MODES and len(brightest) < _SAMPLED:
                    brightest.append(np.asarray(images.flattened(image, 0)).max())
        if 0 < max(brightest, default=0) <= 16:
            raise UserError("the 16-bit images are almost black; scale 8 or 12 bits up to 65535")
        notes = []
        if animated:
            notes.append(f"{animated} images are animations; only the first frame of each is read")
        if 0 < grey < self.count:
            notes.append(f"{grey} of {self.count} images are grey; all are read as colour")
        if len(sizes) > 1:
            notes.append(f"the images come in {len(sizes)} sizes; each is scaled to the same one")
        if oblong:
            notes.append(f"{oblong} images are not square; each is cropped or padded to a square")
        return 1 if grey == self.count else 3, notes

    def load(
        self, indices: Int[np.ndarray, " n"], framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "n size size channels"]:
        loaded = np.empty((len(indices), framing.size, framing.size, channels), np.uint8)
        for row, index in enumerate(indices.tolist()):
            with self._open(index) as image:
                loaded[row] = self._framed(index, image, framing, channels)
        return loaded

    def whole(
        self, indices: Int[np.ndarray, " n"], side: int | None = None
    ) -> Iterator[Image.Image]:
        for index in indices.tolist():
            if self.reframes(index):
                yield from super().whole(np.array([index]), side)
                continue
            with self._open(index) as image:
                if side:
                    image.draft(None, (side, side))
                picture = images.whole(self._cut_out(index, image), side)
            yield picture

    def sizes(self, indices: Int[np.ndarray, " n"]) -> list[tuple[int, int]]:
        sizes = []
        for index in indices.tolist():
            with self._open(index) as image:
                width, height = images.stored_size(image)
                sizes.append((height, width) if images.orientation(image) > 4 else (width, height))
        return sizes

    def _cut_out(self, index: int, image: Image.Image) -> Image.Image:
        """The picture, transparent wherever something else than the file says so."""
        return image

    def _framed(
        self, index: int, image: Image.Image, framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "size size channels"]:
        return images.framed(image, framing, channels)


class ArrayPictures(StoredPictures):
    """Pictures already in memory, each uint8 `[height, width, channels]`."""

    def __init__(self, arrays: Sequence[UInt8[np.ndarray, "_ _ _"]], inputs: str) -> None:
        super().__init__(len(arrays), inputs, lambda index: images.to_pillow(arrays[index]))


def file_states(files: Iterable[str | os.PathLike[str]]) -> str:
    """A digest that changes when any of the files is replaced or edited, without reading them."""
    digest = hashlib.sha256()
    for file in files:
        state = os.stat(file)
        identity = os.path.abspath(file), state.st_size, state.st_mtime_ns, state.st_ctime_ns
        digest.update(ascii(identity).encode())
    return digest.hexdigest()
