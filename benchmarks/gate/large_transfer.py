"""Peak memory while a huge log and a huge artifact pass through a worker and the service. Linux.

python -m benchmarks.gate.large_transfer [--mib 1024]
"""

import argparse
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import httpx
import psutil

KERNELGATE = [sys.executable, "-m", "kernelgate_cli"]
LIMIT_MIB = 200
PIPELINE = """
jobs:
  make:
    pool: cpu
    run: |
      yes "$(seq -s " " 200)" | head -c {size}
      head -c {size} /dev/urandom > wheel
      sha256sum wheel > wheel.sha256
    artifacts: [wheel, wheel.sha256]
  use:
    pool: cpu
    needs: [make]
    run: sha256sum --check wheel.sha256
"""


def peak_mib(pid: int) -> float:
    return int(re.findall(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[0]) / 1024


def submit(repository: Path, home: Path, size: int) -> float:
    """Runs the pipeline, following its log. Returns the peak memory of doing so."""
    (repository / ".kernelgate.yml").write_text(PIPELINE.format(size=size))
    author = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@localhost"]
    for step in (["init", "-q"], ["add", "-A"], [*author, "commit", "-qm", "Pipeline"]):
        subprocess.run(["git", *step], cwd=repository, check=True, capture_output=True)
    command = [*KERNELGATE, "submit", str(repository), "--home", str(home)]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as follower:
        _, status, usage = os.wait4(follower.pid, 0)
    if status:
        sys.exit("the pipeline failed")
    return usage.ru_maxrss / 1024


def download(api: httpx.Client, path: str) -> tuple[int, str]:
    size, digest = 0, hashlib.sha256()
    with api.stream("GET", path) as response:
        for chunk in response.raise_for_status().iter_bytes():
            size += len(chunk)
            digest.update(chunk)
    return size, digest.hexdigest()


def read_back(home: Path, attempt: int, size: int) -> None:
    url = f"{(home / 'url').read_text().strip()}/api/v1/attempts/{attempt}/"
    headers = {"Authorization": f"Bearer {(home / 'admin.token').read_text().strip()}"}
    with httpx.Client(base_url=url, headers=headers, trust_env=False, timeout=60) as api:
        checksum = api.get("artifacts/wheel.sha256").text.split()[0]
        if download(api, "artifacts/wheel") != (size, checksum):
            sys.exit("the artifact came back changed")
        if not size < download(api, "log.txt")[0] < size + 1000:
            sys.exit("the log is not whole")


def measure(folder: Path, size: int) -> dict[str, tuple[float, float]]:
    """By process, its peak after a tiny run and after the large one."""
    home, repository = folder / "home", folder / "repository"
    repository.mkdir()
    up = [*KERNELGATE, "up", "--home", str(home), "--port", "0", "--workers", "1"]
    with subprocess.Popen(up, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as service:
        try:
            assert service.stdout
            service.stdout.readline()
            peaks = []
            for attempt, each in ((1, 1024), (3, size)):
                follower = submit(repository, home, each)
                read_back(home, attempt, each)
                children = psutil.Process(service.pid).children()
                worker = next(child for child in children if "worker" in child.cmdline())
                peaks.append((peak_mib(service.pid), peak_mib(worker.pid), follower))
        finally:
            service.terminate()
    return dict(zip(("service", "worker", "submit"), zip(*peaks, strict=True), strict=True))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=1024)
    mib = parser.parse_args().mib
    started = time.monotonic()
    with tempfile.TemporaryDirectory() as folder:
        peaks = measure(Path(folder), mib * 2**20)
    print(f"Peak resident MiB   1 KiB  {mib} MiB")
    for name, (small, large) in peaks.items():
        print(f"{name:18}{small:7.0f}{large:10.0f}")
    print(f"{time.monotonic() - started:.0f} s, load {os.getloadavg()[0]:.1f}")
    return any(large >= LIMIT_MIB for _, large in peaks.values())


if __name__ == "__main__":
    sys.exit(main())
