"""The container of glTF 2: its JSON, buffers, accessors and images."""

import base64
import struct
import urllib.parse
from typing import Any

import numpy as np
from PIL import Image

from rlf_jax import limits
from rlf_jax.render.meshes.source import Source

Json = dict[str, Any]

_COMPONENTS = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
_WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4, "MAT4": 16}
_COMPRESSIONS = {
    "KHR_draco_mesh_compression": "Draco",
    "EXT_meshopt_compression": "meshopt",
    "KHR_meshopt_compression": "meshopt",
}


class Document:
    def __init__(self, source: Source) -> None:
        content = source.file.read_bytes()
        self.source, self._binary = source, b""
        self._buffers: dict[int, bytes] = {}
        self._size = len(content)
        if content.startswith(b"glTF"):
            (length,) = struct.unpack_from("<I", content, 12)
            content, self._binary = content[20 : 20 + length], content[28 + length :]
        self.json: Json = _with_integers(limits.parse_json(content, "its JSON"))
        for accessor in self.json.get("accessors", []):
            limits.check(accessor["count"], limits.MESH_ELEMENTS, "a count in its header")
        if str(self.json.get("asset", {}).get("version")).startswith("1"):
            raise ValueError("it is glTF 1, and only glTF 2 is read")
        for extension in _COMPRESSIONS.keys() & set(self.json.get("extensionsRequired", [])):
            raise compressed(extension)

    def accessor(self, index: int) -> np.ndarray:
        """`[count, width]`, with normalised integers as fractions."""
        accessor = self.json["accessors"][index]
        shape = accessor["count"], _WIDTHS[accessor["type"]]
        dtype = np.dtype(_COMPONENTS[accessor["componentType"]])
        if "bufferView" in accessor:
            values = self._array(accessor, shape, dtype)
        else:  # Zeros take no room in the file, so nothing else would bound their number.
            most = max(limits.MESH_UNSTORED, self._size + sum(map(len, self._buffers.values())))
            limits.check(shape[0], most, "the number of values that it claims but does not store")
            values = np.zeros(shape, dtype)
        if sparse := accessor.get("sparse"):
            index_type = np.dtype(_COMPONENTS[sparse["indices"]["componentType"]])
            rows = self._array(sparse["indices"], (sparse["count"], 1), index_type)[:, 0]
            values = values.copy()
            values[rows] = self._array(sparse["values"], (len(rows), shape[1]), dtype)
        if accessor.get("normalized") and dtype.kind != "f":
            return np.maximum(values / np.iinfo(dtype).max, -1)
        return values

    def image(self, index: int) -> Image.Image | None:
        image = self.json["images"][index]
        name = image.get("name") or f"image {index}"
        if "bufferView" in image:
            return self.source.decoded(bytes(self._view(image["bufferView"])), name)
        if image["uri"].startswith("data:"):
            return self.source.decoded(_embedded(image["uri"]), name)
        return self.source.picture(urllib.parse.unquote(image["uri"]))

    def _array(self, place: Json, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray:
        view, start = self._view(place["bufferView"]), place.get("byteOffset", 0)
        row_bytes = shape[1] * dtype.itemsize
        stride = self.json["bufferViews"][place["bufferView"]].get("byteStride") or row_bytes
        if stride < row_bytes:
            raise ValueError("the rows of an accessor overlap: its byteStride is too small")
        if start + (shape[0] - 1) * stride + row_bytes > len(view):
            raise ValueError("it is truncated: a buffer is shorter than the file declares")
        return np.ndarray(shape, dtype, view, start, (stride, dtype.itemsize))

    def _view(self, index: int) -> memoryview:
        view = self.json["bufferViews"][index]
        if view["buffer"] not in self._buffers:
            self._buffers[view["buffer"]] = self._buffer(self.json["buffers"][view["buffer"]])
        start = view.get("byteOffset", 0)
        return memoryview(self._buffers[view["buffer"]])[start : start + view["byteLength"]]

    def _buffer(self, buffer: Json) -> bytes:
        if (uri := buffer.get("uri")) is None:
            return self._binary
        if uri.startswith("data:"):
            return _embedded(uri)
        if (file := self.source.locate(urllib.parse.unquote(uri))) is None:
            raise ValueError(f"its buffer {uri} is missing, or outside the data's folder")
        return file.read_bytes()


def compressed(extension: str) -> ValueError:
    return ValueError(
        f"it is compressed with {_COMPRESSIONS[extension]} ({extension}), which is not read; "
        "export it again without compression"
    )


def _with_integers(value: Any) -> Any:
    """The format lets an index or a count be written as 3.0."""
    if isinstance(value, dict):
        return {key: _with_integers(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_integers(item) for item in value]
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < 2**53
    return int(value) if is_whole else value


def _embedded(uri: str) -> bytes:
    return base64.b64decode(uri.partition(",")[2])
