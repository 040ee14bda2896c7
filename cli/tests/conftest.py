import pytest
from click.testing import CliRunner

from kernelgate_cli.main import main
from service.tests.support import Repo


@pytest.fixture
def repo(tmp_path):
    return Repo(tmp_path / "my plugin")


@pytest.fixture
def kernelgate(tmp_path):
    """Runs a command in this process, on a home of its own."""

    def run(*arguments):
        environment = {"KERNELGATE_HOME": str(tmp_path / "home")}
        return CliRunner().invoke(main, list(map(str, arguments)), env=environment)

    return run
