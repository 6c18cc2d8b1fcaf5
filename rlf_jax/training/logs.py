"""A stage's log: events for TensorBoard, and their numbers again as a plain table."""

import contextlib
import io
import itertools
import math
import struct
import time
from collections.abc import Iterator, Mapping
from typing import Self

from etils import epath, epy
from google.protobuf.message import DecodeError
from PIL import Image

from rlf_jax.errors import UserError

with epy.lazy_imports():  # It imports PyTorch if it can, which opening a model need not wait for.
    from tensorboardX import record_writer
    from tensorboardX.proto import event_pb2, summary_pb2

_EVENTS, _TABLE = "events.out.tfevents.", "scalars."
PATTERNS = (f"{_EVENTS}*", f"{_TABLE}*.csv")
_FLUSH_SECONDS = 10
# A record is its length, a checksum, the event, and another checksum.
_HEAD, _TAIL = struct.Struct("<QI"), 4

Scalars = dict[str, dict[int, float]]  # By name and step.


class Writer:
    """Writes in the caller's thread, so that a full disk is an error and not a hang."""

    def __init__(self, folder: epath.Path, first_step: int) -> None:
        self._folder, self._first_step = folder, first_step
        self._flushed_at = time.monotonic()

    def __enter__(self) -> Self:
        with self._reporting_failures():
            self._folder.mkdir(parents=True, exist_ok=True)
            now = f"{time.time():.6f}"
            self._table = (self._folder / f"{_TABLE}{now}.csv").open("wb")
            self._table.write(b"step,name,value\n")
            self._records = record_writer.RecordWriter(str(self._folder / f"{_EVENTS}{now}"))
        self._write(file_version="brain.Event:2")
        # This hides what an interrupted run logged after its last checkpoint.
        self._write(step=self._first_step, session_log={"status": "START"})
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        with contextlib.suppress(OSError) if kind else self._reporting_failures():
            self._table.close()
            self._records.close()

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        rows = (f"{step},{tag.partition('/')[2]},{value:.9g}\n" for tag, value in values.items())
        with self._reporting_failures():
            self._table.write("".join(rows).encode())
        entries = [{"tag": tag, "simple_value": value} for tag, value in values.items()]
        self._write(step=step, summary={"value": entries})

    def picture(self, step: int, tag: str, image: Image.Image) -> None:
        image.save(png := io.BytesIO(), "PNG")
        encoded = summary_pb2.Summary.Image(
            height=image.height, width=image.width, encoded_image_string=png.getvalue()
        )
        self._write(step=step, summary={"value": [{"tag": tag, "image": encoded}]})
        self._flushed_at = -math.inf

    def _write(self, **content: object) -> None:
        event = event_pb2.Event(wall_time=time.time(), **content)
        with self._reporting_failures():
            self._records.write(event.SerializeToString())
            if time.monotonic() - self._flushed_at > _FLUSH_SECONDS:
                self._table.flush()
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


def read_scalars(folder: epath.Path) -> Scalars:
    """Up to any damage. A resumed run's values replace those that its predecessor logged."""
    scalars: Scalars = {}
    for file in sorted(folder.glob(f"{_EVENTS}*")):
        content, start = file.read_bytes(), 0
        with contextlib.suppress(DecodeError, struct.error):
            while True:
                length, _ = _HEAD.unpack_from(content, start)
                start += _HEAD.size
                event = event_pb2.Event.FromString(content[start : start + length])
                for value in event.summary.value:
                    if value.HasField("simple_value"):
                        name = value.tag.partition("/")[2]
                        scalars.setdefault(name, {})[event.step] = value.simple_value
                start = min(start + length + _TAIL, len(content))
    return scalars


def seconds(folder: epath.Path) -> float:
    """The training time that a stage's log accounts for."""
    rates = read_scalars(folder).get("steps_per_second", {})
    spans = itertools.pairwise([0, *sorted(rates)])
    return sum((end - start) / rates[end] for start, end in spans)
