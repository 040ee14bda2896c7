import subprocess
import sys

LOADED = """
import sys
from kernelgate_cli.main import main
main(["--help"], standalone_mode=False)
print(*sorted({name.partition(".")[0] for name in sys.modules}))
"""


def test_help_imports_nothing_heavy():
    said = subprocess.check_output([sys.executable, "-c", LOADED], text=True)
    assert "conform" in said
    heavy = {"celery", "fastapi", "httpx", "numpy", "pydantic", "rich", "sqlalchemy"}
    assert heavy.isdisjoint(said.splitlines()[-1].split())


def test_a_mistyped_command_suggests_the_nearest(kernelgate):
    refused = kernelgate("confrom")
    assert refused.exit_code == 2
    assert "Did you mean 'conform'?" in refused.output
