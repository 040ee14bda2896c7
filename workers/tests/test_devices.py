"""Cards and probes. No accelerator is involved: the tools' layouts are those that they publish."""

import shutil
import subprocess
import sys

import pytest

from kernelgate_workers.config import Config
from kernelgate_workers.devices import known_answers
from kernelgate_workers.devices.discovery import find_cards
from kernelgate_workers.devices.health import Health
from kernelgate_workers.devices.tools import TOOLS
from kernelgate_workers.errors import WorkerError
from testservers import wait_for

XPU = """
| XPU-SMI               Driver Version: 5.0.21.9     XPU-RT Version: 5.0.21   |
| XPU  Name        Persistence-M| Bus-Id        Disp.A | Volatile Uncorr. ECC |
|   0  P800 OAM           N/A   | 00000000:1A:00.0 N/A |                    0 |
| N/A   30C  N/A     80W / 400W |      0MiB / 98304MiB |      0%      Default |
|   1  P800 OAM           N/A   | 00000000:1B:00.0 N/A |                    0 |
|    0   N/A  N/A      4242      C   python                            100MiB |
"""
XPU_2 = """
Runtime Version: 4.31
Driver Version: 4.0
| DevID |   PCI Addr   | Model |   SN   |    INODE   | UseRate |    L3     |    Memory    |
|     0 | 0000:1a:00.0 | R200  | 01Axxx | /dev/xpu0  |     0 % | 0 / 63 MB | 0 / 16384 MB |
|     1 | 0000:1b:00.0 | R200  | 01Axxx | /dev/xpu1  |     0 % | 0 / 63 MB | 0 / 16384 MB |
|     0 | R200  | 0 %, 0 fps, 800 MHz |
"""
MX_2_1 = """
| MX-SMI 2.1.6                        Kernel Mode Driver Version: 2.5.0           |
| MACA Version: 2.23.0.1              BIOS Version: 1.13.0.0                      |
| 0           MXC550                 | 0000:1a:00.0        | 0%                   |
| 30C         40W                    | 800/65536 MiB       |                      |
"""
MX_2_2 = """
| 0     MetaX C500 | 0           Off | 0000:1a:00.0        | 0%          Disabled |
| 50W / 350W       | 30C          P9 | 0/65536 MiB         | Available            |
| 0     MetaX C500 | 1           Off | 0000:1b:00.0        | 0%          Disabled |
"""
NVIDIA = "".join(f"{n}, NVIDIA H100 80GB HBM3, 550.54.15\n" for n in range(4))
MAC = (
    "Graphics/Displays:\n\n  Apple M2:\n\n    Chipset Model: Apple M2\n    Metal Support: Metal 3\n"
)


@pytest.mark.parametrize(
    ("tool", "printed", "models", "versions"),
    [
        ("xpu-smi", XPU, ["P800 OAM"] * 2, {"driver": "5.0.21.9", "sdk": "5.0.21"}),
        ("xpu_smi", XPU_2, ["R200"] * 2, {"driver": "4.0", "sdk": "4.31"}),
        ("mx-smi", MX_2_1, ["MXC550"], {"driver": "2.5.0", "sdk": "2.23.0.1"}),
        ("mx-smi", MX_2_2, ["MetaX C500"] * 2, {}),
        ("nvidia-smi", NVIDIA, ["NVIDIA H100 80GB HBM3"] * 4, {"driver": "550.54.15"}),
        ("macos", MAC, ["Apple M2"], {}),
        *[(tool, "No devices were found", [], {}) for tool in TOOLS],
    ],
)
def test_reading_a_tools_output(tool, printed, models, versions):
    listing = TOOLS[tool].read(printed)
    assert listing.models == {str(n): model for n, model in enumerate(models)}
    assert listing.versions == versions


@pytest.fixture
def listing(tmp_path, monkeypatch):
    """What the only tool on the path prints."""
    tool = tmp_path / "nvidia-smi"
    tool.write_text(f"#!/bin/sh\n{shutil.which('cat')} {tmp_path}/listing\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    (tmp_path / "listing").write_text(NVIDIA)
    return tmp_path / "listing"


def cards(**settings):
    return find_cards(Config(devices=settings).devices)


def test_slots_follow_the_tool_the_configuration_and_the_workers_own_view(listing, monkeypatch):
    assert [card.variables["CUDA_VISIBLE_DEVICES"] for card in cards()] == ["0", "1", "2", "3"]
    assert [card.id for card in cards(cards_per_job=2)] == ["0,1", "2,3"]
    assert [card.id for card in cards(discover="nvidia-smi", ids=[3])] == ["3"]
    assert [card.id for card in cards(discover="none", cpu_slots=2)] == ["cpu0", "cpu1"]
    with pytest.raises(WorkerError, match="there is no card 9"):
        cards(discover="nvidia-smi", ids=[9])
    with pytest.raises(WorkerError, match="4 visible cards do not make groups of 3"):
        cards(cards_per_job=3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "2")
    assert [card.id for card in cards()] == ["2"]


def test_a_named_tool_must_find_a_card(listing):
    with pytest.raises(WorkerError, match=r"xpu-smi found no card: .*cannot run xpu-smi"):
        cards(discover="xpu-smi")


def test_a_card_that_drops_off_the_list_is_out(listing):
    config = Config(probe={"python": "/bin/true", "backend": "torch:cuda"})
    health = Health(cards()[3], config, {}, lambda: None, listing.parent)
    assert health.probe() == ""
    assert health.versions == {"driver": "550.54.15"}
    listing.write_text(NVIDIA.splitlines()[0])
    assert health.probe() == "nvidia-smi no longer lists it"
    assert not health.report().healthy


@pytest.mark.parametrize("backend", ["paddle:cpu", "torch:cpu", "jax:cpu", "mlx:cpu"])
def test_known_answers_on_each_framework(backend, tmp_path):
    framework = backend.partition(":")[0]
    config = Config(probe={"backend": backend})
    health = Health(cards(discover="none")[0], config, {}, lambda: None, tmp_path)
    assert health.probe() == ""
    assert health.versions[framework]


def test_known_answers_notice_one_wrong_element():
    corrupt = """
import runpy, sys, mlx.core as mx
real = mx.array
def flip(x):
    x[7, 7] += 1
    return real(x)
mx.array = flip
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
    command = [sys.executable, "-c", corrupt, known_answers.__file__, "mlx:cpu"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "copy gave a wrong answer")


def test_known_answers_allow_for_products_in_int16():
    """As XPU's default without XRE5: each operand is scaled by its largest element."""
    scaled = """
import runpy, sys, types, numpy as np
class Tensor(np.ndarray):
    def __matmul__(a, b):
        scales = [np.float32(abs(x).max() / 32767) for x in map(np.array, (a, b))]
        p, q = (np.rint(np.array(x) / s).astype("int64") for x, s in zip((a, b), scales))
        return ((p @ q).astype("float32") * scales[0] * scales[1]).view(Tensor)
    numpy = lambda self: np.array(self)
sys.modules["paddle"] = types.SimpleNamespace(
    __version__="0", set_device=str, to_tensor=lambda x: x.view(Tensor))
runpy.run_path(sys.argv.pop(1), run_name="__main__")
"""
    subprocess.run([sys.executable, "-c", scaled, known_answers.__file__, "paddle:a"], check=True)


@pytest.mark.parametrize(
    ("probe", "cause"),
    [
        ('backend = "paddle:cpu", python = "{bare}"', "cannot import paddle: No module named"),
        ('backend = "mlx:cpu", python = "no-such-python"', "cannot run no-such-python"),
        ('command = ["sh", "-c", "no-such-tool"]', "no-such-tool"),
        ('command = ["true"], in_wrapper = true', "the wrapper did not start it: no daemon"),
        ('backend = "mlx:tpu"', "the probe opens no card: mlx:tpu cannot be opened"),
    ],
)
def test_a_probe_that_cannot_run_stops_the_worker_and_blames_no_card(
    new_worker, tmp_path, probe, cause
):
    bare = tmp_path / "python"
    bare.write_text(f'#!/bin/sh\nexec {sys.executable} -S "$@"\n')
    bare.chmod(0o755)
    wrapper = 'wrapper = ["sh", "-c", "echo no daemon; exit 125"]'
    worker = new_worker(f"{wrapper}\nprobe = {{{probe.format(bare=bare)}}}")
    assert worker.process.wait(60) == 2
    assert cause in worker.output
    assert worker.cards() == {}


def test_a_probe_that_stops_running_takes_no_card_out(new_worker, tmp_path):
    (tmp_path / "probe").symlink_to(shutil.which("true"))
    worker = new_worker(f'probe.command = ["{tmp_path}/probe"]')
    assert worker.run(f"rm {tmp_path}/probe; false").outcome == "failed"
    assert worker.run("true").outcome == "passed"
    assert worker.output.count("is not probed, by a fault of the set-up") == 1


def two_cards(folder):
    probe = f"! cat {folder}/broken-$CARD 2>/dev/null"
    return f"""
        devices = {{ids = [0, 1], variable = "CARD", model = "test slot"}}
        probe = {{command = ["sh", "-c", "{probe}"], retry_seconds = 0.2}}
        versions.sdk = ["echo", "20260101"]
    """


def test_jobs_at_the_same_time_get_a_card_each(bench, new_worker, tmp_path):
    worker = new_worker(two_cards(tmp_path))
    meet = f"cd {tmp_path}; touch on-$CARD; until [ -e on-0 -a -e on-1 ]; do sleep 0.05; done"
    run = bench.start(worker.job(meet, "a"), worker.job(meet, "b"))
    attempts = [bench.ended(run, 0), bench.ended(run, 1)]
    assert {attempt.device for attempt in attempts} == {f"{worker.name}/0", f"{worker.name}/1"}
    assert (attempts[0].device_model, attempts[0].versions["sdk"]) == ("test slot", "20260101")


def test_a_card_that_breaks_is_out_until_its_probe_passes(bench, new_worker, tmp_path):
    worker = new_worker(two_cards(tmp_path))
    once = f"cd {tmp_path}; if mkdir first; then echo ECC error > broken-$CARD; false; fi"
    run = worker.start_job(once)
    first, second = bench.ended(run), bench.ended(run, number=2)
    card = first.device[-1]
    assert (first.outcome, second.outcome) == ("infrastructure", "passed")
    assert first.message == f"Card {card} failed its probe after the job: ECC error"
    assert second.device != first.device
    wait_for(lambda: worker.cards()[card]["problem"] == "ECC error", "the card to be out")
    (tmp_path / f"broken-{card}").unlink()
    wait_for(lambda: worker.cards()[card]["healthy"], "the card to return")

    assert worker.run("echo ECC error; false").outcome == "failed"

    for each in "01":
        (tmp_path / f"broken-{each}").write_text("fell off the bus")
    before = worker.run("echo it ran")
    assert before.message.endswith("before the job: fell off the bus")
    assert "it ran" not in before.log
