"""Real models, as a user would run them: `python model_programs.py NAME [STEPS]`.

Each prints the CPU time of its last steps. The PyTorch ones need `transformers`, and download
their weights.
"""

import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

_WARM_UP = 2


def _paddle_step(model: Any, optimizer: Any, inputs: Any, labels: Any) -> Callable[[], None]:
    from paddle.nn import functional

    def step() -> None:
        functional.cross_entropy(model(inputs), labels).backward()
        optimizer.step()
        optimizer.clear_grad()

    return step


def resnet() -> Callable[[], None]:
    import paddle

    model = paddle.vision.models.resnet18()
    optimizer = paddle.optimizer.Momentum(0.01, parameters=model.parameters())
    return _paddle_step(model, optimizer, paddle.randn([2, 3, 224, 224]), paddle.to_tensor([3, 7]))


def transformer() -> Callable[[], None]:
    import paddle
    from paddle import nn

    layers = nn.TransformerEncoder(nn.TransformerEncoderLayer(256, 8, 1024, activation="gelu"), 4)
    model = nn.Sequential(nn.Embedding(8000, 256), layers, nn.Linear(256, 8000))
    optimizer = paddle.optimizer.AdamW(1e-4, parameters=model.parameters())
    return _paddle_step(model, optimizer, *(paddle.randint(0, 8000, [4, 48]) for _ in range(2)))


def _torch_step(model: Any, **inputs: Any) -> Callable[[], None]:
    import torch

    optimizer = torch.optim.SGD(model.train().parameters(), 1e-4)

    def step() -> None:
        model(**inputs).loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def distilgpt2() -> Callable[[], None]:
    import torch
    import transformers

    model = transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2")
    tokens = torch.randint(0, 50257, (1, 24))
    return _torch_step(model, input_ids=tokens, labels=tokens)


def vit() -> Callable[[], None]:
    import torch
    import transformers

    name = "google/vit-base-patch16-224"
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    return _torch_step(model, pixel_values=torch.randn(1, 3, 224, 224), labels=torch.tensor([5]))


MODELS = {"resnet": resnet, "transformer": transformer, "distilgpt2": distilgpt2, "vit": vit}

if __name__ == "__main__":
    one_step, seconds = MODELS[sys.argv[1]](), []
    for _ in range(int(sys.argv[2]) if sys.argv[2:] else 1):
        started = time.process_time()
        one_step()
        seconds.append(time.process_time() - started)
    print(f"step: {statistics.median(seconds[_WARM_UP:] or seconds)}")
