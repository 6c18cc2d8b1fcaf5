"""A stage's TensorBoard log: writing it, and reading its numbers back."""

import contextlib
import io
import logging
import math
import struct
import time
from collections.abc import Iterator, Mapping
from typing import Self

from etils import epath
from google.protobuf.message import DecodeError
from PIL import Image
from tensorboardX import record_writer
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from rlf_jax.errors import UserError

FILES = "events.out.tfevents.*"
# A record is its length, a checksum, the event, and another checksum.
_HEAD, _TAIL = struct.Struct("<QI"), 4
_FLUSH_SECONDS = 10


class Writer:
    """Writes in the caller's thread, so that a full disk is an error and not a hang."""

    def __init__(self, folder: epath.Path, first_step: int) -> None:
        self._folder, self._first_step = folder, first_step
        self._flushed_at = time.monotonic()

    def __enter__(self) -> Self:
        with self._reporting_failures():
            self._folder.mkdir(parents=True, exist_ok=True)
            file = self._folder / FILES.replace("*", f"{time.time():.6f}")
            self._records = record_writer.RecordWriter(str(file))
        self._write(file_version="brain.Event:2")
        # This hides what an interrupted run logged after its last checkpoint.
        self._write(step=self._first_step, session_log=SessionLog(status=SessionLog.START))
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with contextlib.suppress(OSError) if kind else self._reporting_failures():
            self._records.close()

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        entries = [Summary.Value(tag=tag, simple_value=value) for tag, value in values.items()]
        self._write(step=step, summary=Summary(value=entries))

    def picture(self, step: int, tag: str, image: Image.Image) -> None:
        image.save(png := io.BytesIO(), "PNG")
        encoded = Summary.Image(
            height=image.height, width=image.width, encoded_image_string=png.getvalue()
        )
        self._write(step=step, summary=Summary(value=[Summary.Value(tag=tag, image=encoded)]))
        self._flushed_at = -math.inf

    def _write(self, **content: object) -> None:
        with self._reporting_failures():
            self._records.write(Event(wall_time=time.time(), **content).SerializeToString())
            if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
                self._records.flush()
                self._flushed_at = time.monotonic()

    @contextlib.contextmanager
    def _reporting_failures(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise UserError(
                f"cannot write the log in {self._folder}: {error.strerror or error}; "
                "the same command resumes from the last checkpoint"
            ) from error


def read_scalars(folder: epath.Path) -> dict[str, dict[int, float]]:
    """Values by name and step. A resumed run's replace those that its predecessor logged."""
    scalars: dict[str, dict[int, float]] = {}
    for file in sorted(folder.glob(FILES)):
        try:
            for event in _events(file.read_bytes()):
                for value in event.summary.value:
                    if value.HasField("simple_value"):
                        name = value.tag.partition("/")[2]
                        scalars.setdefault(name, {})[event.step] = value.simple_value
        except DecodeError:
            logging.getLogger(__name__).warning("%s is damaged; the rest of it is skipped", file)
    return scalars


def _events(content: bytes) -> Iterator[Event]:
    start = 0
    while start + _HEAD.size <= len(content):
        length, checksum = _HEAD.unpack_from(content, start)
        if checksum != record_writer.masked_crc32c(content[start : start + 8]):
            raise DecodeError
        end = start + _HEAD.size + length
        if end + _TAIL > len(content):
            return  # A kill cut this record short.
        record = content[start + _HEAD.size : end]
        if content[end : end + _TAIL] != struct.pack("<I", record_writer.masked_crc32c(record)):
            raise DecodeError
        yield Event.FromString(record)
        start = end + _TAIL
