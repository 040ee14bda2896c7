"""A third party's backend: NumPy, with the fault that TOY_FAULT names on the device "card"."""

import ctypes
import os
import pickle
import signal
import socket
import sys
import time

import numpy as np

from kernelgate_conformance.device.adapter import Adapter
from kernelgate_conformance.device.messages import NoSuchDevice

STATE = {"fault": "", "poisoned": False, "calls": 0}


class Backend(Adapter):
    tables = ("toy_backend",)
    dtypes = ("int32", "float16", "float32", "float64")
    has_views = has_reversed_views = True

    def __init__(self, device):
        if device not in ("cpu", "card", "card:0", "card:1"):
            raise NoSuchDevice(f"no device {device!r}; present: cpu, card")
        super().__init__(device)
        self.survives_fork = not os.environ.get("TOY_NO_FORK")
        STATE["fault"] = os.environ.get("TOY_FAULT", "") if device != "cpu" else ""
        if STATE["fault"] == "deadlock":  # a runtime's handler, which keeps the process alive
            signal.signal(signal.SIGABRT, lambda *_: None)
        self.relaxations = tuple(os.environ.get("TOY_RELAXATIONS", "").split())
        print("toy runtime 1.0 loaded")

    def upload(self, data, dtype):
        if STATE["poisoned"]:
            raise RuntimeError("the card stopped responding")
        return np.array(data, order="C")

    def download(self, tensor):
        if STATE["fault"] == "narrow-copy" and tensor.dtype == np.float64:
            return tensor.astype(np.float32).astype(np.float64), "float64"
        return np.array(tensor), tensor.dtype.name

    def synchronize(self, outputs):
        if STATE["fault"] == "no-wait":
            raise RuntimeError("streams are not implemented")

    def cards(self):
        return 2

    def join(self, rank, ranks, folder, port):
        if STATE["fault"] == "no-meeting" and rank:
            raise RuntimeError("the link is down")
        with socket.socket(socket.AF_UNIX) as link:
            if rank == 0:
                link.bind(f"{folder}/link")
                link.listen()
            while rank and link.connect_ex(f"{folder}/link"):
                time.sleep(0.01)
            STATE.update(rank=rank, peer=(link if rank else link.accept()[0]).makefile("rwb"))

    def view(self, buffer, step, argument):
        if step == "index":
            return buffer[(*argument, ...)]
        return (np.transpose if step == "permute" else np.broadcast_to)(buffer, argument)


def die(fault):
    print("toy: launching add", file=sys.stderr, flush=True)
    if fault == "deadlock":
        signal.raise_signal(signal.SIGABRT)
        time.sleep(600)
    if fault == "segfault":
        ctypes.string_at(0)
    if fault == "abort":
        os.abort()
    if fault == "exit":
        os._exit(7)
    if fault == "hang":
        time.sleep(600)
    STATE["poisoned"] = True
    raise RuntimeError("launch failed")


def stall(executor, how):
    """Once this has been answered, the process dies or stops without reading on."""
    signal.signal(signal.SIGALRM, lambda *_: os.abort() if how == "dies" else time.sleep(600))
    signal.setitimer(signal.ITIMER_REAL, 0.2)


def with_wrong_numbers(result, fault):
    if fault == "tail" and result.size > 64:
        result.flat[-1] = 77
    if fault == "head" and result.size:
        result.flat[0] = 77
    if fault.startswith("ulps"):
        result = result + np.where(np.abs(result) < 100, int(fault[4:]) * np.spacing(result), 0)
    return np.array(result / 2 if fault == "halve" else result)


def add(x, y):
    fault = STATE["fault"]
    STATE["calls"] += 1
    if fault in ("segfault", "abort", "exit", "hang", "deadlock", "poison") and x.shape == (0, 3):
        die(fault)
    if fault == "delayed" and STATE["calls"] == 3:
        die("abort")
    if fault == "broadcasts-anything" and np.shape(y) == (4,):
        return x
    result = np.array(x + y)
    for each in fault.split("+"):
        result = with_wrong_numbers(result, each)
    if fault == "clobber" and x.size > 1 and x.flags.writeable:
        x[...] = 0
    if fault == "race" and result.size > 1 and STATE["calls"] % 2:
        result.flat[0] = 77
    return result.astype(np.float64) if fault == "dtype" else result


def add_in_place(x, y):
    x += y
    if STATE["fault"] == "spill" and x.base is not None:
        x.base.flat[0] = 1


def multiply(x, y):
    if STATE["fault"] == "narrow-number" and isinstance(y, float):
        y = float(np.float32(y))
    result = np.array(x * y)
    if STATE["fault"] == "flush":
        result[np.abs(result) < np.finfo(result.dtype).smallest_normal] *= 0
    return result


def factor(x):
    """As the multiplier sees it."""
    if STATE["fault"] == "tf32":
        return (np.array(x).view(np.uint32) & 0xFFFFE000).view(np.float32)
    if STATE["fault"] in ("int16", "int12") and np.isfinite(x).all() and x.any():
        step = float(np.abs(x).max()) / (2 ** (int(STATE["fault"][3:]) - 1) - 1)
        return np.round(x.astype(float) / step) * step
    return x


def matmul(x, y):
    return np.array(np.matmul(factor(x).astype(float), factor(y).astype(float)), x.dtype)


def magnitude(x):
    ignores_strides = STATE["fault"] == "strides" and not x.flags.c_contiguous
    return np.abs(x.ravel("K").reshape(x.shape) if ignores_strides else x)


def all_reduce(x, reduce):
    fault = STATE["fault"] if STATE["rank"] and x.shape == (1031,) else ""
    if fault in ("rank-dies", "rank-hangs"):
        die("abort" if fault == "rank-dies" else "hang")
    pickle.dump(x, STATE["peer"])
    STATE["peer"].flush()
    return x + pickle.load(STATE["peer"]) * (fault != "rank-is-wrong")


CALLS = {
    "all_reduce": all_reduce,
    "abs": magnitude,
    "add": add,
    "matmul": matmul,
    "multiply": multiply,
    "subtract": "numpy.subtract",
}
INPLACE = {"add": add_in_place}
