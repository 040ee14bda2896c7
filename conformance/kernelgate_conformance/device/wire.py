"""Frames between two interpreters that may differ in their versions of Python and NumPy."""

from __future__ import annotations

import hashlib
import io
import math
import os
import pickle
import struct
from typing import Any, BinaryIO

import numpy as np

from kernelgate_conformance.device.messages import Response

#: Precedes the first frame, since a wrapper or a framework may print before we own stdout.
GREETING = b"\0kernelgate-device\0"
#: The host's reply to a fork's death. What it sent before this was meant for the dead one.
RESUME = b"\0kernelgate-resume\0"
HEADER = struct.Struct("<Q")
#: Long inputs repeat with this period where they can, and then travel as one period. It is a
#: prime, so that an index that wraps at a power of two lands on another value.
PERIOD = 1021


def _array(dtype: str, shape: tuple[int, ...], data: bytearray) -> Any:
    return np.ndarray(shape, dtype, data)


def _repeated(dtype: str, shape: tuple[int, ...], data: bytearray) -> Any:
    return repeat(np.frombuffer(data, dtype), shape)


def repeat(period: Any, shape: tuple[int, ...]) -> Any:
    size = math.prod(shape)
    rows = np.empty((-(-size // period.size), period.size), period.dtype)
    rows[:] = period
    return rows.reshape(-1)[:size].reshape(shape)


def _repeats(octets: Any, step: int) -> bool:
    """Looks at a few bytes first, since most arrays do not."""
    if octets.size < 4 * step or octets[:64].tobytes() != octets[step : step + 64].tobytes():
        return False
    return bool(octets[step:].tobytes().startswith(octets[:-step]))


class _Pickler(pickle.Pickler):
    def reducer_override(self, obj: Any) -> Any:
        # NumPy's own pickles name modules that moved in version 2.
        if isinstance(obj, np.ndarray):
            flat, rebuild = np.ascontiguousarray(obj).reshape(-1).view(np.uint8), _array
            if _repeats(flat, PERIOD * obj.itemsize):
                flat, rebuild = flat[: PERIOD * obj.itemsize], _repeated
            # A writable buffer is pickled with no copy, and comes back as a bytearray.
            data = pickle.PickleBuffer(flat.data) if flat.flags.writeable else bytearray(flat.data)
            return rebuild, (obj.dtype.str, obj.shape, data)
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


def digest(response: Response) -> bytes:
    """Stands for every bit of a response, and is the same on both sides."""
    outputs = [*response.outputs, *(response.again or ())]
    forms = [(each.dtype, each.data.dtype.str, each.data.shape) for each in outputs]
    words = {**vars(response), "outputs": forms, "again": response.again and len(response.again)}
    found = hashlib.sha256(ascii(words).encode())
    for each in outputs:
        found.update(np.ascontiguousarray(each.data).data)
    return found.digest()


def keep_freed_memory() -> None:
    """glibc gives freed memory back, to fault it in again, until it has freed a block this big."""
    np.empty(16 << 20, np.uint8)


def skip_to_resume(stream: BinaryIO) -> None:
    """Reads a byte at a time, so that the supervisor buffers nothing for later forks to inherit."""
    seen = b""
    while seen != RESUME and (byte := os.read(stream.fileno(), 1)):
        seen = (seen + byte)[-len(RESUME) :]


def read_frame(stream: BinaryIO) -> bytes:
    """The next message's pickle, which is empty once the other side has gone."""
    header = stream.read(HEADER.size)
    return stream.read(HEADER.unpack(header)[0]) if len(header) == HEADER.size else b""


def receive(stream: BinaryIO) -> Any:
    """The next message, or None once the other side has gone."""
    pickled = read_frame(stream)
    return pickle.loads(pickled) if pickled else None
