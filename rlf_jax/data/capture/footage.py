"""Frames of video files, which PyAV decodes."""

import contextlib
import itertools
import os
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from jaxtyping import Float, Int, UInt8
from PIL import Image

from rlf_jax import limits
from rlf_jax.data import images
from rlf_jax.data.pictures import Pictures, file_states
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError
from rlf_jax.terminal import progress_bar

# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_ANY_TAGS: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
_THUMBNAIL_SIDE = 128
_MOST_THUMBNAILS = 2048
_SEEK_PAST_SECONDS = 3
_HDR_TRANSFERS = (16, 18)  # PQ and HLG, as ITU-T H.273 numbers them.


class VideoPictures(Pictures):
    """For each video in turn, the frames that are shown at the given seconds."""

    block = 128

    def __init__(self, files: Sequence[pathlib.Path], times: Sequence[Sequence[float]]) -> None:
        self.files = files
        self._owners = np.repeat(np.arange(len(files)), [len(each) for each in times])
        self.times = np.concatenate(times)
        super().__init__(len(self.times), repr((file_states(files), times)))

    def survey(self) -> tuple[int, list[str]]:
        notes, grey = [], True
        for file in self.files:
            with _opened(file) as stream:
                frame = next(stream.container.decode(stream))
                grey &= np.ptp(_upright(stream, frame, _THUMBNAIL_SIDE), axis=-1).max() <= 2
                if frame.color_trc in _HDR_TRANSFERS:
                    notes.append(f"{file} is HDR, and will look pale; record or export it as SDR")
        return 1 if grey else 3, notes

    def load(
        self, indices: Int[np.ndarray, " n"], framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "n size size channels"]:
        loaded = np.empty((len(indices), framing.size, framing.size, channels), np.uint8)
        for owner in np.unique(self._owners[indices]):
            rows = np.flatnonzero(self._owners[indices] == owner)
            rows = rows[np.argsort(self.times[indices[rows]])]
            pictures = _frames_at(self.files[owner], self.times[indices[rows]].tolist())
            for row, picture in zip(rows, pictures, strict=True):
                loaded[row] = images.framed(Image.fromarray(picture), framing, channels)
        return loaded


def thumbnails(file: pathlib.Path) -> tuple[Float[np.ndarray, " n"], UInt8[np.ndarray, "n h w 3"]]:
    """The seconds and small upright pictures of all frames, or of every nth in a long video."""
    times: list[float] = []
    pictures: list[np.ndarray] = []
    stride, count = 1, 0
    with (
        _opened(file) as stream,
        progress_bar(f"watching {file.name}", "frame", total=stream.frames or None, delay=2) as bar,
    ):
        limits.check(stream.frames, limits.VIDEO_FRAMES, f"the number of frames in {file}")
        scaler = VideoReformatter()
        for count, frame in enumerate(stream.container.decode(stream), start=1):
            limits.check(count, limits.VIDEO_FRAMES, f"the number of frames in {file}")
            bar.update()
            if frame.time is None:
                raise UserError(f"{file} has frames without a time; convert it to MP4")
            if (count - 1) % stride == 0 and (not times or frame.time > times[-1]):
                times.append(frame.time)
                pictures.append(_upright(stream, frame, _THUMBNAIL_SIDE, scaler))
            if len(times) > _MOST_THUMBNAILS:
                times, pictures, stride = times[::2], pictures[::2], 2 * stride
    if count < 3 or len({picture.shape for picture in pictures}) > 1:
        raise UserError(f"{file} has fewer than 3 frames, or frames of several shapes")
    return np.array(times), np.stack(pictures)


def _frames_at(file: str | os.PathLike[str], times: list[float]) -> Iterator[np.ndarray]:
    with _opened(file) as stream:
        frames: Iterator[Any] = stream.container.decode(stream)
        frame = next(frames)
        for time in times:
            if time - frame.time > _SEEK_PAST_SECONDS:
                frames = _frames_from(stream, time)
            if frame.time < time:
                frame = next((later for later in frames if later.time >= time), None)
            if frame is None:
                raise UserError(f"{file} is damaged: it has no frame at {time:.2f} s")
            yield _upright(stream, frame)


def _frames_from(stream: Any, time: float) -> Iterator[Any]:
    """Frames from a keyframe at or before `time`. Some containers overshoot when they seek."""
    for target in (time, time - 10, 0):
        stream.container.seek(int(max(target, 0) / stream.time_base), stream=stream)
        frames = stream.container.decode(stream)
        if (first := next(frames, None)) is not None and first.time <= time:
            return itertools.chain([first], frames)
    return iter(())


def _upright(stream: Any, frame: Any, longest: int = 0, scaler: Any = None) -> np.ndarray:
    """RGB with square pixels, turned by the rotation tag, at most `longest` pixels long.

    At full size it keeps an alpha channel too.
    """
    width, height = frame.width * float(stream.sample_aspect_ratio or 1), frame.height
    scale = min(1, longest / max(width, height)) if longest else 1
    size = max(1, round(scale * width)), max(1, round(scale * height))
    # Exact arithmetic gives the same pixels, and so the same fingerprint, on any processor.
    exact = Interpolation.AREA | Interpolation.ACCURATE_RND | Interpolation.BITEXACT
    scaler = scaler or VideoReformatter()
    has_alpha = not longest and any(part.is_alpha for part in frame.format.components)
    layout = "rgba" if has_alpha else "rgb24"
    scaled = scaler.reformat(frame, *size, format=layout, interpolation=exact, threads=1)
    return np.rot90(scaled.to_ndarray(), round(frame.rotation / 90)).copy()


@contextlib.contextmanager
def _opened(file: str | os.PathLike[str]) -> Iterator[Any]:
    """The video stream. Any fault in it names the file."""
    try:
        # An absolute path cannot pass for a URL, whatever colons its name holds.
        with av.open(os.path.abspath(file), **_ANY_TAGS) as container:
            if not container.streams.video or container.streams.video[0].codec_context is None:
                raise UserError(f"{file} holds no pictures that FFmpeg can decode")
            stream = container.streams.video[0]
            pixels = stream.codec_context.width * stream.codec_context.height
            limits.check(pixels, limits.IMAGE_PIXELS, f"the number of pixels in a frame of {file}")
            stream.codec_context.thread_type = "AUTO"
            yield stream
    except av.FFmpegError as error:
        raise UserError(f"cannot read the video {file}: {error.strerror}") from error
