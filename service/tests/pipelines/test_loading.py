"""Reading pipelines: what is accepted, and what is said of the rest."""

import codecs
import json
import re
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from kernelgate_service.pipelines.errors import PipelineError
from kernelgate_service.pipelines.language import ConformBlock, JobBlock
from kernelgate_service.pipelines.loading import read_pipeline
from kernelgate_service.pipelines.schemas import json_schema
from kernelgate_service.runs.planned import PlannedJob
from kernelgate_workers.protocol.messages import Conform

ROOT = Path(__file__).parents[3]
CLEAN = """\
env: {LANG: zh_CN, PYTHON: 3.10}  # 注释
jobs:
  build:
    pool: xpu
    run: |
      make
      make install
    artifacts: [build/*.so]
  ops:
    pool: xpu
    needs: [build]
    conform: {backend: "paddle:xpu", expectations: ci/xpu.yml}
"""


def load(main, **others):
    files = {".kernelgate.yml": main, **others}
    raw = {path: text.encode() if isinstance(text, str) else text for path, text in files.items()}
    return read_pipeline(raw.get, ["cpu", "xpu"])


def complaint(main, **others):
    with pytest.raises(PipelineError) as raised:
        load(main, **others)
    return str(raised.value)


SAVED = {
    "byte-order mark": codecs.BOM_UTF8 + CLEAN.encode(),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 big-endian, unmarked": CLEAN.encode("utf-16-be"),
    "trailing tabs": CLEAN.replace("xpu\n", "xpu\t\n"),
    "document markers": f"---\n{CLEAN}...\n",
    "one item without its list": CLEAN.replace("[build]", "build"),
    "an empty key": CLEAN + "    junit:\n",
    "anchors": "x-on: &on {pool: xpu}\n" + CLEAN.replace("pool: xpu", "<<: *on"),
}


@pytest.mark.parametrize("saved", SAVED.values(), ids=SAVED)
def test_a_file_as_people_save_it_means_the_same(saved):
    assert load(saved).planned == load(CLEAN).planned


BOMB = "x-0: &a0 [x]\n" + "".join(f"x-{n + 1}: &a{n + 1} [{f'*a{n},' * 9}]\n" for n in range(9))
BROKEN = {
    "a tab": (CLEAN.replace("    needs", "\tneeds"), "line 11: indented with a tab"),
    "a full-width indent": (CLEAN.replace("  ops", "\u3000ops"), "line 9: indented with a full-"),
    "a no-break space": (CLEAN.replace("pool: ", "pool:\u00a0"), "line 4: a no-break space after"),
    "a full-width colon": (CLEAN.replace("needs: ", "needs："), "line 11: a full-width colon"),
    "pasted with its fence": (f"```yaml\n{CLEAN}```", "line 1: a Markdown fence"),
    "another encoding": (CLEAN.encode("gbk"), "line 1: not UTF-8"),
    "a control character": (CLEAN.replace("make\n", "make\x07\n"), "line 6: control character"),
    "an open bracket": (CLEAN.replace("[build]", "[build"), "line 11: invalid YAML"),
    "a repeated job": (CLEAN.replace("ops:", "build:"), "line 9: 'build' is given twice"),
    "a look-alike job": (CLEAN.replace("ops:", "Build:"), "line 9: 'build' is already a job"),
    "an unknown key": (
        CLEAN.replace("pool", "poool", 1),
        "line 4: unknown key 'poool' in jobs.build;",
    ),
    "a missing key": ("jobs:\n  a:\n    run: x", "line 2: jobs.a needs 'pool'"),
    "nothing to do": ("jobs:\n  a:\n    pool: cpu", "line 2: jobs.a: give it 'run' or 'conform'"),
    "no jobs": ("# Soon.\n", "line 1: there are no jobs"),
    "a list": ("- build", "line 1: the file should be keys and values, not a list"),
    "an unknown need": (
        CLEAN.replace("[build]", "[biuld]"),
        "line 11: 'ops' needs 'biuld', which is",
    ),
    "a job that needs itself": (CLEAN.replace("[build]", "[ops]"), "line 11: a cycle in 'needs'"),
    "an unknown pool": (CLEAN.replace("xpu", "xpo", 1), "line 4: no worker serves pool 'xpo'; did"),
    "a bad number": (
        CLEAN + "    timeout_minutes: 1h",
        "line 13: jobs.ops.timeout_minutes should be",
    ),
    "a path outside": (CLEAN.replace("build/*", "../*"), "line 8: jobs.build.artifacts: '../*.so'"),
    "a bad backend": (CLEAN.replace("paddle:xpu", "xpu"), "should be FRAMEWORK:DEVICE, not 'xpu'"),
    "a reserved variable": (CLEAN.replace("LANG", "KERNELGATE_PR"), "KERNELGATE_PR is reserved"),
    "a reserved name": (CLEAN.replace("ops:", "all:"), "line 9: 'all' is a word that commands use"),
    "a spliced title": (CLEAN.replace("install", "${{ pr.title }}"), "line 5: unknown value"),
    "a tag": ("jobs: !include x", "line 1: '!include' is read as a YAML tag"),
    "a bad cron": (CLEAN + "schedules: {n: {cron: 61 * * * *}}", "line 13: schedules.n.cron"),
    "a bad zone": (
        CLEAN + "schedules: {n: {cron: 0 2 * * *, timezone: Asia/Shanghi}}",
        "write it like 'Asia/Shanghai'",
    ),
    "a marker for no job": (
        CLEAN + "conventions: {markers: {m: {add: opz}}}",
        "did you mean 'ops'",
    ),
    "a missing include": (CLEAN + "include: {file: x.yml}", "line 13: x.yml does not exist"),
    "a private build": (
        CLEAN.replace("    run:", "    private: true\n    run:"),
        "only private jobs",
    ),
    "a huge matrix": (CLEAN + f"    matrix: {{a: {[*range(30)]}, b: {[*range(30)]}}}", "900 jobs"),
    "an alias bomb": (BOMB, "values once aliases are expanded"),
    "an alias loop": ("x-a: &a [*a]", "line 1: it is nested too deeply"),
    "deep nesting": ("[" * 600, "line 1: it is nested too deeply"),
    "too large": ("#" * 300_000, "larger than 256 KiB"),
}


@pytest.mark.parametrize(("text", "cause"), BROKEN.values(), ids=BROKEN)
def test_a_broken_file_gets_its_line_and_cause(text, cause):
    assert cause in complaint(text)


@given(
    st.integers(0, len(CLEAN)),
    st.integers(0, 9),
    st.text("\t\n :-[]{}&*!|>\"'#%?<,\\x", max_size=4),
)
def test_any_slip_of_the_hand_loads_or_is_explained(place, cut, typed):
    try:
        problems = () if load(CLEAN[:place] + typed + CLEAN[place + cut :]).jobs else None
    except PipelineError as error:
        problems = error.problems
    assert all(1 <= problem.line <= CLEAN.count("\n") + 5 for problem in problems)


def test_values_stay_as_typed():
    assert load(CLEAN).planned[0].env == {"LANG": "zh_CN", "PYTHON": "3.10"}
    assert load("jobs: {no: {pool: cpu, run: true, required: no}}").planned == [
        PlannedJob(name="no", pool="cpu", run="true", required=False)
    ]


def test_a_matrix_pairs_up_with_the_matrix_that_it_needs():
    jobs = load("""
jobs:
  report: {pool: cpu, run: x, needs: build}
  build: {pool: "${{ matrix.on }}", run: "make ${{matrix.kp}}", matrix: {on: xpu, kp: [0, 1]}}
  ops:
    pool: xpu
    needs: build
    matrix: {kp: [0, 1]}
    exclude: {kp: 0}
    shards: 2
    conform: {backend: "a:b"}
""").planned
    assert [(job.name, job.needs) for job in jobs] == [
        ("build (xpu, 0)", []),
        ("build (xpu, 1)", []),
        ("report", ["build (xpu, 0)", "build (xpu, 1)"]),
        ("ops (1, 1/2)", ["build (xpu, 1)"]),
        ("ops (1, 2/2)", ["build (xpu, 1)"]),
    ]
    assert (jobs[1].pool, jobs[1].run, jobs[4].conform.shard) == ("xpu", "make 1", "2/2")


def test_a_vendors_file_keeps_to_its_own_pools_environment_and_jobs():
    main = CLEAN + "include: {file: vendor, pools: cpu}"
    vendor = "env: {SDK: 2}\nschedules: {n: {cron: 0 2 * * *}}\njobs:\n  v: {pool: cpu, run: x}"
    pipeline = load(main, vendor=vendor)
    assert ["SDK" in job.env for job in pipeline.planned] == [False, False, True]
    assert pipeline.schedules["n"].jobs == ["v"]
    said = complaint(main, vendor=vendor.replace("cpu", "xpu"))
    assert said == "vendor, line 4: this file may not use pool 'xpu', only cpu"
    assert "unknown key 'conventions'" in complaint(main, vendor="conventions: {welcome: {}}")


@pytest.mark.parametrize(
    ("top", "job", "problem"),
    [
        ("", "inputs: wheel", "line 3: 'wheel' is not an input; there are no inputs"),
        ("inputs: {a: {repository: a}}", "", "'a' is not allowed: write owner/name"),
        ("inputs: {a: {repo: a/b}}", "", "did you mean 'repository'?"),
        ("inputs: {a: {package: numpy==2, index: x}}", "", "the rest under 'version'"),
        ("inputs: {a: {package: a, index: x, version: new}}", "", "'new' is not a version"),
        ("inputs: {a: {package: a, index: x, ref: main}}", "", "'ref' goes with 'repository'"),
        ("inputs: {a: {repository: a/b, path: .}}", "", "must name one folder"),
        ("inputs: {a-b: {repository: a/b}, A_B: {repository: a/b}}", "", "is already an input"),
        (
            "inputs: {a: {repository: a/b, path: x}, b: {repository: a/b, path: x/y/}}",
            "inputs: [a, b]",
            "the inputs 'a' and 'b' would both be at x",
        ),
        ("parameters: {A: {choices: [x], default: y}}", "", "'y' is not one of 'choices'"),
        ("", "ctest: {}", "it has both 'run' and 'ctest'"),
        ("", "trees: ../build", "must be a path inside the checkout"),
        ("", "labels: {driver: '>=five'}", "'>=five' is not a version"),
        ("", "publish: {files: a, to: b}, events: pull_request", "never runs for a pull request"),
        ("", "publish: {files: a, to: b}, junit: out.xml", "a job that publishes has no tests"),
    ],
)
def test_mistakes_in_inputs_hardware_and_publishing(top, job, problem):
    text = f"{top}\njobs:\n  build: {{pool: cpu, run: make, {job}}}\n"
    with pytest.raises(PipelineError, match=re.escape(problem)):
        read_pipeline({".kernelgate.yml": text.encode()}.get)


def test_everything_that_a_job_can_do_can_be_written():
    assert PlannedJob.model_fields.keys() - JobBlock.model_fields == {
        "unjudged_kernels",
        "name",
        "family",
        "filtered",
        "gets_trees",
        "steps",
    }
    assert Conform.model_fields.keys() - ConformBlock.model_fields == {"shard"}


def test_the_published_schema_is_current_and_agrees_with_the_loader():
    schema = json_schema("pipeline")
    published = json.loads((ROOT / "docs/pipeline.schema.json").read_text())
    assert published == schema, "run: kernelgate lint --schema pipeline > docs/pipeline.schema.json"
    validator, yaml = jsonschema.Draft202012Validator(schema), YAML(typ="safe")
    for path in ROOT.glob("examples/**/*.yml"):
        if "kernelgate" in path.name + path.parent.name and "expectations" not in path.name:
            validator.validate(yaml.load(path))
    validator.validate(yaml.load(CLEAN))
    assert not validator.is_valid(yaml.load(CLEAN.replace("needs", "neds")))


def test_the_service_serves_both_schemas(client):
    assert client.get("/schemas/pipeline.json").json() == json_schema("pipeline")
    assert "github" in client.get("/schemas/configuration.json").json()["properties"]
