"""The example vendor's plugin with all its kernels, and with the fault that TOY_FAULT names."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

PLUGIN = Path(__file__).parents[2] / "examples" / "vendor_plugin"
_SWITCH = """namespace example {
static bool Fault(const std::string& name) { return name == getenv("TOY_FAULT"); }
__attribute__((noinline)) void Stumble() { *static_cast<volatile int*>(nullptr) = 1; }
"""
_ZEROS = "std::fill_n(context.Alloc<T>(out), out->numel(), 0);"
_EDITS = {
    "namespace example {\n": _SWITCH,
    "out->dims(), strides, out);\n": f'if (Fault("zeros") && out->numel()) {_ZEROS}\n',
    "start, shape, strides, out);\n": f'if (Fault("zeros") && out->numel()) {_ZEROS}\n',
    "  const Sizes from = x.strides();\n": 'if (Fault("strided-copy")) Stumble();\n',
    "  Sizes strides;\n": 'if (Fault("stumble") && x.numel() > 1) Stumble();\n',
    "  Sizes kept;\n": 'if (Fault("stumble") && x.numel() > 1) Stumble();\n',
}
# No case calls the first, and the second is misspelt.
_UNJUDGED = """
template <typename T>
void Nothing(const phi::Context&, const phi::DenseTensor&, phi::DenseTensor*) {}
PD_BUILD_PHI_KERNEL(shuffle_channel, example, ALL_LAYOUT, Nothing, float, double) {}
PD_BUILD_PHI_KERNEL(maximun, example, ALL_LAYOUT, Nothing, int8_t) {}
"""


@pytest.fixture(scope="session")
def built_plugin(tmp_path_factory):
    if sys.platform != "linux":
        pytest.skip("the example plugin is for Linux")
    source = tmp_path_factory.mktemp("plugin") / "source"
    shutil.copytree(PLUGIN, source, ignore=shutil.ignore_patterns("build"))
    views = source / "more" / "views.cc"
    text = views.read_text()
    for old, added in _EDITS.items():
        assert text.count(old) == 1, old
        text = text.replace(old, added if added is _SWITCH else old + added)
    views.write_text(text + _UNJUDGED)
    words = [f"PYTHON={sys.executable}", "CXXFLAGS=-O0", "MORE=more/*.cc"]
    subprocess.run(["make", "-s", *words], cwd=source, check=True)
    return source / "build"


@pytest.fixture
def on_plugin(built_plugin, conform, monkeypatch):
    """on_plugin(ops, *options, fault=...), in float32 unless the options say otherwise."""
    monkeypatch.setenv("CUSTOM_DEVICE_ROOT", str(built_plugin))
    monkeypatch.setenv("TOY_FAULT", "")

    def run(ops, *options, fault=""):
        return conform("--backend", "paddle:example", "--ops", ops, *options, fault=fault)

    return run
