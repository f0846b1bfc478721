"""The data as the page's script reads it (see page/data.js).

It is compressed, and in base64: four bytes of length, that much JSON, and then columns of float64. A column
holds the first byte of every value, then the second and so on, which compresses far better.
"""

import base64
import struct
import zlib
from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
import pyarrow as pa


def pack(facts: Mapping[str, Any], columns: Mapping[str, np.ndarray | pa.Array]) -> str:
    """A column of text is packed as the numbers of its distinct values."""
    coded = {name: it.dictionary_encode() for name, it in columns.items() if isinstance(it, pa.Array)}
    listed = [(name, coded[name].dictionary.to_pylist() if name in coded else None) for name in columns]
    head = msgspec.json.encode({**facts, "columns": listed})
    compressor = zlib.compressobj(3)
    packed = bytearray(compressor.compress(struct.pack("<I", len(head)) + head))
    for name, column in columns.items():
        values = coded[name].indices.to_numpy(zero_copy_only=False) if name in coded else column
        packed += compressor.compress(np.array(values, "<f8").view(np.uint8).reshape(-1, 8).T.tobytes())
    packed += compressor.flush()
    return base64.b64encode(packed).decode()
