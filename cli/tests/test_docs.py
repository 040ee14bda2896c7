"""The manual names only what exists, and its references name all that does."""

import json
import re
import shlex
import tomllib
from typing import get_args

import click
import pytest
from pydantic import BaseModel
from ruamel.yaml import YAML

from cli.tests import pages
from cli.tests.pages import PAGES, ROOT
from kernelgate_cli.main import main
from kernelgate_conformance.expectations.read import read_entries
from kernelgate_service.app import create_app
from kernelgate_service.core.settings import Settings
from kernelgate_service.gate.commands import all_commands
from kernelgate_service.operations.configuration import load_settings
from kernelgate_service.pipelines.conventions import Conventions
from kernelgate_service.pipelines.loading import read_pipeline
from kernelgate_service.pipelines.schemas import json_schema
from kernelgate_workers.config import Config, load_config

BLOCKS = [block for page in PAGES for block in pages.blocks(page)]
EVERY_PAGE = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def in_language(language):
    chosen = [block for block in BLOCKS if block.language == language]
    return pytest.mark.parametrize("block", chosen, ids=str)


def inline(page, kind):
    return [
        each for token in pages.tokens(page) for each in token.children or () if each.type == kind
    ]


def links(page):
    """Each local link's file and anchor."""
    addresses = [token.attrs["href"] for token in inline(page, "link_open")]
    for address in addresses + [token.attrs["src"] for token in inline(page, "image")]:
        if not address.startswith("http"):
            path, _, anchor = address.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@EVERY_PAGE
def test_links_lead_somewhere(page):
    broken = [
        f"{file.name}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_every_page_can_be_reached_from_the_readme():
    reached = [ROOT / "README.md"]
    for page in reached:
        reached += {f for f, _ in links(page) if f.suffix == ".md"}.difference(reached)
    assert set(ROOT.glob("docs/**/*.md")) - set(reached) == set()


def resolve(words):
    command = main
    while isinstance(command, click.Group) and words and not words[0].startswith("-"):
        name = words.pop(0)
        command = command.get_command(click.Context(command), name)
        assert command, f"no command {name}"
    return command


@EVERY_PAGE
def test_commands_in_prose_and_their_options_exist(page):
    for code in inline(page, "code_inline"):
        if re.match("kernelgate [a-z]", code.content):
            command = resolve(code.content.split()[1:])
            options = command.get_params(click.Context(command))
            known = {flag for option in options for flag in option.opts + option.secondary_opts}
            assert set(re.findall(r"(?<![\w-])--[a-z-]+", code.content)) <= known, code.content


@EVERY_PAGE
def test_command_lines_parse(page, monkeypatch):
    for names_a_file in (click.Path, click.File):
        monkeypatch.setattr(names_a_file, "convert", lambda _, value, *__: ROOT / str(value))
    text = "\n".join(b.text for b in pages.blocks(page) if b.language in ("", "sh", "console"))
    pattern = r"^[ $]*(?:\w+=\S+ )*kernelgate ([a-z][^#|>&\n]*)"
    for line in re.findall(pattern, text.replace("\\\n", " "), flags=re.M):
        words = shlex.split(re.sub(r"\[(--[^]]*)\]", r"\1", line))
        try:
            resolve(words).make_context("kernelgate", words).close()
        except click.UsageError as error:
            pytest.fail(f"kernelgate {line}: {error.format_message()}")


@in_language("yaml")
def test_pipelines_and_expectations_load(block, tmp_path):
    shown = YAML(typ="safe").load(block.text)
    if "expectations" in shown:
        (tmp_path / "file.yml").write_text(block.text)
        assert len(read_entries([tmp_path / "file.yml"])) == len(shown["expectations"])
        return
    if block.text.startswith(" "):  # It goes on from an earlier example.
        shown = {
            "conventions" if shown.keys() <= Conventions.model_fields.keys() else "jobs": shown
        }
    usual = {name: {"pool": "xpu", "run": "make"} for name in ("build", "unit", "ops", "lint")}
    completed = json.dumps(shown | {"jobs": usual | shown.get("jobs", {})})
    is_whole = re.search("^jobs:", block.text, re.M)
    files = {".kernelgate.yml": (block.text if is_whole else completed).encode()}
    assert read_pipeline(lambda path: files.get(path, b"jobs: {x: {pool: xpu, run: make}}")).planned


@in_language("toml")
def test_configurations_load(block, tmp_path):
    keys = tomllib.loads(block.text).keys()
    (tmp_path / "kernelgate.toml").write_text(block.text)
    if keys <= Settings.model_fields.keys():
        assert load_settings(tmp_path, {}).model_fields_set == keys
    elif "project" not in keys:
        assert load_config(tmp_path / "kernelgate.toml").model_fields_set == keys


def keys_of(annotation):
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield name
            yield from keys_of(field.annotation)
    for inner in get_args(annotation):
        yield from keys_of(inner)


def test_every_key_of_every_file_is_described():
    pipeline = json_schema("pipeline")
    keys = {
        key
        for part in [pipeline, *pipeline["$defs"].values()]
        for key in part.get("properties", ())
    }
    keys |= {*keys_of(Settings), *keys_of(Config)}
    code = [token.content for page in PAGES for token in inline(page, "code_inline")]
    code += [block.text for block in BLOCKS if block.language in ("toml", "yaml")]
    assert keys - set(re.findall(r"\w+", " ".join(code))) == set()


def test_every_bot_command_is_described():
    text = (ROOT / "docs/reference/commands.md").read_text()
    assert [command.name for command in all_commands() if f"`/{command.name}" not in text] == []


def test_every_route_of_the_api_is_described():
    text = (ROOT / "docs/reference/api.md").read_text()
    missing = [
        f"{method} {path}"
        for path, methods in create_app(None).openapi()["paths"].items()
        for method in map(str.upper, methods)
        if path.startswith("/api/v1/")
        and not re.search(
            f"`{method} ".removesuffix("GET ") + re.sub(r"\{\w+\}", "[A-Z]+", path[7:]) + "`", text
        )
    ]
    assert missing == []
