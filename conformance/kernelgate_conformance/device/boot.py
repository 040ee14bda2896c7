"""The script that the vendor's interpreter runs.

It loads this package by its path, because adding the folder above it to sys.path would also
expose the host's NumPy and frameworks.
"""

import importlib.util
import os
import sys
from pathlib import Path


def main() -> None:
    here = Path(__file__).resolve().parent
    sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != here]
    if "kernelgate_conformance" not in sys.modules:
        spec = importlib.util.spec_from_file_location(
            "kernelgate_conformance", here.parent / "__init__.py"
        )
        assert spec is not None
        sys.modules[spec.name] = importlib.util.module_from_spec(spec)

    # Frameworks and kernels print, so the frames get descriptors of their own.
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    from kernelgate_conformance.device.serve import serve

    serve(requests, answers)


if __name__ == "__main__":
    main()
