"""What a process's last words say: where it crashed, and the lines worth showing."""

import re
from pathlib import Path

from kernelgate_conformance.device import wire

_SHOWN_BYTES, _LINE_BYTES = 1500, 160
_OURS = (
    f'  File "{Path(wire.__file__).parent}',
    "Extension modules:",
    "  [TimeInfo",
    "Error Message Summary",
)
#: What Paddle logs about its choice of kernels, which the report gives in other words.
_KERNEL_LOG = re.compile(
    r"^I\d{4} [\d:.]+ +\d+ (?:\w*api\w*|kernel_factory|data_transform)\.\w+:\d+\] "
    r'(?:\w+ kernel: \{"input"(?s:.*?)\]\}|.*)$',
    re.MULTILINE,
)
#: Paddle prints the innermost frame last, and PyTorch first.
_PADDLE_FRAME = re.compile(r"^\d+ {1,3}(\S.*[(:].*|\w+)$", re.MULTILINE)
_TORCH_FRAME = re.compile(r"^ ?frame #\d+: (.+) \+ 0x\w+ \(0x\w+ in (.+)\)$", re.MULTILINE)
_RUNTIME_LIBRARY = re.compile(
    r"/(libc[.-]|libc10\.|libpthread|libstdc|libgcc|libpython|python)[^/]*$"
)
_FRAMEWORK = re.compile(
    r"(paddle|phi|std|egr|common|pir|Eigen|google|pybind11|__\w+)::|\w+_ad_func$|\w+GradNode\w*::"
)
#: A plugin's kernel may be inlined into the wrapper that Paddle's C API puts around it.
_WRAPPED = re.compile(r"CustomKernelImpl<.*, &\(?(?:void )?([\w:]+)")
_TEMPLATE = re.compile(r"<[^<>]*>")


def crash_frame(stderr: str) -> str | None:
    """The innermost function of a vendor's, or else the framework's own kernel."""
    if frames := _TORCH_FRAME.findall(stderr.partition("\n\nSIG")[0]) or _TORCH_FRAME.findall(
        stderr
    ):
        named = [
            x for x, place in frames if "<unknown" not in x and not _RUNTIME_LIBRARY.search(place)
        ]
        return _function(named[0]) if named else None
    trace = stderr.rpartition("C++ Traceback")[2] if "C++ Traceback" in stderr else ""
    functions = [_function(frame) for frame in reversed(_PADDLE_FRAME.findall(trace))]
    vendors = [name for name in functions if not _FRAMEWORK.match(name)]
    return next(iter(vendors or [x for x in functions if re.match(r"phi::.*Kernel", x)]), None)


def _function(frame: str) -> str:
    """Without its types, so that one kernel has one name in every dtype."""
    if wrapped := _WRAPPED.search(frame):
        return wrapped[1]
    frame = frame.replace("(anonymous namespace)::", "")
    while (bare := _TEMPLATE.sub("", frame)) != frame:
        frame = bare
    return (frame.partition("(")[0].split() or ["?"])[-1][:200]


def last_lines(stderr: str) -> str:
    lines = _KERNEL_LOG.sub("", stderr).splitlines()
    kept = [x[:_LINE_BYTES] for x in lines if x.strip(" -") and not x.startswith(_OURS)]
    return "\n".join(kept)[-_SHOWN_BYTES:]
