"""PyTorch's CPU with the fault that TOY_FAULT names. The reference process never imports this."""

import os

import torch
from torch.nn import functional

from kernelgate_conformance.device.frameworks.torch.adapter import Backend as Torch


class Backend(Torch):
    pass


def _replace(owner, name, wrong):
    true = getattr(owner, name)
    setattr(owner, name, lambda *args, **kwargs: wrong(true(*args, **kwargs), *args))


def _last_is_zero(y):
    y = y.clone()
    y.view(-1)[-1] = 0
    return y


def _missing(*_):
    raise NotImplementedError("no kernel here")


class _WrongSlope(torch.autograd.Function):
    forward = staticmethod(lambda _, y: y.clone())
    backward = staticmethod(lambda _, gradient: gradient * 1.001)


_FAULTS = {
    "gelu-96": (functional, "gelu", lambda y, x: _last_is_zero(y) if 96 in x.shape else y),
    "entr": (torch.special, "entr", lambda y, *_: y * 1.0001),
    "entr-gradient": (torch.special, "entr", lambda y, *_: _WrongSlope.apply(y)),
    "strides": (torch.special, "entr", lambda y, x: y if x.is_contiguous() else y * 2),
    "linear-tail": (functional, "linear", lambda y, *_: _last_is_zero(y)),
    "other-order": (torch, "cdist", lambda _, a, b: (a[:, None] - b).flip(-1).norm(dim=-1)),
    "other-ties": (torch, "argsort", lambda _, x: x.numel() - 1 - x.flip(0).sort(stable=True)[1]),
    "wrong-index": (torch, "argsort", lambda y, _: y.roll(1)),
    "rand": (torch, "rand", lambda y, *_: y * 2),
    "no-layer-norm": (functional, "layer_norm", _missing),
    "running-mean": (functional, "batch_norm", lambda y, x, mean, *_: (mean.add_(0.01), y)[1]),
}
for _name in filter(None, os.environ.get("TOY_FAULT", "").split(",")):
    _replace(*_FAULTS[_name])
