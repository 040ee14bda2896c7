"""`kernelgate record` on unchanged programs, and what their recordings then show."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from conformance.tests.given_calls import judge, kernelgate, record

TORCH_MODEL = """\
import torch
from torch import nn

secret = 0.123456
first, norm, last = nn.Linear(24, 96), nn.LayerNorm(96), nn.Linear(96, 50)
table = nn.Embedding(50, 24)
optimizer = torch.optim.Adam([p for m in (first, norm, last, table) for p in m.parameters()])
tokens = torch.arange(30).reshape(3, 10) + 11
labels = torch.where(tokens % 4 == 0, -100, tokens).flatten()
for step in range(12):
    x = first(table(tokens) + torch.tensor([secret] * 24))
    x = norm(x)
    x = nn.functional.gelu(x)
    loss = nn.functional.cross_entropy(last(x).transpose(0, 1).reshape(30, 50), labels)
    loss.backward()
    optimizer.step()
print("finished")
"""
PADDLE_MODEL = """\
import paddle
from paddle import nn

model = nn.Sequential(nn.Conv2D(3, 4, 3), nn.BatchNorm2D(4), nn.ReLU(), nn.MaxPool2D(2))
optimizer = paddle.optimizer.Momentum(0.1, parameters=model.parameters())
for step in range(3):
    y = model(paddle.randn([2, 3, 9, 9]))
    (y[:, 1:] * y[:, :-1]).mean().backward()
    optimizer.step()
"""


def named(calls, name):
    return [call for call in calls if call["function"].endswith(f".{name}")]


def test_a_torch_model_is_clean_and_a_fault_at_its_own_shape_is_named_with_its_line(conform):
    done, calls = record(TORCH_MODEL)
    assert (done.returncode, done.stdout) == (0, "finished\n")
    (gelu,) = named(calls, "gelu")
    assert (gelu["count"], gelu["source"]) == (12, "train.py:13")
    assert gelu["args"][0]["tensor"]["requires_grad"]
    assert named(calls, "reshape")[-1]["args"][0]["tensor"]["strides"] == [50, 500, 1]
    assert named(calls, "cross_entropy")[0]["args"][1]["tensor"]["masked"][0] == -100
    # Adam's step size is another float at every step.
    steps = [
        call for call in named(calls, "addcdiv_") if call["args"][0]["tensor"]["shape"] == [50]
    ]
    assert (len(steps), sum(call["count"] for call in steps)) == (4, 12)
    text = Path("calls.jsonl").read_text()
    assert "0.1234" not in text
    assert '"values"' not in text
    assert str(Path.cwd()) not in text

    clean = judge(conform, "--depth", "quick")
    assert clean.code == 0, clean.output
    assert f"All {len(calls)} distinct calls run right here." in clean.output
    assert {case["kind"] for case in clean.report["cases"]} == {"forward", "gradient"}

    own = conform(
        "--backend", "faulty:cpu", "--ops", "gelu", "--expectations", "shipped", fault="gelu-96"
    )
    assert own.code == 0
    faulty = judge(conform, "--depth", "quick", "--html", "out.html", fault="gelu-96,no-layer-norm")
    assert faulty.code == 1
    assert {case["op"] for case in faulty.having("failed")} == {"gelu"}
    for said in (faulty.output, Path("out.html").read_text()):
        assert "1 wrong, 1 missing" in said
        assert 0 < said.index("train.py:12") < said.index("train.py:13")
    assert "gelu: wrong; 12 calls, first at train.py:13" in faulty.output


@pytest.mark.parametrize("old", [False, True], ids=["this-python", "a-vendors-older-python"])
def test_a_paddle_training_step_is_recorded_and_clean(conform, old):
    python = os.environ.get("KERNELGATE_OLD_PYTHON") if old else sys.executable
    if not python:
        pytest.skip("KERNELGATE_OLD_PYTHON names no interpreter")
    done, calls = record(PADDLE_MODEL, python)
    assert done.returncode == 0, done.stderr
    for name in ("conv2d", "batch_norm", "max_pool2d", "momentum_", "__mul__", "__getitem__"):
        assert named(calls, name), name
    assert named(calls, "__mul__")[0]["args"][0]["tensor"]["strides"] == [36, 9, 3, 1]
    ran = judge(conform, "--python", python, "--depth", "quick", backend="paddle:cpu")
    assert ran.code == 0, ran.output
    assert "run right here" in ran.output
    judged = {kernel["name"] for kernel in ran.report["kernels"] if kernel["judged"]}
    assert judged >= {"conv2d", "conv2d_grad", "batch_norm_grad", "momentum"}


def test_the_call_that_crashes_is_kept_with_the_counts_before_it(conform):
    program = """\
import ctypes, torch
for _ in range(5):
    torch.ones(3).sin()
class Fatal(torch.Tensor):
    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        if function is torch.cos:
            ctypes.string_at(0)
        return super().__torch_function__(function, types, args, kwargs)
torch.cos(torch.ones(7).as_subclass(Fatal))
"""
    done, calls = record(program)
    assert done.returncode == 128 + signal.SIGSEGV
    assert named(calls, "sin")[0]["count"] == 5
    assert (calls[-1]["function"], calls[-1]["source"]) == ("torch.cos", "train.py:10")

    whole = Path("calls.jsonl").read_text()
    Path("calls.jsonl").write_text(whole[:-30])
    ran = judge(conform, "--depth", "quick")
    assert (ran.code, len(ran.having("passed"))) == (0, len(calls) - 1)
    assert f"line {len(calls) + 1} cannot be read" in ran.having("unsupported")[0]["reason"]


def test_a_program_with_no_call_says_so_and_spares_an_earlier_recording(conform, monkeypatch):
    earlier = json.dumps({"kernelgate_calls": 1}) + '\n{"function": "torch.rand"}\n'
    Path("calls.jsonl").write_text(earlier)
    Path("site").mkdir()
    Path("site/sitecustomize.py").write_text("print('the vendor was here')")
    monkeypatch.setenv("PYTHONPATH", "site")
    done, _ = record("pass")
    assert done.returncode == 2
    assert "made no call" in done.stderr
    assert done.stdout.count("the vendor was here") == 2  # in kernelgate, and in the program
    absent = kernelgate("record", "--output", "calls.jsonl", "--", "no-such-program")
    assert (absent.returncode, "could not run no-such-program" in absent.stderr) == (2, True)
    assert Path("calls.jsonl").read_text() == earlier
