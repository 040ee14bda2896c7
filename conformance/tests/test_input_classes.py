"""Every op has the classes that apply to it, and they show the bugs that they are there for."""

import math
import zlib
from pathlib import Path

import numpy as np
import pytest

from kernelgate_conformance import catalog
from kernelgate_conformance.cases import Case
from kernelgate_conformance.device.executor import Executor
from kernelgate_conformance.device.messages import Declaration, Tensor, leaves, map_leaves
from kernelgate_conformance.device.tables import resolve
from kernelgate_conformance.device.tiling import folded
from kernelgate_conformance.inputs.crossed import Crossed, commonest
from kernelgate_conformance.inputs.draw import Draw
from kernelgate_conformance.inputs.signature import Signature, usual_sizes
from kernelgate_conformance.judge import Trial
from kernelgate_conformance.kinds import forward, gradient

OPS = [op for op in catalog.all_ops().values() if catalog.is_built_in(op) and not op.only_kind]


def derived_cases(op, kind):
    """Each derived case of the op, after its class as (axis, label)."""
    return [
        (next(iter(classes.items())), Case(op, kind, dtype, grid, classes))
        for grid in kind.grids(op)
        if isinstance(grid, Crossed)
        for dtype, classes in grid.rows(kind.dtypes(op))
    ]


def derived(op, kind=forward.KIND):
    return dict(derived_cases(op, kind))


def axes_of_operands(op, signature, shape):
    grid = op.grids[signature.grid]
    row = {axis: next(iter(levels.values())) for axis, levels in grid.axes.items()}
    call = grid.build(Draw(commonest(op.dtypes), {**row, "shape": shape}, 0))
    return {
        (name, number, axis): length
        for name, value in call.inputs.items()
        for number, tensor in enumerate(leaves(value))
        if isinstance(tensor, Tensor)
        for axis, length in enumerate(tensor.data.shape)
    }


@np.errstate(all="ignore")
def lacking(op):
    """The classes that apply to the op, that it has no case of, and that it gives no reason for."""
    if not op.signatures:
        return {"a signature"}
    have, found = derived(op), set()
    for signature in op.signatures:
        found |= {x for x in signature.thin_shapes() if ("shape", x) not in have}
        usual = axes_of_operands(op, signature, signature.first())
        varied = set()
        for name, size in usual_sizes(signature.first).items():
            other = axes_of_operands(op, signature, signature.first(**{name: size + 1}))
            varied |= {axis for axis in usual if other.get(axis) != usual[axis]}
        fixed = {axis[0] for axis, length in usual.items() if axis not in varied and length > 1}
        found |= {f"empty-{operand}" for operand in fixed} - signature.lacks.keys()
        if "large" not in signature.lacks:
            for ending in ("many-rows", "past-int32"):
                found |= set() if any(x.endswith(ending) for _, x in have) else {ending}
        names = [] if op.elementwise else usual_sizes(signature.first)
        found |= {f"long-{x}" for x in names if ("sizes", f"long-{x}") not in have}
    return found | ({"after"} - {axis for axis, _ in have})


def test_no_op_lacks_a_class_without_a_reason():
    assert {op.name: found for op in OPS if (found := lacking(op))} == {}


def test_a_forgotten_class_is_noticed():
    mv = catalog.find_op("mv")
    assert lacking(mv.but(signatures=[])) == {"a signature"}
    forgetful = Signature(matrix=lambda inner=7: ((5, inner), (inner,)))
    assert lacking(mv.but(signatures=[forgetful])) == {"empty-x", "many-rows", "past-int32"}
    excused = forgetful.but(lacks={"empty-x": "a reason", "large": "another"})
    assert lacking(mv.but(signatures=[excused])) == set()


def test_gradients_have_every_derived_class():
    for op in filter(gradient.is_differentiable, OPS):
        backward = derived(op, gradient.KIND)
        missing = derived(op).keys() - backward.keys() - {("after", "other-given")}
        assert {axis for axis, _ in missing} <= {"out", "written"}, (op.name, missing)
        assert ("cotangent", "expanded") in backward, op.name


def test_every_family_has_a_models_size_and_passes_int32():
    families = {op.family for op in OPS}
    assert {op.family for op in OPS if any(x.models for x in op.signatures)} == families
    past = {}
    for op in OPS:
        if op.family not in past:
            for case in [x for (_, name), x in derived(op).items() if "past-int32" in name][:1]:
                past[op.family] = case
    assert past.keys() == families
    for case in past.values():
        trial = Trial(case, Declaration({}, [], ["int64"], [], "", {}, {}))
        sizes = [x.data.size for x in leaves(trial.call.args) if isinstance(x, Tensor)]
        sizes += [math.prod(x.shape) for x in trial.answers if hasattr(x, "shape")]
        sizes += [np.size(x.exact) for x in trial.answers if hasattr(x, "exact")]
        assert case.grid.depth == "deep"
        assert max(sizes) * trial.request.repeats > 2**31, case.id


def test_a_run_says_when_memory_kept_a_case_from_running(conform, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(
        "import pathlib\n"
        "read = pathlib.Path.read_text\n"
        "pathlib.Path.read_text = lambda path, *a, **k: (\n"
        "    'MemAvailable: 1000000 kB' if str(path) == '/proc/meminfo' else read(path, *a, **k))\n"
    )
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    Path("cases").write_text(
        "abs/forward/float32/extent=matrix-past-int32,layout=contiguous,values=ordinary"
    )
    ran = conform("--ops", "abs", "--cases-from", "cases")
    assert [case["reason"] for case in ran.having("unsupported")] == ["needs 49 GiB of memory"]
    assert "Large cases that did not run, for lack of memory: abs 1/1" in ran.output


def test_one_wrong_element_among_the_repeats_is_the_one_sent_back():
    noisy = np.tile(np.float32([[1, 2], [3, np.nan]]), (1001, 1))
    assert folded([(noisy, "float32")], 1001, random=False)[1] is None
    noisy[10, 0] += 1e-6
    noisy[1501, 0] = 3.01
    first, furthest, number = folded([(noisy, "float32")], 1001, random=False)
    assert (first[0].data[1, 0], furthest[0].data[1, 0], number) == (3, np.float32(3.01), 750)


def digest(case):
    call = case.kind.call(case)
    parts = [
        (x.dtype, x.layout, x.data.shape, x.data.tobytes()) if isinstance(x, Tensor) else x
        for x in leaves((call.inputs, call.attrs))
    ]
    return f"{zlib.crc32(repr(parts).encode()):08x}"


def test_released_cases_keep_their_inputs():
    lines = (Path(__file__).parent / "released_cases.txt").read_text().splitlines()
    released = dict(line.split()[::-1] for line in lines)
    assert {name: digest(catalog.find_case(name)) for name in released} == released


@pytest.fixture(scope="module")
def torch():
    return pytest.importorskip("torch")


@pytest.fixture
def device(torch):
    from kernelgate_conformance.device.frameworks.torch.adapter import Backend

    return Executor(Backend("cpu"))


def catches(device, monkeypatch, cases, faulty):
    """Whether some case passes the true kernel and fails `faulty(true, ...)`."""
    for case in cases:
        trial, true = Trial(case, device.declaration), resolve(device.tables.calls[case.op.name])
        if trial.judge(device.answer(trial.request)).status != "passed":
            continue
        with monkeypatch.context() as patch:
            patch.setitem(
                device.tables.calls, case.op.name, lambda *a, f=true, **k: faulty(f, *a, **k)
            )
            if trial.judge(device.answer(trial.request)).failures:
                return True
    return False


def off_when(condition):
    def faulty(true, *args, **attrs):
        result = true(*args, **attrs)
        if not condition(*args, **attrs):
            return result
        return result + 1 if result.numel() else result.new_zeros(1)

    return faulty


def are_views_of_one(x, y, **_):
    storages = {each.untyped_storage().data_ptr() for each in (x, y) if hasattr(each, "shape")}
    return hasattr(y, "shape") and len(storages) == 1 and x.data_ptr() != y.data_ptr()


def slope_cached_to_six_decimals():
    first = {}
    return lambda true, x, negative_slope: true(
        x, negative_slope=first.setdefault((x.shape, f"{negative_slope:f}"), negative_slope)
    )


@pytest.mark.parametrize(
    ("op", "axis", "faulty"),
    [
        ("weight_only_linear", "shape", off_when(lambda x, **_: x.shape == (0, 128))),
        (
            "tile",
            "shape",
            off_when(lambda x, repeat_times: not x.ndim and [*repeat_times] == [1, 1]),
        ),
        ("multiply", "memory", off_when(are_views_of_one)),
        ("subtract", "number", off_when(lambda x, y: x == 1.0 if isinstance(x, float) else False)),
        (
            "layer_norm",
            "mixed",
            off_when(lambda x, w, *_, **__: w is not None and w.dtype != x.dtype),
        ),
        ("linear", "extent", off_when(lambda x, weight, bias: x.shape[0] > 2**15)),
        ("conv2d", "sizes", off_when(lambda x, weight, bias, **_: len(weight) > 256)),
        ("cumsum", "extent", off_when(lambda x, axis: axis == 0 and x.numel() > 2**21)),
        ("leaky_relu", "after", slope_cached_to_six_decimals()),
    ],
)
def test_a_reported_bug_is_caught_by_its_class(device, monkeypatch, op, axis, faulty):
    cases = forward.KIND.cases(catalog.find_op(op))
    among = [x for x in cases if isinstance(x.grid, Crossed) and next(iter(x.classes)) == axis]
    assert catches(device, monkeypatch, among, faulty)


def test_no_op_has_an_axis_with_the_name_of_a_derived_one():
    taken = {
        "after",
        "bits",
        "derivative",
        "extent",
        "field",
        "memory",
        "mixed",
        "sizes",
        "sums",
        "used",
        "written",
    }
    clashes = {(op.name, x) for op in OPS for grid in op.grids for x in grid.axes.keys() & taken}
    assert clashes == {("weight_only_linear", "bits"), ("weight_quantize", "bits")}  # no gradient


def with_backward(backward):
    """A product of two tensors, with `backward(x, y, cotangent)` for its gradients."""
    import torch

    class Product(torch.autograd.Function):
        @staticmethod
        def forward(context, x, y):
            context.save_for_backward(x, y)
            return x * y

        @staticmethod
        def backward(context, cotangent):
            return backward(*context.saved_tensors, cotangent)

    return lambda true, x, y: Product.apply(x, y)


def summed_row_by_row(x, y, cotangent):
    return cotangent * y, sum(cotangent * x).sum_to_size(y.shape) if len(y) == 1 else cotangent * x


def needs_first_cotangent(true, *args, **attrs):
    first, *rest = true(*args, **attrs)
    used = []
    first.register_hook(lambda found: used.append(found is not None))
    args[0].register_hook(lambda found: found if any(used) else found * 0)
    return first, *rest


@pytest.mark.parametrize(
    ("op", "axis", "faulty"),
    [
        ("multiply", "sums", lambda: with_backward(summed_row_by_row)),
        ("multiply", "derivative", lambda: with_backward(lambda x, y, g: (g * y.detach(), g * x))),
        ("unbind", "used", lambda: needs_first_cotangent),
    ],
)
def test_a_reported_bug_in_a_gradient_is_caught_by_its_class(device, monkeypatch, op, axis, faulty):
    found = derived_cases(catalog.find_op(op), gradient.KIND)
    assert catches(device, monkeypatch, [x for (lead, _), x in found if lead == axis], faulty())
    usual = [x for (lead, _), x in found if lead == "bits"]
    assert not catches(device, monkeypatch, usual, faulty())


def test_a_second_derivative_that_is_one_percent_off_is_caught(device, monkeypatch):
    def scaled(x, y, cotangent):
        return cotangent * (1.01 * y - 0.01 * y.detach()), cotangent * x

    found = derived_cases(catalog.find_op("multiply"), gradient.KIND)
    cases = [x for (axis, _), x in found if axis == "derivative" and x.dtype == "float64"]
    assert catches(device, monkeypatch, cases, with_backward(scaled))


def test_a_quick_run_casts_one_integer_to_another(device, torch, monkeypatch):
    def through_float(true, x, dtype):
        return true(x.float() if (x.dtype, dtype) == (torch.int64, torch.int32) else x, dtype=dtype)

    cases = forward.KIND.cases(catalog.find_op("cast"), depth="quick")
    assert catches(device, monkeypatch, [x for x in cases if x.dtype == "int64"], through_float)


@pytest.mark.parametrize(
    ("op", "position"),
    [
        *[(f"{x}_norm", n) for x in ("batch", "group", "instance", "layer") for n in range(3)],
        *[("rms_norm", n) for n in range(2)],
        *[("scaled_dot_product_attention", n) for n in range(3)],
    ],
)
def test_five_percent_in_a_bfloat16_gradient_is_caught(device, monkeypatch, op, position):
    native = resolve(device.tables.calls[op])

    def in_float32(*args, **attrs):
        """PyTorch's own kernels sum a bias's gradient in 16 bits, and so fail as they are."""
        narrow = args[0].dtype
        wide = map_leaves(
            lambda x: x.float() if getattr(x, "dtype", 0) == narrow else x, (args, attrs)
        )
        return native(*wide[0], **wide[1]).to(narrow)

    monkeypatch.setitem(device.tables.calls, op, in_float32)

    def faulty(true, *args, **attrs):
        if getattr(args[position], "requires_grad", False):
            args[position].register_hook(lambda found: found * 1.05)
        return true(*args, **attrs)

    cases = [
        x for (axis, _), x in derived_cases(catalog.find_op(op), gradient.KIND) if axis == "bits"
    ]
    assert catches(device, monkeypatch, [x for x in cases if x.dtype == "bfloat16"], faulty)


@pytest.mark.parametrize("op", ["flashmask_attention", "paged_attention", "varlen_attention"])
@pytest.mark.parametrize("fault", ["clamps", "scribbles"])
def test_a_mask_out_of_range_is_refused_and_touches_nothing(device, monkeypatch, op, fault):
    def faulty(true, query, *args, **attrs):
        try:
            return true(query, *args, **attrs)
        except (IndexError, RuntimeError):
            if fault == "clamps":
                return query.clone()
            query._base.view(-1)[0] = 1
            raise

    cases = [x for x in forward.KIND.cases(catalog.find_op(op)) if "refuse" in x.classes]
    found = [catches(Executor(device.adapter), monkeypatch, [case], faulty) for case in cases]
    assert found == [True, True]
