import plistlib
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from kernelgate_cli.commands import worker
from kernelgate_workers.config import load_config

DEPLOY = Path(__file__).parents[1]
UNIT = (DEPLOY / "kernelgate-worker.service").read_text()


def test_the_units_commands_are_the_workers():
    plist = plistlib.loads((DEPLOY / "org.kernelgate.worker.plist").read_bytes())
    systemd = re.search(r"^ExecStart=(.*)", UNIT.replace("\\\n", ""), re.MULTILINE)[1].split()
    for _program, subcommand, *options in (plist["ProgramArguments"], systemd):
        assert subcommand == "worker"
        assert worker.command.make_context("worker", options).params["token_file"].name == "token"


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd")
def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "kernelgate-worker.service"
    unit.write_text(UNIT.replace("/opt/kernelgate/bin/kernelgate", shutil.which("true")))
    done = subprocess.run(["systemd-analyze", "verify", unit], capture_output=True, text=True)
    assert done.returncode == 0
    assert unit.name not in done.stderr


@pytest.mark.parametrize("path", sorted(DEPLOY.glob("worker-*.toml")), ids=lambda path: path.name)
def test_each_shipped_configuration_loads(path):
    assert load_config(path).model_fields_set
