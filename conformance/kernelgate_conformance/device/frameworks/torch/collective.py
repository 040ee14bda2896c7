"""Collectives. Each call is one rank's."""

from __future__ import annotations

from typing import Any

import torch
from torch import distributed

from kernelgate_conformance.device.attributes import around_ring
from kernelgate_conformance.device.frameworks import by_name
from kernelgate_conformance.device.tables import Calls


def _reduction(name: str) -> Any:
    return getattr(distributed.ReduceOp, name.replace("prod", "product").upper())


def all_gather(x: Any) -> Any:
    parts = [torch.empty_like(x) for _ in range(distributed.get_world_size())]
    distributed.all_gather(parts, x)
    return torch.stack(parts)


def all_reduce(x: Any, reduce: str) -> Any:
    result = x.clone()
    distributed.all_reduce(result, _reduction(reduce))
    return result


def all_to_all(x: Any) -> Any:
    result = torch.empty_like(x)
    distributed.all_to_all_single(result, x)
    return result


def broadcast(x: Any, source: int) -> Any:
    result = x.clone()
    distributed.broadcast(result, source)
    return result


def reduce_scatter(x: Any, reduce: str) -> Any:
    result = torch.empty_like(x[0])
    distributed.reduce_scatter(result, list(x.clone()), _reduction(reduce))
    return result


def send_recv(x: Any) -> Any:
    result = torch.empty_like(x)
    around_ring(distributed, x, result)
    return result


CALLS: Calls = by_name(all_gather, all_reduce, all_to_all, broadcast, reduce_scatter, send_recv)
