"""Two tests with a JUnit report. The second is flaky for the usual reason: it has no seed."""

import sys
from xml.etree import ElementTree

import numpy as np


def test_seeded_mean() -> None:
    assert abs(np.random.default_rng(0).normal(size=10_000).mean()) < 0.05


def test_unseeded_mean() -> None:
    assert abs(np.random.default_rng().normal(size=100).mean()) < 0.1, "the mean is too far from 0"


suite = ElementTree.Element("testsuite", name="sampling")
for test in (test_seeded_mean, test_unseeded_mean):
    case = ElementTree.SubElement(suite, "testcase", classname="sampling", name=test.__name__)
    try:
        test()
        print(f"\033[32mpassed\033[0m {test.__name__}")
    except AssertionError as error:
        ElementTree.SubElement(case, "failure", message=str(error))
        print(f"\033[31mFAILED\033[0m {test.__name__}: {error}")
ElementTree.ElementTree(suite).write("sampling.xml")
sys.exit(suite.find("testcase/failure") is not None)
