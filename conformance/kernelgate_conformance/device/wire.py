"""Frames between two interpreters that may differ in their versions of Python and NumPy."""

from __future__ import annotations

import copyreg
import io
import math
import os
import pickle
import struct
from typing import Any, BinaryIO

import numpy as np

from kernelgate_conformance.device.messages import Response

try:
    from xxhash import xxh3_128 as _hash
except ImportError:  # a vendor's interpreter need have only NumPy and the framework
    from hashlib import sha256 as _hash  # type: ignore[assignment]

#: Precedes the first frame, since a wrapper or a framework may print before we own stdout.
GREETING = b"\0kernelgate-device\0"
#: The host's reply to a fork's death. What it sent before this was meant for the dead one.
RESUME = b"\0kernelgate-resume\0"
HEADER = struct.Struct("<Q")
#: Long inputs repeat with this period where they can, and then travel as one period. It is a
#: prime, so that an index that wraps at a power of two lands on another value.
PERIOD = 1021


def _repeated(shape: tuple[int, ...], dtype: str, data: bytearray) -> Any:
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


def _reduce_array(array: Any) -> Any:
    flat = np.ascontiguousarray(array).reshape(-1).view(np.uint8)
    rebuild: Any = np.ndarray
    if _repeats(flat, PERIOD * array.itemsize):
        flat, rebuild = flat[: PERIOD * array.itemsize], _repeated
    # A writable buffer is pickled with no copy, and comes back as a bytearray.
    data = pickle.PickleBuffer(flat.data) if flat.flags.writeable else bytearray(flat.data)
    return rebuild, (array.shape, array.dtype.str, data)


def _reduce_scalar(scalar: Any) -> Any:
    return type(scalar.item()), (scalar.item(),)


# NumPy's own pickles name modules that moved in version 2.
_REDUCERS = {
    **copyreg.dispatch_table,
    **dict.fromkeys(np.sctypeDict.values(), _reduce_scalar),
    np.ndarray: _reduce_array,
}


def encode(message: Any) -> bytes:
    buffer = io.BytesIO()
    buffer.write(bytes(HEADER.size))
    pickler = pickle.Pickler(buffer, protocol=5)
    pickler.dispatch_table = _REDUCERS
    pickler.dump(message)
    size = buffer.tell() - HEADER.size
    buffer.seek(0)
    buffer.write(HEADER.pack(size))
    return buffer.getvalue()


def digest(response: Response) -> bytes:
    """Stands for every bit of a response."""
    found = _hash()
    for each in response.outputs + (response.again or []):
        data = each.data
        found.update(f"{each.dtype} {data.itemsize} {data.shape};".encode())
        found.update(np.ascontiguousarray(data))  # type: ignore[arg-type]
    counts = len(response.outputs), response.again and len(response.again)
    words = response.status, response.message, response.form, response.overwritten, response.notes
    evidence = response.kernels, response.hidden and digest(response.hidden)
    found.update(ascii((counts, words, evidence)).encode())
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
