"""Exports of small models, of kinds that the random graphs lack, against their originals."""

import re
import runpy
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import onnx
import pytest
from exporting import assert_close, dim_options, make_inputs, make_model, open_module, open_session

WEIGHTS = {
    "up": (4, 32),
    "down": (32, 4),
    "row": (4,),
    "kernel": (2, 2, 2, 1),
    "square": (2, 2, 3, 3),
}
MLP = "a = MatMul(p, up)  t = Tanh(a)  q = MatMul(t, down)"
ROWS = "(float[n, 4] x) => (float[?, 4] y)"
IMAGE = "(float[1, 2, n, 3] x) => (float[1, 2, ?, ?] y)"
TURN = "body = turn (int64 i, bool c, float[?, 4] p) => (bool d, float[?, 4] q)"
FIXED_ATTENTION = """(float[12, 4] x) => (float[12, 4] y) {
    t = Transpose(x)  a = MatMul(x, t)  p = Softmax(a)  y = MatMul(p, x) }"""


class Case(NamedTuple):
    text: str
    chunks: tuple = ()  # With none, the smallest plan.
    forms: tuple = ("onnx", "py")
    opset: int = 18
    sizes: tuple = (12, 1, 7, 30)  # Of `n`. The first is the plan's.


def resize(kind, attributes):
    return f"""({kind}[1, 2, n, 3] x) => ({kind}[1, 2, ?, 3] y) <float[4] by = {{1, 1, 0.7, 1}}> {{
        a = Abs(x)  y = Resize<{attributes}>(a, , by) }}"""


RESULTS = {
    "scan": Case(
        f"""{ROWS} {{ last, y = Scan<num_scan_inputs = 1, body = turn (float[4] s, float[4] r)
            => (float[4] t, float[4] o) {{ t = Add(s, r)  o = Tanh(t) }}>(row, x) }}"""
    ),
    "loop-scan-output": Case(
        f"""{ROWS} <int64 zero = {{0}}, bool yes = {{1}}> {{ s = Shape(x)  n = Gather(s, zero)
            y = Loop<body = turn (int64 i, bool c) => (bool d, float[4] o) {{
                d = Identity(c)  o = Gather(x, i) }}>(n, yes) }}""",
        forms=("py",),
    ),
    # ONNX Runtime heeds the body's condition even then. The text ignores it.
    "loop-exit-without-condition-input": Case(
        f"""{ROWS} <int64 one = {{1}}, int64 four = {{4}}> {{
            y = Loop<{TURN} {{ d = Less(i, one)  {MLP} }}>(four, , x) }}""",
        forms=("onnx",),
    ),
    "loop-exit-on-size": Case(
        f"""{ROWS} <int64 step = {{20}}, int64 four = {{4}}, bool yes = {{1}}> {{ y = Loop<{TURN} {{
            s = Size(p)  k = Mul(i, step)  d = Less(k, s)  {MLP} }}>(four, yes, x) }}"""
    ),
    # What TorchScript makes of a list that a loop appends to.
    "loop-appends-to-sequence": Case(
        f"""{ROWS} <int64 zero = {{0}}, bool yes = {{1}}> {{
            s = Shape(x)  n = Gather(s, zero)  none = SequenceEmpty<dtype = 1>()
            all = Loop<body = turn (int64 i, bool c, seq(float[4]) old)
                => (bool d, seq(float[4]) new) {{
                d = Identity(c)  r = Gather(x, i)  new = SequenceInsert(old, r) }}>(n, yes, none)
            y = ConcatFromSequence<axis = 0, new_axis = 1>(all) }}"""
    ),
    "loop-reads-and-edits-its-sequence": Case(
        f"""{ROWS} <int64 zero = {{0}}, int64 last = {{-1}}, bool yes = {{1}}> {{
            s = Shape(x)  n = Gather(s, zero)  one = SequenceConstruct(row, row)
            all = Loop<body = turn (int64 i, bool c, seq(float[4]) old)
                => (bool d, seq(float[4]) new) {{
                d = Identity(c)  r = Gather(x, i)  e = SequenceAt(old, last)  v = Add(r, e)
                k = SequenceLength(old)  f = Cast<to = 1>(k)  w = Div(v, f)
                new = SequenceInsert(old, w, last) }}>(n, yes, one)
            rest = SequenceErase(all, zero)  p = ConcatFromSequence<axis = 0, new_axis = 1>(rest)
            {MLP}  y = Neg(q) }}"""
    ),
    "branches-give-sequences": Case(
        f"""(float[n, 4] x, bool flag) => (float[?, 4] y) {{ e = Exp(x)
            all = If<then_branch = yes () => (seq(float[?, 4]) u) {{ u = SequenceConstruct(x, e) }},
                else_branch = no () => (seq(float[?, 4]) v) {{ v = SplitToSequence(e) }}>(flag)
            p = ConcatFromSequence<axis = 0>(all)  {MLP}  y = Neg(q) }}"""
    ),
    "split-to-sequence": Case(
        f"""{ROWS} <int64 five = {{5}}, int64 last = {{-1}}> {{
            pieces = SplitToSequence(x, five)  y = SequenceAt(pieces, last) }}""",
        forms=("py",),
    ),
    "region-after-nested-ifs": Case(
        """(float[n, 4] x, bool flag) => (float[?, 4] y) <int64 limit = {30}> {
            s = Size(x)  long = Greater(s, limit)
            p = If<then_branch = outer () => (float[?, 4] o) { o = If<
                    then_branch = yes () => (float[?, 4] e) { e = Exp(x) },
                    else_branch = no () => (float[?, 4] f) { f = Abs(x) }>(flag) },
                else_branch = other () => (float[?, 4] g) { g = Neg(x) }>(long)
            a = MatMul(p, up)  y = MatMul(a, down) }""",
        ("a..y:0:5",),
    ),
    "functions": Case(
        f"""{ROWS} {{ h = local.Block(x, up, down)  y = local.Block(h, up, down) }}
        <domain: "local", opset_import: ["" : 18]> Block (p, up, down) => (q) {{ {MLP} }}"""
    ),
    "nonzero-of-sizes": Case(
        f"""{ROWS} <int64 zero = {{0}}, int64 one = {{1}}, int64 three = {{3}},
            int64[1] first = {{0}}> {{
            s = Shape(x)  n = Gather(s, zero)  r = Range(zero, n, one)  m = Mod(r, three)
            z = NonZero(m)  i = Squeeze(z, first)  p = Gather(x, i)  {MLP}  y = Neg(q) }}""",
        ("a..y:0:3",),
    ),
    # ONNX Runtime makes one position fewer than the text, where the stride exceeds the kernel.
    "mean-after-same-conv-transpose": Case(
        f"""{IMAGE} <int64[1] two = {{2}}> {{
            c = ConvTranspose<auto_pad = "SAME_UPPER", strides = [3, 1]>(x, kernel)
            a = Abs(c)  y = ReduceMean(a, two) }}""",
        ("a..y:sum:5",),
        ("onnx",),
    ),
    "uneven-resize-of-infinities": Case(
        f"""{IMAGE} <float[4] by = {{1, 1, 1.3, 1}}> {{
            r = Relu(x)  a = Log(r)  y = Resize<mode = "nearest">(a, , by) }}""",
        ("a..y:2:3",),
        sizes=(12, 7),
    ),
    # As torch.onnx writes interpolate(size=...).
    "resize-to-sliced-shape": Case(
        f"""{IMAGE} <int64[1] zero = {{0}}, int64[1] two = {{2}}, int64[2] plane = {{24, 6}}> {{
            a = Exp(x)  s = Shape(a)  lead = Slice(s, zero, two, zero)
            size = Concat<axis = 0>(lead, plane)  y = Resize<mode = "linear">(a, , , size) }}""",
        ("a..y:2:4",),
    ),
    "split-sum-with-infinite-bias": Case(
        """(float[3, n] x, float[n, 2] z) => (float[3, 2] y) <float[2] open = {1, 0}> {
            mask = Log(open)  a = Abs(x)  y = Gemm(a, z, mask) }""",
        ("a..y:sum:5",),
    ),
    "integer-maximum-in-opset-11": Case(
        "(int32[n, 4] x) => (int32[1, 4] y) { a = Abs(x)  y = ReduceMax<axes = [0]>(a) }",
        ("a..y:sum:5",),
        ("onnx",),
        11,
    ),
    "maximum-in-opset-7": Case(
        "(float[12, 4] x) => (float[1, 4] y) { a = Exp(x)  y = ReduceMax<axes = [0]>(a) }",
        ("a..y:1:2", "a..y:sum:5"),
        ("onnx",),
        7,
        (12,),
    ),
    "running-softmax-in-opset-7": Case(FIXED_ATTENTION, ("a..y:sum:5",), ("onnx",), 7, (12,)),
    "running-softmax-in-opset-8": Case(FIXED_ATTENTION, ("a..y:sum:5",), ("onnx",), 8, (12,)),
}

BRANCHES = f"""then_branch = yes () => (float[?, 4] q) {{ {MLP} }}, else_branch = no ()
    => (float[?, 4] q) {{ a = MatMul(p, up)  t = Relu(a)  q = MatMul(t, down) }}"""

REGIONS = {
    "both-branches-of-a-flag": Case(
        f"(float[n, 4] p, bool flag) => (float[?, 4] y) {{ y = If<{BRANCHES}>(flag) }}"
    ),
    "flag-inside-if-on-size": Case(
        f"""(float[n, 4] p, bool flag) => (float[?, 4] y) <int64 limit = {{30}}> {{
            s = Size(p)  long = Greater(s, limit)
            y = If<then_branch = outer () => (float[?, 4] o) {{ o = If<{BRANCHES}>(flag) }},
                else_branch = other () => (float[?, 4] g) {{ g = Neg(p) }}>(long) }}"""
    ),
    "conv-transpose-with-output-shape": Case(
        f"""{IMAGE} {{ a = Exp(x)
            y = ConvTranspose<output_shape = [25, 7], strides = [2, 2]>(a, square) }}""",
        ("a..y:2:5",),
        ("onnx",),
        sizes=(12,),
    ),
    "dilated-same-conv-transpose": Case(
        f"""{IMAGE} {{ a = Exp(x)  y = ConvTranspose<auto_pad = "SAME_UPPER", strides = [2, 2],
            dilations = [2, 2]>(a, square) }}""",
        ("a..y:2:5",),
        ("onnx",),
    ),
    "uneven-cubic-resize-with-antialias": Case(
        resize("float", 'mode = "cubic", antialias = 1'), ("a..y:2:3",), sizes=(52, 7, 99)
    ),
    "uneven-resize-with-antialias": Case(
        resize("float", 'mode = "linear", antialias = 1'), ("a..y:2:3",), ("onnx",), sizes=(12, 7)
    ),
    "uneven-resize-of-float16": Case(
        resize("float16", 'mode = "nearest"'), ("a..y:2:3",), ("onnx",), sizes=(12, 7)
    ),
}


def save(folder, case):
    words = set(re.findall(r"\w+", case.text))
    used = {name: shape for name, shape in WEIGHTS.items() if name in words}
    path = make_model(folder / "model.onnx", case.text, case.opset, **used)
    model = onnx.load(path)
    for domain in sorted({node.domain for node in model.graph.node} - {""}):
        model.opset_import.add(domain=domain, version=1)
    onnx.checker.check_model(model, full_check=True)
    onnx.save(model, path)
    return path


def get_dims(case, size):
    return {name: value for name, value in {"n": size, "m": 2}.items() if has_dim(case, name)}


def has_dim(case, name):
    return re.search(rf"\b{name}\b", case.text.partition("=>")[0])


def export(cli, folder, case, form):
    """The original, the export and the report."""
    model, out = save(folder, case), folder / f"out.{form}"
    options = dim_options(get_dims(case, case.sizes[0]))
    options += [f"--chunk={chunk}" for chunk in case.chunks] or ["--budget=min"]
    cli("plan", model, *options, "--threads=1", "-o", folder / "plan.json")
    report = cli.json("export", model, "--plan", folder / "plan.json", "--all-regions", "-o", out)
    return model, out, report


def assert_same_at_every_size(case, model, out):
    run = open_module(out) if out.suffix == ".py" else open_session(out).run
    reference = open_session(model)
    for size in case.sizes:
        inputs = make_inputs(model, get_dims(case, size))
        flags = [{"flag": np.array(flag)} for flag in (False, True)] if "flag" in inputs else [{}]
        for flag in flags:
            assert_close(run(None, inputs | flag), reference.run(None, inputs | flag))
    if out.suffix == ".onnx":
        onnx.checker.check_model(out, full_check=True)


def list_forms(cases):
    return [(name, form) for name, case in cases.items() for form in case.forms]


@pytest.fixture
def form(request):
    if request.param == "py":
        request.getfixturevalue("torch")
    return request.param


@pytest.mark.parametrize(("name", "form"), list_forms(RESULTS), indirect=["form"])
def test_an_export_gives_the_originals_results(cli, tmp_path, name, form):
    model, out, _ = export(cli, tmp_path, RESULTS[name], form)
    assert_same_at_every_size(RESULTS[name], model, out)


@pytest.mark.parametrize(("name", "form"), list_forms(REGIONS), indirect=["form"])
def test_no_region_is_left_out(cli, tmp_path, name, form):
    model, out, report = export(cli, tmp_path, REGIONS[name], form)
    assert (report["regions_written"] > 0, report["notes"]) == (True, [])
    assert_same_at_every_size(REGIONS[name], model, out)


@pytest.mark.parametrize("form", ["onnx", "py"], indirect=True)
def test_an_export_can_be_exported_again(cli, tmp_path, form):
    case = Case(f"(float[n, 4] p) => (float[?, 4] q) {{ {MLP} }}", ("a..q:0:5",))
    model, first, _ = export(cli, tmp_path, case, "onnx")
    second = tmp_path / f"again.{form}"
    cli("export", first, "--dim=n=12", "--budget=min", "--all-regions", "-o", second)
    assert_same_at_every_size(case, model, second)


def test_an_input_with_a_default_can_still_be_given(cli, tmp_path):
    case = Case(
        f"""(float[n, 4] x, int64[1] keep) => (float[?, 4] q)
        <int64[1] keep = {{9}}, int64[1] zero = {{0}}> {{
        p = Slice(x, zero, keep, zero)  {MLP} }}""",
        ("a..q:0:4",),
    )
    model, out, _ = export(cli, tmp_path, case, "onnx")
    inputs = make_inputs(model, {"n": 12}) | {"keep": np.array([11])}
    assert_close(open_session(out).run(None, inputs), open_session(model).run(None, inputs))


GROWTH = """
import sys, exporting
inputs = exporting.make_inputs(sys.argv[1], {"n": 5999})
session = exporting.open_session(sys.argv[1])
def read(key):
    return int(open("/proc/self/status").read().partition(key)[2].split()[0])
before = read("VmRSS:")
session.run(None, inputs)
print(read("VmHWM:") - before)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="It reads /proc")
def test_an_uneven_resize_takes_no_memory_that_grows_with_the_square(cli, tmp_path):
    """The original's tensors come to less than 1 MiB."""
    _, out, _ = export(
        cli, tmp_path, Case(resize("float", 'mode = "linear"'), ("a..y:2:4",)), "onnx"
    )
    command = [sys.executable, "-B", "-c", GROWTH, out]
    kibibytes = int(subprocess.check_output(command, cwd=Path(__file__).parent))
    assert kibibytes < 64 * 1024


def test_a_checkpointed_export_has_the_same_gradients_at_other_sizes(cli, torch, tmp_path):
    text = f"""{ROWS} <int64[1] start = {{-8}}, int64[1] end = {{99}}, int64[1] zero = {{0}}> {{
        e = Mul(x, row)  p = Slice(e, start, end, zero)  {MLP}
        s = Shape<end = 1>(t)  count = Cast<to = 1>(s)  y = Div(q, count) }}"""
    model = save(tmp_path, Case(text))
    plans = {"plain": ["--budget=1GiB"], "chunked": ["--recompute=e..q", "--chunk=a..q:0:3"]}
    gradients = {}
    for name, options in plans.items():
        plan, out = tmp_path / f"{name}.json", tmp_path / f"{name}.py"
        cli("plan", model, "--train", "--dim=n=12", *options, "-o", plan)
        cli("export", model, "--plan", plan, "-o", out)
        assert ("checkpoint(" in out.read_text()) == (name == "chunked")
        module = runpy.run_path(str(out))["Model"]()
        _, weights = zip(*sorted(module.named_parameters()), strict=True)
        gradients[name] = []
        for size in (1, 7, 30):
            loss = module(torch.tensor(make_inputs(model, {"n": size})["x"])).square().sum()
            gradients[name] += [item.numpy() for item in torch.autograd.grad(loss, weights)]
    assert_close(gradients["chunked"], gradients["plain"])
