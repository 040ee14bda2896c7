"""Recurrent layers over a padded batch of sequences."""

from collections.abc import Callable
from typing import Any

import numpy as np

from kernelgate_conformance.dtypes import FLOATS
from kernelgate_conformance.inputs.draw import Call, Draw
from kernelgate_conformance.inputs.grid import LAYOUTS, Grid
from kernelgate_conformance.inputs.signature import Signature
from kernelgate_conformance.ops._layers import BOTH
from kernelgate_conformance.ops._stepwise import sigmoid, stepwise
from kernelgate_conformance.spec import Context, Op

FAMILY = "neural network"

#: Takes the gates' parts from the input and from the state, and the state. Returns the new state.
Cell = Callable[[Any, Any, list[Any]], list[Any]]

#: Batch, steps, input features and hidden features.
_SHAPES = {"one-step": (3, 1, 5, 4), "odd": (3, 4, 7, 5), "blocks": (2, 3, 16, 8)}


def _lstm_cell(given: Any, held: Any, state: list[Any]) -> list[Any]:
    enter, forget, candidate, leave = np.split(given + held, 4, -1)
    cell = sigmoid(forget) * state[1] + sigmoid(enter) * np.tanh(candidate)
    return [sigmoid(leave) * np.tanh(cell), cell]


def _gru_cell(given: Any, held: Any, state: list[Any]) -> list[Any]:
    given, held = np.split(given, 3, -1), np.split(held, 3, -1)
    reset, update = sigmoid(given[0] + held[0]), sigmoid(given[1] + held[1])
    candidate = np.tanh(given[2] + reset * held[2])
    return [(state[0] - candidate) * update + candidate]


def _layer(name: str, cell: Cell, gates: int, states: int) -> Op:
    def build(d: Draw) -> Call:
        batch, steps, inputs, hidden = d["shape"]
        directions, weights = 1 + d["bidirectional"], []
        for number in range(d["layers"] * directions):
            width = inputs if number < directions else directions * hidden
            for shape in ((width,), (hidden,), (), ()):
                scaled = d.values((gates * hidden, *shape)) / (4 * max(width, hidden) ** 0.5)
                weights.append(d.wrap(scaled, layout="contiguous"))
        state = [d.wrap(d.values((len(weights) // 4, batch, hidden)) / 4) for _ in range(states)]
        lengths = [steps - row % steps for row in range(batch)] if d["padded"] else None
        attrs = {"lengths": lengths, **d.pick("bidirectional")}
        return Call(
            {"x": d.tensor((batch, steps, inputs)), "state": state, "weights": weights}, attrs
        )

    def formula(
        x: Any, state: Any, weights: Any, lengths: Any, bidirectional: bool, case: Context
    ) -> list[Any]:
        """`weights` holds W_ih, W_hh, b_ih and b_hh for each layer and direction in turn."""
        steps, directions, finals = x.shape[1], 1 + bidirectional, []
        live = np.arange(steps) < np.reshape(lengths or [steps] * len(x), (-1, 1))
        for layer in range(0, len(weights) // 4, directions):
            outputs = []
            for number in range(layer, layer + directions):
                w_ih, w_hh, b_ih, b_hh = weights[4 * number : 4 * number + 4]
                given, now, found = x @ w_ih.T + b_ih, [each[number] for each in state], {}
                for t in range(steps)[:: 1 if number == layer else -1]:
                    new = cell(given[:, t], now[0] @ w_hh.T + b_hh, now)
                    now = [np.where(live[:, t, None], a, b) for a, b in zip(new, now, strict=True)]
                    found[t] = np.where(live[:, t, None], now[0], 0)
                outputs.append(np.stack([found[t] for t in range(steps)], 1))
                finals.append(now)
            x = np.concatenate(outputs, -1)
        return [x, *(np.stack(list(each)) for each in zip(*finals, strict=True))]

    grid = Grid(
        build,
        values=["ordinary"],
        shape=_SHAPES,
        layout=LAYOUTS[:3],
        layers=(1, 2),
        bidirectional=BOTH,
        padded=BOTH,
    )
    return Op(
        name, stepwise(formula), FLOATS, [grid], composite_dtypes=(), judges_given_calls=False
    )


_SEQUENCES = Signature(
    batch=lambda rows=2, steps=2, inputs=3, hidden=2: (rows, steps, inputs, hidden),
    costly=True,
    longest=19,
    large={"padded": False},
    lacks={
        "empty-steps": "Frameworks refuse a sequence with no steps.",
        **dict.fromkeys(("empty-inputs", "empty-hidden", "empty-weights"), "A layer has weights."),
        "empty-state": "It has a row for each layer and direction.",
    },
)

OPS = [_layer("gru", _gru_cell, 3, 1), _layer("lstm", _lstm_cell, 4, 2)]
SIGNATURES = {"gru": _SEQUENCES, "lstm": _SEQUENCES}
