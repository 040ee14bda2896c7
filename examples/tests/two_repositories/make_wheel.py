"""Packs files into dist/NAME-VERSION-py3-none-any.whl: make_wheel.py NAME VERSION FILE..."""

import sys
import zipfile
from pathlib import Path

name, version, *paths = sys.argv[1:]
about = f"{name}-{version}.dist-info"
files = {path: Path(path).read_bytes() for path in paths}
files[f"{about}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
files[f"{about}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
files[f"{about}/RECORD"] = "".join(f"{path},,\n" for path in [*files, f"{about}/RECORD"])
Path("dist").mkdir(exist_ok=True)
with zipfile.ZipFile(f"dist/{name}-{version}-py3-none-any.whl", "w") as wheel:
    for path, content in files.items():
        wheel.writestr(path, content)
