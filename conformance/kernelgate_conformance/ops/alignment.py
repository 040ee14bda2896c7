"""Losses that sum over every alignment of a sequence with its labels."""

from typing import Any

import numpy as np

from kernelgate_conformance.autodiff.bounded import size
from kernelgate_conformance.autodiff.definitions import allowing
from kernelgate_conformance.autodiff.functions import logsumexp
from kernelgate_conformance.autodiff.traced import plain
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Build, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._stepwise import stepwise
from kernelgate_conformance.spec import Context, Op

FAMILY = "loss"

#: The logarithm of no path at all. Minus infinity would have no derivative.
_NEVER = -1e5
#: Batch, spare steps, labels and classes other than the blank.
_SHAPES = {"one-label": (2, 2, 1, 3), "odd": (3, 2, 3, 6), "alphabet": (2, 1, 2, 66)}


def _sequences(transducer: bool) -> Build:
    def build(d: Draw) -> Call:
        batch, spare, count, classes = d["shape"]
        # CTC needs a blank between two equal labels.
        steps = spare + (1 if transducer else 2 * count)
        blank = classes if d["blank"] == "last" else 0
        choices = 1 if d["labels"] == "repeated" else classes
        label = d.rng.integers(0, choices, (batch, count)) + (blank == 0)
        shorter = np.arange(batch) % 2 * (d["lengths"] == "ragged")
        attrs = {
            "label": d.wrap(label, "int32", "contiguous"),
            "input_lengths": d.wrap(steps - shorter * (steps > 1), "int64", "contiguous"),
            "label_lengths": d.wrap(count - shorter * (count > 0), "int64", "contiguous"),
        }
        shape = (batch, steps, count + 1) if transducer else (steps, batch)
        logits = d.tensor((*shape, classes + 1))
        return Call({"logits": logits}, {**attrs, "blank": blank, **d.pick("reduction")})

    return build


def _scores(logits: Any, length: int) -> Any:
    """Logarithms of probabilities, for paths of that length.

    A kernel takes a score's gradient as exp(alpha + beta - total), and each of those three is
    rounded at every step of a path.
    """
    scores = logits - logsumexp(logits, -1)
    reach = length * float(np.max(np.abs(plain(scores)), initial=0))
    error = 3 * length**0.5 * reach * scores.number.arithmetic.dtype.eps
    return allowing(scores, lambda gradient: error * size(gradient.value))


def _reduced(losses: Any, reduction: str) -> Any:
    return (
        losses
        if reduction == "none"
        else np.sum(losses) / (len(losses) if reduction == "mean" else 1)
    )


def _ctc(
    logits: Any,
    label: Any,
    input_lengths: Any,
    label_lengths: Any,
    blank: int,
    reduction: str,
    case: Context,
) -> Any:
    """`logits` is (step, batch, class). A mean first divides each loss by its count of labels."""
    scores, rows = _scores(logits, len(logits)), np.arange(len(label))
    path = np.full((len(label), 2 * label.shape[1] + 1), blank)
    path[:, 1::2] = label
    places = np.arange(path.shape[1])
    skips = (places >= 2) & (path != np.roll(path, 2, 1))
    alpha = np.where(places < 2, scores[0][rows[:, None], path], _NEVER)
    for t in range(1, len(scores)):
        before = np.where(places >= 1, np.roll(alpha, 1, 1), _NEVER)
        total = np.logaddexp(alpha, before)
        total = np.logaddexp(total, np.where(skips, np.roll(alpha, 2, 1), _NEVER))
        alpha = np.where(
            (t < input_lengths)[:, None], total + scores[t][rows[:, None], path], alpha
        )
    on_label = np.where(label_lengths > 0, alpha[rows, 2 * label_lengths - 1], _NEVER)
    losses = -np.logaddexp(alpha[rows, 2 * label_lengths], on_label)
    return _reduced(losses / label_lengths if reduction == "mean" else losses, reduction)


def _rnnt(
    logits: Any,
    label: Any,
    input_lengths: Any,
    label_lengths: Any,
    blank: int,
    reduction: str,
    case: Context,
) -> Any:
    """`logits` is (batch, step, labels so far, class)."""
    scores, rows = _scores(logits, sum(logits.shape[1:3])), np.arange(len(label))
    steps, places = scores.shape[1:3]
    alpha = {(0, 0): np.zeros_like(scores[:, 0, 0, 0])}
    for t, u in list(np.ndindex(steps, places))[1:]:
        ways = [alpha[t - 1, u] + scores[:, t - 1, u, blank]] if t else []
        ways += [alpha[t, u - 1] + scores[rows, t, u - 1, label[:, u - 1]]] if u else []
        alpha[t, u] = np.logaddexp(*ways) if t and u else ways[0]
    last = np.stack(list(alpha.values()))[(input_lengths - 1) * places + label_lengths, rows]
    return _reduced(-(last + scores[rows, input_lengths - 1, label_lengths, blank]), reduction)


def _op(name: str, formula: Any, transducer: bool) -> Op:
    grid = Grid(
        _sequences(transducer),
        # A mean over no labels is not defined.
        where=lambda row: (
            row["reduction"] != "mean" or (row["shape"][2] > 1 and row["shape"][0] > 0)
        ),
        values=("ordinary", "near-zero", "ties"),
        shape=_SHAPES,
        layout=LAYOUTS[:4],
        labels=("any", "repeated"),
        lengths=("full", "ragged"),
        blank=("first", "last"),
        reduction=("none", "sum", "mean"),
    )
    return Op(
        name,
        stepwise(formula),
        ("float32", "float64"),
        [grid],
        composite_dtypes=(),
        judges_given_calls=False,
    )


_ALIGNED = Signature(
    batch=lambda rows=2, spare=2, labels=2, classes=3: (rows, spare, labels, classes),
    costly=True,
    longest=19,
    large={"reduction": "none"},
    lacks={
        "empty-rows": "Frameworks refuse an empty batch.",
        "empty-labels": "Frameworks refuse it; a ragged batch has sequences with no labels.",
        "empty-classes": "A label names a class.",
    },
)

OPS = [_op("ctc_loss", _ctc, transducer=False), _op("rnnt_loss", _rnnt, transducer=True)]
SIGNATURES = {"ctc_loss": _ALIGNED, "rnnt_loss": _ALIGNED}
