"""Frames of video files, which PyAV decodes."""

import contextlib
import heapq
import itertools
import os
import pathlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from jaxtyping import Float, Int, UInt8
from PIL import Image

from rlf_jax import limits
from rlf_jax.data import images
from rlf_jax.data.capture import video_frames
from rlf_jax.data.pictures import Pictures, file_states
from rlf_jax.data.settings import Framing
from rlf_jax.errors import UserError
from rlf_jax.terminal import progress_bar

# Before version 19, PyAV refuses a file whose tags are not UTF-8 unless it is told otherwise.
_ANY_TAGS: Any = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
# FFmpeg's own decoders of these pass over WebM's alpha channel.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}
_THUMBNAIL_SIDE = 128
_MOST_THUMBNAILS = 2048
_SEEK_PAST_SECONDS = 3


class VideoPictures(Pictures):
    """For each video in turn, the frames that are shown at the given seconds."""

    block = 128

    def __init__(self, times: Mapping[pathlib.Path, Sequence[float]]) -> None:
        self.files = list(times)
        self._owners = np.repeat(np.arange(len(times)), [len(each) for each in times.values()])
        self.times = np.concatenate(list(times.values()))
        inputs = type(self).__name__, file_states(times), self.times.tolist()
        super().__init__(len(self.times), repr(inputs))

    def survey(self) -> tuple[int, list[str]]:
        for file in self.files:
            with _opened(file) as stream:
                first = video_frames.as_shown(stream, next(_decoded(stream)), _THUMBNAIL_SIDE)
            if np.ptp(np.asarray(first)[..., :3], axis=-1).max() > 2:
                return 3, []
        return 1, []

    def load(
        self, indices: Int[np.ndarray, " n"], framing: Framing, channels: int
    ) -> UInt8[np.ndarray, "n size size channels"]:
        loaded = np.empty((len(indices), framing.size, framing.size, channels), np.uint8)
        order = np.lexsort((self.times[indices], self._owners[indices]))
        for row, picture in zip(order, self.whole(indices[order]), strict=True):
            loaded[row] = images.framed(picture, framing, channels)
        return loaded

    def whole(
        self, indices: Int[np.ndarray, " n"], side: int | None = None
    ) -> Iterator[Image.Image]:
        """The frames of one video must be asked for in the order of their times."""
        for owner, run in itertools.groupby(indices, lambda index: int(self._owners[index])):
            with _opened(self.files[owner]) as stream:
                for frame in _frames_at(stream, self.times[list(run)].tolist()):
                    yield self._picture(stream, frame, side)

    def _picture(self, stream: Any, frame: Any, side: int | None) -> Image.Image:
        return video_frames.as_shown(stream, video_frames.in_srgb(frame), side)


def thumbnails(
    file: pathlib.Path, shown: Callable[..., Image.Image] = video_frames.as_shown
) -> tuple[Float[np.ndarray, " n"], UInt8[np.ndarray, "n h w 3"]]:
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
        for count, frame in enumerate(_decoded(stream), start=1):
            limits.check(count, limits.VIDEO_FRAMES, f"the number of frames in {file}")
            bar.update()
            if frame.time is None:
                raise UserError(f"{file} has frames without a time; convert it to MP4")
            if (count - 1) % stride == 0 and (not times or frame.time > times[-1]):
                times.append(frame.time)
                small = shown(stream, frame, _THUMBNAIL_SIDE, scaler)
                pictures.append(np.asarray(images.flattened(small, 1.0)))
            if len(times) > _MOST_THUMBNAILS:
                times, pictures, stride = times[::2], pictures[::2], 2 * stride
    if count < 3 or len({picture.shape for picture in pictures}) > 1:
        raise UserError(f"{file} has fewer than 3 frames, or frames of several shapes")
    return np.array(times), np.stack(pictures)


def _decoded(stream: Any) -> Iterator[Any]:
    """The frames from where the file stands, in the order in which they are shown."""
    decoder = stream.codec_context
    has_alpha = {key.lower(): tag for key, tag in stream.metadata.items()}.get("alpha_mode") == "1"
    if has_alpha and decoder.name in _ALPHA_DECODERS:
        decoder = av.CodecContext.create(_ALPHA_DECODERS[decoder.name], "r")
    stamps: list[int] = []
    for packet in stream.container.demux(stream):
        if _is_avi(stream) and packet.size:
            heapq.heappush(stamps, packet.dts if packet.pts is None else packet.pts)
        for frame in decoder.decode(packet):
            frame.time_base = stream.time_base
            if stamps:
                frame.pts = heapq.heappop(stamps)
            yield frame


def _is_avi(stream: Any) -> bool:
    """AVI stamps frames in the order of storing, which B-frames are not shown in."""
    return stream.container.format.name == "avi"


def _frames_at(stream: Any, times: list[float]) -> Iterator[Any]:
    frames = _decoded(stream)
    frame = next(frames)
    for time in times:
        if time - frame.time > _SEEK_PAST_SECONDS and not _is_avi(stream):
            frames = _frames_from(stream, time)
        if frame.time < time:
            frame = next((later for later in frames if later.time >= time), None)
        if frame is None:
            raise UserError(f"{stream.container.name} is damaged: it has no frame at {time:.2f} s")
        yield frame


def _frames_from(stream: Any, time: float) -> Iterator[Any]:
    """Frames from a keyframe at or before `time`. Some containers overshoot when they seek."""
    for target in (time, time - 10, 0):
        stream.container.seek(int(max(target, 0) / stream.time_base), stream=stream)
        frames = _decoded(stream)
        if (first := next(frames, None)) is not None and first.time <= time:
            return itertools.chain([first], frames)
    return iter(())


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
