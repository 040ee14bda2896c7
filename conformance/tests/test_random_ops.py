"""The statistical tests pass sound generators and catch faulty ones."""

import numpy as np
import pytest
from scipy.stats import binom

from kernelgate_conformance.answers import Holds
from kernelgate_conformance.catalog import find_op
from kernelgate_conformance.dtypes import DTYPES
from kernelgate_conformance.ops._statistics import improbable
from kernelgate_conformance.spec import Context

N = 65_539
CALLS = {
    "uniform": ([], {"shape": [N], "min": 0.0, "max": 1.0}),
    "normal": ([], {"shape": [N], "mean": 0.0, "std": 1.0}),
    "randint": ([], {"shape": [N], "low": 0, "high": 3 * 2**29}),
    "randperm": ([], {"n": N}),
    "bernoulli": ([np.full(N, 0.1)], {}),
    "dropout": ([np.ones(N)], {"p": 0.1, "training": True, "mode": "upscale_in_train"}),
}


def problems(op, draw, draws=2, **changes):
    args, attrs = CALLS[op]
    attrs = {**attrs, "draws": draws, "seed": 0, **changes}
    found = find_op(op).evaluate(args, attrs, Context(DTYPES["float32"]))
    rng = np.random.default_rng(0)
    outputs = [draw(rng) for _ in range(draws)]
    checks = [each for each in found if isinstance(each, Holds)]
    return [problem for each in checks if (problem := each.check(outputs, *each.arguments))]


SOUND = {
    "uniform": lambda rng: rng.random(N, np.float32),
    "normal": lambda rng: rng.standard_normal(N, np.float32),
    "randint": lambda rng: rng.integers(0, 3 * 2**29, N),
    "randperm": lambda rng: rng.permutation(N),
    "bernoulli": lambda rng: rng.random(N) < 0.1,
    "dropout": lambda rng: (rng.random(N) >= 0.1) / 0.9,
}
FAULTY = {
    "uniform shifted by 2%": lambda rng: np.minimum(rng.random(N) + 0.02, 1),
    "uniform from 16 bits": lambda rng: rng.integers(0, 2**16, N) / 2**16,
    "uniform with an unwritten tail": lambda rng: rng.random(N) * (np.arange(N) < N - 48),
    "normal 5% too wide": lambda rng: rng.standard_normal(N) * 1.05,
    "normal without tails": lambda rng: np.clip(rng.standard_normal(N), -2.9, 2.9),
    "normal repeated by block": lambda rng: np.resize(rng.standard_normal(2**14), N),
    "randint by modulo": lambda rng: rng.integers(0, 2**32, N) % (3 * 2**29),
    "randint through a float": lambda rng: (rng.random(N, np.float32) * (3 * 2**29)).astype(int),
    "randperm by 8-bit keys": lambda rng: np.argsort(rng.integers(0, 256, N), kind="stable"),
    "randperm in 16 bits": lambda rng: rng.permutation(N) % 2**16,
    "bernoulli a tenth too likely": lambda rng: rng.random(N) < 0.11,
    "dropout that keeps p": lambda rng: (rng.random(N) < 0.1) / 0.9,
    "dropout shared by neighbours": lambda rng: np.repeat(rng.random(N) >= 0.1, 2)[:N] / 0.9,
}


@pytest.mark.parametrize("op", SOUND)
def test_a_sound_generator_passes(op):
    assert problems(op, SOUND[op]) == []


@pytest.mark.parametrize("op", SOUND)
def test_a_generator_that_does_not_advance_is_caught(op):
    assert problems(op, lambda _: SOUND[op](np.random.default_rng(1)))


@pytest.mark.parametrize("fault", FAULTY)
def test_a_faulty_generator_is_caught(fault):
    assert problems(fault.split()[0], FAULTY[fault])


def test_a_sum_of_twelve_uniforms_is_not_normal():
    def twelve(rng):
        return sum(rng.random(2**20, np.float32) for _ in range(12)) - 6

    assert problems("normal", twelve, shape=[2**20])


def test_a_shuffle_that_moves_every_element_is_caught():
    def cycle(rng):
        order = rng.permutation(4)
        return np.roll(order, 1)[np.argsort(order)]

    assert problems("randperm", lambda rng: rng.permutation(4), 160, n=4) == []
    assert problems("randperm", cycle, 160, n=4)


@pytest.mark.parametrize("n", [15, 960, 2 * N])
@pytest.mark.parametrize("rate", [0.001, 0.1, 0.5])
def test_a_comparison_keeps_its_false_alarm_rate(n, rate):
    counts = np.arange(n + 1)
    assert binom.pmf(counts[improbable(counts, n, rate, rate)], n, rate).sum() <= 1e-12
