"""Reading back a stage's TensorBoard log."""

import struct

from etils import epath
from tensorboardX.proto.event_pb2 import Event

# A record is its length, a checksum, the event, and another checksum.
_HEAD, _TAIL = struct.Struct("<QI"), 4


def read_scalars(folder: epath.Path) -> dict[str, dict[int, float]]:
    """Values by name and step. A resumed run's replace those that its predecessor logged."""
    scalars: dict[str, dict[int, float]] = {}
    for file in sorted(folder.glob("events.out.tfevents.*")):
        content, start = file.read_bytes(), 0
        while start + _HEAD.size <= len(content):
            length, _ = _HEAD.unpack_from(content, start)
            end = start + _HEAD.size + length
            if end > len(content):
                break  # A kill cut this record short.
            event = Event.FromString(content[start + _HEAD.size : end])
            for value in event.summary.value:
                name = value.tag.partition("/")[2]
                scalars.setdefault(name, {})[event.step] = value.simple_value
            start = end + _TAIL
    return scalars
