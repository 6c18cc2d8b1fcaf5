"""One palette for all frames of a GIF."""

import numpy as np
import scipy
from jaxtyping import UInt8
from PIL import Image

CLEAR = 255  # The entry for what is transparent.
_MOST_EXACT, _LEAST_EXACT_SHARE = 32, 0.005


class Palette:
    """Made from a sample of pixels. A flat colour, such as a backdrop's, stays exact."""

    def __init__(self, sample: UInt8[np.ndarray, "pixels 3"]) -> None:
        _, firsts, counts = np.unique(_codes(sample), return_index=True, return_counts=True)
        commonest = np.argsort(-counts)[:_MOST_EXACT]
        exact = sample[firsts[commonest[counts[commonest] > _LEAST_EXACT_SHARE * len(sample)]]]
        rest = sample[~np.isin(_codes(sample), _codes(exact))]
        others = Image.fromarray(np.vstack([rest, exact])[None]).quantize(CLEAR - len(exact))
        self.colours = np.vstack([exact, np.array(others.getpalette(), np.uint8).reshape(-1, 3)])
        self._tree = scipy.spatial.KDTree(self.colours)
        self._nearest = np.full(2**24, CLEAR, np.uint8)  # Filled in as colours are met.

    def indexed(self, pixels: UInt8[np.ndarray, "h w 3"]) -> UInt8[np.ndarray, "h w"]:
        """The nearest entries. Pillow's own search drops two bits, and so turns white to grey."""
        codes = _codes(pixels)
        is_new = self._nearest[codes] == CLEAR
        new, firsts = np.unique(codes[is_new], return_index=True)
        self._nearest[new] = self._tree.query(pixels[is_new][firsts])[1]
        return self._nearest[codes]


def _codes(colours: UInt8[np.ndarray, "... 3"]) -> np.ndarray:
    red, green, blue = np.moveaxis(colours, -1, 0).astype(np.int32)
    return red << 16 | green << 8 | blue
