"""From a decoded frame to the picture that a player shows, in sRGB."""

import functools
import threading
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

# As ITU-T H.273 numbers them.
_BT709, _UNSPECIFIED = 1, 2
_HDR_TRANSFERS = (16, 18)  # PQ and HLG.
_WIDE_PRIMARIES = (9, 11, 12)  # BT.2020, DCI-P3 and Display P3.
# Exact arithmetic gives the same pixels, and so the same fingerprint, on any processor.
_EXACT = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.BITEXACT
_converting = threading.Lock()


def in_srgb(frame: Any) -> Any:
    """The frame's pixels in sRGB's colours. Of HDR, light above a white sheet's is clipped."""
    if frame.colorspace == _UNSPECIFIED and min(frame.width, frame.height) > 576:
        frame.colorspace = _BT709  # As players take untagged HD.
    if frame.color_trc not in _HDR_TRANSFERS and frame.color_primaries not in _WIDE_PRIMARIES:
        return frame
    source = (
        f"video_size={frame.width}x{frame.height}:pix_fmt={frame.format.name}:time_base=1:"
        f"colorspace={frame.colorspace}:range={frame.color_range}"
    )
    with _converting:
        graph = _converter(source, frame.color_trc in _HDR_TRANSFERS)
        graph.push(frame)
        mapped = graph.pull()
        mapped.colorspace = _UNSPECIFIED
        return mapped


def as_shown(stream: Any, frame: Any, side: int | None = None, scaler: Any = None) -> Image.Image:
    """With square pixels, turned and mirrored by the display matrix, and at most `side` long."""
    width, height = frame.width * float(stream.sample_aspect_ratio or 1), frame.height
    scale = min(1, side / max(width, height)) if side else 1
    size = max(1, round(scale * width)), max(1, round(scale * height))
    scaler = scaler or VideoReformatter()
    scaled = scaler.reformat(frame, *size, format=_layout(frame), interpolation=_EXACT, threads=1)
    pixels = scaled.to_ndarray()
    if stored := frame.side_data.get("DISPLAYMATRIX"):
        # A stored point (x, y) is shown at (ax + cy, bx + dy).
        a, b, _, c, d = np.frombuffer(stored, np.int32)[:5].tolist()
        if abs(b) > abs(a):
            pixels, a, d = pixels.swapaxes(0, 1), c, b
        pixels = pixels[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return Image.fromarray(np.ascontiguousarray(pixels))


def _layout(frame: Any) -> str:
    return "rgba" if any(part.is_alpha for part in frame.format.components) else "rgb24"


@functools.lru_cache(maxsize=2)
def _converter(source: str, is_hdr: bool) -> Any:
    """FFmpeg takes seconds to build the table that maps the colours, so it is kept."""
    wanted = "out_primaries=bt709:intent=relative_colorimetric:flags=accurate_rnd+bitexact"
    graph = av.filter.Graph()
    graph.link_nodes(
        graph.add("buffer", source),
        graph.add("scale", wanted + ":out_transfer=iec61966-2-1" * is_hdr),
        # Any other format goes on through YUV, and comes back by the wrong matrix.
        graph.add("format", "rgba64le"),
        graph.add("buffersink"),
    ).configure()
    return graph
