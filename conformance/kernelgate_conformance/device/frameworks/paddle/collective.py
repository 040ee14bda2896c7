"""Collectives. Each call is one rank's."""

from __future__ import annotations

from typing import Any

import numpy as np

import paddle
from kernelgate_conformance.device.attributes import around_ring
from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.messages import Unsupported
from kernelgate_conformance.device.tables import Calls
from paddle import distributed


def _reduction(name: str) -> Any:
    return getattr(distributed.ReduceOp, name.upper())


def _blank(x: Any) -> Any:
    """Made on the host, so that the device needs no kernel but the collective."""
    return paddle.to_tensor(np.zeros_like(x), place=paddle.get_device())


def _not_in_gloo(x: Any, name: str) -> None:
    if x.place.is_cpu_place():
        raise Unsupported(f"Paddle's gloo has no {name}")


def all_gather(x: Any) -> Any:
    parts: list[Any] = []
    distributed.all_gather(parts, x)
    return paddle.to_tensor(np.stack([each.numpy() for each in parts]))


def all_reduce(x: Any, reduce: str) -> Any:
    result = paddle.to_tensor(x.numpy())
    distributed.all_reduce(result, _reduction(reduce))
    return result


def all_to_all(x: Any) -> Any:
    _not_in_gloo(x, "all-to-all")
    result = _blank(x.numpy())
    distributed.alltoall_single(result, x)
    return result


def broadcast(x: Any, source: int) -> Any:
    result = paddle.to_tensor(x.numpy())
    distributed.broadcast(result, source)
    return result


def reduce_scatter(x: Any, reduce: str) -> Any:
    _not_in_gloo(x, "reduce-scatter")
    result = _blank(x.numpy()[:1])
    distributed.stream.reduce_scatter(result, x, _reduction(reduce))
    return paddle.to_tensor(result.numpy()[0, ...])


def send_recv(x: Any) -> Any:
    result = _blank(x.numpy())
    around_ring(distributed, x, result)
    return result


CALLS: Calls = by_name(all_gather, all_reduce, all_to_all, broadcast, reduce_scatter, send_recv)
