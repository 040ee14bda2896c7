"""`kernelgate conform --calls`: the two oracles, long calls, and what works as for any case."""

import os
import shlex
from pathlib import Path

import pytest

from conformance.tests.given_calls import judge, kernelgate, tensor, write_calls
from conformance.tests.toy_runs import TOY
from kernelgate_conformance.expectations.read import SHIPPED, read_entries

ENTR = ("torch.special.entr", tensor(20, 30, requires_grad=True))


def failing(ran):
    cases = (case for case in ran.report["cases"] if case["status"] in ("failed", "crashed"))
    return {(case["op"], case["kind"], case["id"].rpartition("vary=")[2]) for case in cases}


def test_each_result_names_its_oracle_and_correct_kernels_of_other_makes_pass(conform):
    write_calls(
        ENTR,
        ("torch.nn.functional.gelu", tensor(5, 7)),
        ("torch.cdist", tensor(9, 3000), tensor(11, 3000)),
        ("torch.argsort", tensor(2, values=[1.5, 1.5])),
        ("torch.rand", 4000),
    )
    ran = judge(conform, "--depth", "quick", fault="other-order,other-ties")
    assert ran.code == 0, ran.output
    oracles = {case["op"]: case["notes"]["oracle"] for case in ran.report["cases"]}
    assert oracles == {"gelu": "exact"} | dict.fromkeys(
        ["entr", "cdist", "argsort", "rand"], "second"
    )


def test_the_second_oracle_catches_what_a_tolerance_of_a_hundredth_would_not(conform):
    mean, variance = tensor(4), tensor(4)
    write_calls(
        ENTR,
        ("torch.argsort", tensor(50)),
        ("torch.rand", 4000),
        ("torch.nn.functional.batch_norm", tensor(6, 4), mean, variance, None, None, True),
    )
    ran = judge(conform, "--depth", "quick", fault="entr,wrong-index,rand,running-mean")
    assert {op for op, *_ in failing(ran)} == {"entr", "argsort", "rand", "batch_norm"}


@pytest.mark.parametrize(
    ("fault", "wanted"),
    [
        ("entr-gradient", ("entr", "gradient", "none")),
        ("strides", ("entr", "forward", "transposed")),
    ],
)
def test_a_call_is_varied_and_differentiated(conform, fault, wanted):
    write_calls(ENTR)
    assert failing(judge(conform, fault=fault)) == {wanted}


def test_a_long_call_is_sampled_a_huge_one_skipped_and_a_reproducer_shows_the_fault(conform):
    write_calls(
        ("torch.nn.functional.linear", tensor(3, 64), tensor(40000, 64)),
        ("torch.sin", tensor(10**6, 10**6)),
        ("torch.ones", 10**6, 10**5),
    )
    ran = judge(conform, fault="linear-tail")
    (failed,) = ran.having("failed")
    assert "sampled wrong, this at [2, 39999]" in failed["reason"]
    reasons = {case["op"]: case["reason"] for case in ran.having("skipped")}
    assert "1,000,000,000,000 elements" in reasons["sin"]
    assert "too large" in reasons["ones"]
    words = [*shlex.split(failed["repro"])[1:], "--run"]
    for fault, code in (("linear-tail", 1), ("", 0)):
        done = kernelgate(*words, env={**os.environ, "PYTHONPATH": str(TOY), "TOY_FAULT": fault})
        assert done.returncode == code, done.stderr
        assert ("at [2, 39999]" in done.stderr) == bool(code)


def test_ids_shards_reruns_and_expectations_work_as_for_any_case(conform):
    others = [(f"torch.{name}", tensor(4)) for name in ("sin", "cos", "exp", "erfc")]
    write_calls(ENTR, *others)
    quick = ("--depth", "quick")
    ids = [case["id"] for case in judge(conform, *quick).report["cases"]]
    write_calls(*others, ("torch.special.entr", tensor(20, 30, requires_grad=True, range=[1, 3])))
    shards = [judge(conform, *quick, "--shard", f"{n}/2").report["cases"] for n in (1, 2)]
    assert sorted(case["id"] for shard in shards for case in shard) == sorted(ids)

    known = ("--expectations", "known.yml")
    assert judge(conform, *quick, *known, "--update-expectations", fault="entr").code == 0
    Path("ids").write_text(ids[0])
    excused = judge(conform, *known, "--cases-from", "ids", fault="entr")
    assert [case["status"] for case in excused.report["cases"]] == ["xfailed"]
    assert conform(*known).code == 0  # the suite's own cases can share the file


def test_traced_lines_get_valid_inputs_or_say_why_not(conform):
    Path("lines.txt").write_text(
        """\
paddle.nn.functional.embedding(Tensor([4, 9],"int64"), weight=Tensor([30, 8],"float32"), )
paddle.linalg.cholesky(Tensor([2, 5, 5],"float64"), )
paddle.topk(Tensor([6, 7],"float64"), k=Tensor([1],"int64"), axis=1, )
paddle.Tensor.__setitem__(Tensor([2, 9],"int64"), tuple(1,slice(0,4,None),), Tensor([4],"int64"), )
paddle.cumsum(Tensor([3, 4],"float16"), axis=1, )
paddle.full(list[], -math.inf, Dtype(float32), )
paddle.sparse.sin(Tensor([4, 5],"float32"), )
paddle.max(Tensor([0, 3],"float32"), axis=5, )
paddle.matmul(Tensor([2, 3],"float32"), Tensor([5, 7],"float32"), )
paddle.abs(Tensor([2, 3],"float32"
paddle.save(Tensor([2],"float32"), "stolen", )
paddle._C_ops.read_file("lines.txt", Dtype(uint8), Place(cpu), )
paddle.abs(open("stolen", "w"), )
os.system("touch stolen")
"""
    )
    ran = judge(conform, "--depth", "quick", backend="paddle:cpu", calls="lines.txt")
    assert ran.code == 0, ran.output
    judged = {"embedding", "cholesky", "topk", "setitem", "cumsum", "full", "sparse_sin", "max"}
    assert {case["op"] for case in ran.having("passed")} == judged
    reasons = "\n".join(case["reason"] for case in ran.having("unsupported"))
    for words in (
        "the framework's CPU refuses this call",
        "line 10 cannot be read: it is not a call",
        "paddle.save is not one of the tensor functions",
        "paddle._C_ops.read_file is not one of the tensor functions",
        "line 13 cannot be read: `open('stolen', 'w')` is not a tensor",
        "line 14 cannot be read: 'os.system' is not a function of paddle or torch",
    ):
        assert words in reasons
    assert not Path("stolen").exists()
    assert len(ran.report["calls"]) == 14


def test_a_recording_can_name_nothing_of_torch_but_its_tensor_functions(conform):
    names = (
        "save load from_file compile hub.load jit.load os.system Tensor.numpy ops.aten.from_file"
    )
    write_calls(*((f"torch.{name}", "stolen") for name in names.split()))
    ran = judge(conform)
    assert len(ran.report["cases"]) == len(names.split())
    assert all("not one of the tensor functions" in x["reason"] for x in ran.report["cases"])


@pytest.mark.parametrize(
    ("text", "backend", "said"),
    [
        ("", "faulty:cpu", "holds no call"),
        ('{"kernelgate_calls": 9}', "faulty:cpu", "has format 9"),
        ("paddle.ones(list[2,], )", "faulty:cpu", "holds calls of paddle, and not of torch"),
        ("paddle.ones(list[2,], )", "toy:card", "--calls needs Paddle or PyTorch"),
    ],
)
def test_a_file_that_cannot_be_judged_at_all_exits_2(conform, text, backend, said):
    Path("calls.jsonl").write_text(text)
    ran = judge(conform, backend=backend)
    assert (ran.code, said in ran.output) == (2, True)


def test_the_installed_frameworks_examples_are_calls(conform):
    options = ("--calls", "examples", "--ops", "label_smooth,adamax_", "--depth", "quick")
    ran = conform("--backend", "paddle:cpu", *options)
    assert ran.code == 0, ran.output
    assert len(ran.report["calls"]) > 2000
    judged = {kernel["name"] for kernel in ran.report["kernels"] if kernel["judged"]}
    assert judged >= {"label_smooth", "adamax"}


def test_each_shipped_defect_of_calls_has_a_call_that_shows_it(conform):
    file = SHIPPED / "paddle" / "calls.yml"
    options = ("--depth", "quick", "--expectations", str(file))
    ran = judge(conform, *options, backend="paddle:cpu", calls=str(file.with_suffix(".jsonl")))
    assert ran.code == 0, ran.output
    reasons = " ".join(case["reason"] for case in ran.having("xfailed"))
    assert [entry.op for entry in read_entries([file]) if entry.reason not in reasons] == []
