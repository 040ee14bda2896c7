"""Starting a run by hand, and seeing its inputs and parameters."""

import re

import pytest

from dashboards.tests.world import PUBLIC, hidden_fields, served
from kernelgate_service.runs.fleet.pools import add_pool
from service.tests import support

PIPELINE = f"""\
parameters:
  CHANNEL: {{choices: [nightly, stable]}}
  NOTE: {{required: true, description: <b>Why</b>}}
inputs:
  released: {{repository: {PUBLIC}, ref: v1}}
jobs:
  build: {{pool: cpu, run: make, inputs: released}}
"""


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with served(tmp_path_factory.mktemp("starting")) as world:
        repository = world.github.repositories[PUBLIC]
        repository.tag("maria", "v1", repository.push("maria", {".kernelgate.yml": PIPELINE}))
        with world.service.database.write() as session:
            add_pool(session, "cpu")
        support.run_tasks(world.service, "github-reconcile")
        yield world


def test_a_writer_fills_in_the_parameters_and_the_run_shows_them_with_its_pins(world):
    maria = world.browser("maria")
    assert 'href="/start"' in maria.get("/runs").text
    form = maria.get("/start", params={"repository": PUBLIC}).text
    assert re.findall(r'name="parameter\.(\w+)"', form) == ["CHANNEL", "NOTE"]
    assert "&lt;b&gt;Why" in form
    fields = hidden_fields(form) | {"parameter.CHANNEL": "stable"}
    refused = maria.post("/start", data=fields)
    assert (refused.status_code, "NOTE is required" in refused.text) == (422, True)
    assert '<option value="stable" selected>' in refused.text

    started = maria.post("/start", data=fields | {"parameter.NOTE": "<i>now</i>"})
    support.run_tasks(world.service, "inputs")
    card = maria.get(started.url).text.partition('id="inputs"')[2]
    tip = world.github.repositories[PUBLIC].branches["main"]
    assert [text for text in ("stable", "&lt;i&gt;now", tip[:7]) if text not in card] == []


def test_others_cannot(world):
    assert world.browser().get("/start").url.path == "/sign-in"
    assert world.browser("olga").get("/start").status_code == 403
    assert world.browser("maria").post("/start", data={"repository": PUBLIC}).status_code == 403
