"""A small gated block, as a customer might write it. It runs on any of Paddle's devices."""

import paddle
from paddle import nn


class Block(nn.Layer):
    def __init__(self, width):
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.gate, self.up = nn.Linear(width, 768), nn.Linear(width, 768)
        self.down = nn.Linear(768, width)

    def forward(self, x):
        hidden = self.norm(x)
        gated = nn.functional.silu(self.gate(hidden)) * self.up(hidden)
        return x + self.down(gated)


block = Block(64)
with paddle.no_grad():
    for _ in range(3):
        block(paddle.randn([2, 10, 64]))
