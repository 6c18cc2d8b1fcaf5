"""The scalars of releases that kept them in TensorBoard's files alone."""

import contextlib
import struct

from etils import epath
from google.protobuf.message import DecodeError
from tensorboardX.proto.event_pb2 import Event

from rlf_jax.training import logs

# A record is its length, a checksum, the event, and another checksum.
_HEAD, _TAIL = struct.Struct("<QI"), 4


def read_scalars(folder: epath.Path) -> logs.Scalars:
    """Of each event file that has no table beside it, up to any damage."""
    scalars: logs.Scalars = {}
    for file in sorted(folder.glob(f"{logs.EVENTS}*")):
        if logs.table_of(file).exists():
            continue
        content, start = file.read_bytes(), 0
        with contextlib.suppress(DecodeError, struct.error):
            while True:
                length, _ = _HEAD.unpack_from(content, start)
                start += _HEAD.size
                event = Event.FromString(content[start : start + length])
                for value in event.summary.value:
                    if value.HasField("simple_value"):
                        name = value.tag.partition("/")[2]
                        scalars.setdefault(name, {})[event.step] = value.simple_value
                start = min(start + length + _TAIL, len(content))
    return scalars
