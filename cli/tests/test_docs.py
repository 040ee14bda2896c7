"""The manual names only what exists."""

import re
import tomllib
from pathlib import Path

import click
import pytest

from kernelgate_cli.main import main
from kernelgate_service.settings import Settings

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", page.read_text(), flags=re.S)
    links = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [link for link in links if not (page.parent / link).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_and_their_options_exist(page):
    text = page.read_text().replace("\\\n", " ")
    blocks = "\n".join(
        re.findall(r"^```(?:sh|console)?\n(.*?)^```|^```.+?^```", text, flags=re.S | re.M)
    )
    used = re.findall(r"^(?:\$ )?kernelgate ([a-z][^#|>\n]*)", blocks, flags=re.M)
    used += re.findall(r"`kernelgate ([a-z][^`]*)`", text)
    for line in used:
        command, context, words = main, click.Context(main), line.split()
        while isinstance(command, click.Group) and words:
            command = command.get_command(context, words.pop(0))
        assert command, line
        known = {
            flag
            for option in command.get_params(context)
            for flag in option.opts + option.secondary_opts
        }
        assert set(re.findall(r"(?<!\S)--[a-z-]+", line)) <= known, line


def test_the_configuration_page_has_a_valid_example_and_every_key():
    text = (ROOT / "docs/configuration.md").read_text()
    settings = Settings.model_validate(
        tomllib.loads(re.search(r"```toml\n(.*?)```", text, re.S)[1])
    )
    described_elsewhere = set(re.findall(r"`\[+(\w+)\]+`", text))
    sections = settings.model_dump(exclude=described_elsewhere)
    keys = [f"`{section}.{key}`" for section in sections for key in sections[section]]
    assert [key for key in keys if key not in text] == []
