import json
import os
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from kernelgate_cli.main import main

LOADED = """
import sys
from kernelgate_cli.main import main
main(["--help"], standalone_mode=False)
print(*sorted({name.partition(".")[0] for name in sys.modules}))
"""


def commands(group=main, path="kernelgate"):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def test_help_imports_nothing_heavy():
    said = subprocess.check_output([sys.executable, "-c", LOADED], text=True)
    assert "conform" in said
    heavy = {"celery", "fastapi", "httpx", "numpy", "pydantic", "rich", "sqlalchemy"}
    assert heavy.isdisjoint(said.splitlines()[-1].split())


def test_a_mistyped_command_suggests_the_nearest(kernelgate):
    refused = kernelgate("confrom")
    assert refused.exit_code == 2
    assert "Did you mean 'conform'?" in refused.output


def test_the_version_is_the_distributions(kernelgate):
    assert kernelgate("--version").output == f"kernelgate {version('kernelgate')}\n"


def test_every_listing_takes_json():
    listings = {
        path: command
        for path, command in commands()
        if command.help.startswith(("List", "Show", "Compare")) or path.endswith("doctor")
    }
    assert len(listings) >= 9
    without = [p for p, c in listings.items() if all("--json" not in o.opts for o in c.params)]
    assert without == []


def test_doctors_findings_come_as_json(kernelgate):
    refused = kernelgate("doctor", "--json")
    (finding,) = json.loads(refused.stdout)
    assert (refused.exit_code, finding["level"], finding["subject"]) == (
        1,
        "problem",
        "configuration",
    )


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_no_color_keeps_colour_from_a_terminal(tmp_path, no_color, coloured):
    arguments = ["doctor", "--home", str(tmp_path / "none")]
    said = CliRunner().invoke(main, arguments, env={"NO_COLOR": no_color}, color=True).output
    assert ("\x1b[" in said) == coloured


def test_bash_completes_commands_options_and_choices():
    script = """
    eval "$(_KERNELGATE_COMPLETE=bash_source kernelgate)"
    function=$(complete -p kernelgate | sed 's/.*-F \\([^ ]*\\).*/\\1/')
    for typed in "conf" "token cr" "conform --dep" "conform --depth q"; do
        COMP_WORDS=(kernelgate $typed) COMPREPLY=()
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $function kernelgate
        echo "${COMPREPLY[@]}"
    done
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    offered = subprocess.check_output(["bash", "-c", script], env={"PATH": path}, text=True)
    assert offered.splitlines() == ["conform", "create", "--depth", "quick"]


def test_a_known_defect_is_listed_with_a_command_that_shows_it():
    pytest.importorskip("mlx")
    listed = CliRunner().invoke(main, "defects mlx --op erf --json")
    (defect,) = json.loads(listed.output)
    assert defect["command"] in CliRunner().invoke(main, "defects").output
    shown = CliRunner().invoke(main, defect["command"].removeprefix("kernelgate "))
    assert (shown.exit_code, "erf: value" in shown.output) == (1, True)
    assert CliRunner().invoke(main, "defects --op efr").exit_code == 2
