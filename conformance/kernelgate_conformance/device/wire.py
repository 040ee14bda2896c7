"""Frames between two interpreters that may differ in their versions of Python and NumPy."""

from __future__ import annotations

import io
import os
import pickle
import struct
from typing import Any, BinaryIO

import numpy as np

#: Precedes the first frame, since a wrapper or a framework may print before we own stdout.
GREETING = b"\0kernelgate-device\0"
#: The host's reply to a fork's death. What it sent before this was meant for the dead one.
RESUME = b"\0kernelgate-resume\0"
HEADER = struct.Struct("<Q")


def _array(dtype: str, shape: tuple[int, ...], data: bytearray) -> Any:
    return np.ndarray(shape, dtype, data)


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        # NumPy's own pickles name modules that moved in version 2.
        if isinstance(obj, np.ndarray):
            flat = np.ascontiguousarray(obj).reshape(-1).view(np.uint8)
            # A writable buffer is pickled with no copy, and comes back as a bytearray.
            data = pickle.PickleBuffer(flat.data) if flat.flags.writeable else bytearray(flat.data)
            return _array, (obj.dtype.str, obj.shape, data)
        if isinstance(obj, np.generic):
            return type(obj.item()), (obj.item(),)
        return NotImplemented


def encode(message: Any) -> bytes:
    buffer = io.BytesIO()
    buffer.write(bytes(HEADER.size))
    _Pickler(buffer, protocol=5).dump(message)
    size = buffer.tell() - HEADER.size
    buffer.seek(0)
    buffer.write(HEADER.pack(size))
    return buffer.getvalue()


def skip_to_resume(stream: BinaryIO) -> None:
    """Reads a byte at a time, so that the supervisor buffers nothing for later forks to inherit."""
    seen = b""
    while seen != RESUME and (byte := os.read(stream.fileno(), 1)):
        seen = (seen + byte)[-len(RESUME) :]


def receive(stream: BinaryIO) -> Any:
    """The next message, or None once the other side has gone."""
    header = stream.read(HEADER.size)
    if len(header) < HEADER.size:
        return None
    return pickle.loads(stream.read(HEADER.unpack(header)[0]))
