"""Clean environments to install kernelgate into, made without a network."""

import subprocess
import venv
from importlib.metadata import Distribution, distribution

from packaging.requirements import Requirement

PIP = ["-m", "pip", "--quiet", "--disable-pip-version-check"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index"]


def install(source, folder, frameworks=("mlx",)):
    """Beside it go only the libraries that it declares, frameworks and a builder, as links."""
    venv.create(folder, symlinks=True)
    into = [folder / "bin/python", *PIP, "install", *OFFLINE, "--no-compile", source]
    _link(folder, map(Requirement, ["pip", "hatchling"]))
    subprocess.run(into, cwd=folder, check=True)
    (installed,) = packages(folder).glob("kernelgate-*.dist-info")
    _link(folder, _applying(Distribution.at(installed).requires, frameworks))
    return folder


def _link(folder, wanted):
    for library in _needed(list(wanted)):
        for top in {file.parts[0] for file in library.files} - {"..", "__pycache__"}:
            if not (packages(folder) / top).exists():
                (packages(folder) / top).symlink_to(library.locate_file(top))


def packages(folder):
    return next(folder.glob("lib/*/site-packages"))


def _applying(lines, extras):
    return [
        wanted
        for wanted in map(Requirement, lines or ())
        if not wanted.marker or any(wanted.marker.evaluate({"extra": e}) for e in {"", *extras})
    ]


def _needed(wanted):
    seen = set()
    for each in wanted:
        if (key := (each.name.lower(), *sorted(each.extras))) not in seen:
            seen.add(key)
            library = distribution(each.name)
            assert each.specifier.contains(library.version, prereleases=True), each
            wanted += _applying(library.requires, each.extras)
            yield library
