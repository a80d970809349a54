"""Slices, gathered statistics, streamed weights and recipes, held against ONNX Runtime."""

import json
import os

import numpy as np
import onnx
import onnxruntime
import pytest
from cases import slow
from exporting import open_module
from onnx import TensorProto, helper, numpy_helper

MIB = 1 << 20


class Net:
    def __init__(self, seed=0):
        self.random = np.random.default_rng(seed)
        self.nodes, self.weights = [], []

    def constant(self, value):
        self.weights.append(numpy_helper.from_array(np.asarray(value), f"w{len(self.weights)}"))
        return self.weights[-1].name

    def weight(self, *shape, scale=0.3):
        return self.constant((self.random.standard_normal(shape) * scale).astype(np.float32))

    def op(self, op_type, *inputs, out=None, **attrs):
        out = out or f"t{len(self.nodes)}"
        self.nodes.append(helper.make_node(op_type, inputs, [out], **attrs))
        return out

    def conv(self, x, before, after, rank=2, **more):
        weight = self.weight(after, before, *[3] * rank, scale=(before * 3**rank) ** -0.5)
        return self.op("Conv", x, weight, pads=[1] * 2 * rank, **more)

    def save(self, path, inputs, outputs, opset=17, **options):
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info(name, *kind) for name, kind in inputs.items()],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self.weights,
        )
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
        model.ir_version = 10
        onnx.save(onnx.shape_inference.infer_shapes(model), path, **options)
        return path


def run_original(path, feeds):
    return onnxruntime.InferenceSession(path).run(None, feeds)


def run_engine(cli, tmp_path, model, feeds, *more):
    (tmp_path / "in").mkdir(exist_ok=True)
    for name, value in feeds.items():
        np.save(tmp_path / "in" / f"{name}.npy", value)
    for old in (tmp_path / "out").glob("*"):
        old.unlink()
    cli("run", model, "--inputs", tmp_path / "in", "--save", tmp_path / "out", *more)
    return [np.load(path) for path in sorted((tmp_path / "out").glob("output_*"))]


def run_module(path, feeds):
    return open_module(path)(None, feeds)


def assert_close(found, expected, tolerance=2e-4):
    assert [item.shape for item in found] == [item.shape for item in expected]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance)


def make_decoder(path, width=16, words=300, **options):
    """Tied embeddings, and a hidden state that is an output too."""
    net = Net()
    table = net.weight(words, width)
    x = net.op("Gather", table, "ids")
    for _ in range(3):
        inner = net.op("Relu", net.op("MatMul", x, net.weight(width, 4 * width, scale=0.05)))
        x = net.op("Add", x, net.op("MatMul", inner, net.weight(4 * width, width, scale=0.05)))
    net.op("CumSum", x, net.constant(np.int64(1)), out="present.hidden")
    net.op("Tanh", x, out="present.other")
    x = net.op("LayerNormalization", "present.hidden", net.weight(width))
    x = net.op("MatMul", x, net.op("Transpose", table))
    net.op("Add", x, net.weight(words), out="logits")
    inputs = {"ids": (TensorProto.INT64, ["batch", "seq"])}
    return net.save(path, inputs, ["logits", "present.hidden", "present.other"], **options)


def make_ids(batch, seq, words=300):
    return {"ids": np.random.default_rng(seq).integers(-words, words, (batch, seq))}


@pytest.mark.parametrize(
    ("output", "text"),
    [
        (0, "[:, -1:]"),
        (0, "[:, -1]"),
        (0, " [ 0:1, 2:5 , ] "),
        (0, "[..., :7]"),
        (0, "[-1, 1:-1, 5]"),
        (1, "[:, 1:3]"),
    ],
)
def test_a_slice_is_numpys_at_every_size(cli, torch, tmp_path, output, text):
    model = make_decoder(tmp_path / "model.onnx")
    option = f"--slice={['logits', 'present.hidden'][output]}{text}"
    plan = tmp_path / "plan.json"
    cli("plan", model, "--dim=batch=2", "--dim=seq=64", option, "--budget=min", "-o", plan)
    assert json.loads(plan.read_text())["version"] == 3
    for name in ("e.onnx", "e.py"):
        cli("export", plan, "--all-regions", "-o", tmp_path / name)
    for batch, seq in ((2, 64), (1, 1), (3, 200)):
        feeds = make_ids(batch, seq)
        expected = run_original(model, feeds)
        expected[output] = eval(f"whole{text.strip()}", {"whole": expected[output]})
        assert_close(run_engine(cli, tmp_path, plan, feeds), expected)
        assert_close(run_original(tmp_path / "e.onnx", feeds), expected)
        assert_close(run_module(tmp_path / "e.py", feeds), expected)


def test_the_last_position_is_offered_and_spares_the_logits(cli, tmp_path):
    model = make_decoder(tmp_path / "model.onnx", words=4096)
    assert "--slice 'logits[:, -1:]'" in cli("plan", model, "--dim=seq=1024").stdout
    report = cli.json("inspect", model, "--dim=seq=1024", "--slice=logits[:, -1:]")
    assert report["arena_bytes"] < MIB
    assert report["floor_bytes"] == 4 * (4096 + 2 * 1024 * 16)


def test_patterns_choose_outputs_and_weights(cli, tmp_path):
    model = make_decoder(tmp_path / "model.onnx")
    feeds = make_ids(1, 9)
    expected = run_original(model, feeds)
    assert_close(run_engine(cli, tmp_path, model, feeds, "--drop=present.*"), expected[:1])
    assert_close(run_engine(cli, tmp_path, model, feeds, "--output=present.*"), expected[1:])
    cli("export", model, "--drop=*.hidden", "-o", tmp_path / "e.onnx")
    assert_close(run_original(tmp_path / "e.onnx", feeds), expected[::2])
    trained = cli.json("run", model, "--train")["gradients"]
    assert cli.json("run", model, "--train-only=*2")["gradients"] == ["w2"]
    assert cli.json("run", model, "--freeze=*2")["gradients"] == [
        name for name in trained if name != "w2"
    ]


@pytest.mark.parametrize(
    ("option", "status", "words"),
    [
        ("--slice=logits[::2]", 2, "is not a slice"),
        ("--slice=logits", 2, "is not a slice"),
        ("--slice=logits[:,,1]", 2, "is not a slice"),
        ("--slice=scores[:, -1:]", 1, "no output “scores”"),
        ("--slice=logits[:, :, :, 0]", 1, "more axes than the 3"),
        ("--slice=logits[:, :, 300]", 1, "index 300 lies past the end of “logits”"),
        ("--drop=past.*", 1, "no output “past.*”"),
        ("--drop=*", 1, "nothing to compute"),
        ("--train-only=lora*", 1, "no weight or module “lora*”"),
    ],
)
def test_a_wrong_request_is_named(cli, tmp_path, option, status, words):
    model = make_decoder(tmp_path / "model.onnx")
    assert words in cli("inspect", model, option, status=status).stderr


def add_norm(net, kind, x, channels, rank):
    scale, bias = net.weight(channels, scale=1), net.weight(channels)
    if kind == "instance":
        return net.op("InstanceNormalization", x, scale, bias, epsilon=1e-3)
    if kind == "group":
        return net.op("GroupNormalization", x, scale, bias, num_groups=4)
    if kind == "reshaped":
        groups = net.op("Reshape", x, net.constant([0, 4, -1]))
        groups = net.op("InstanceNormalization", groups, net.weight(4, scale=1), net.weight(4))
        return net.op("Reshape", groups, net.op("Shape", x))
    axes = list(range(2, 2 + rank))
    centred = net.op("Sub", x, net.op("ReduceMean", x, axes=axes))
    variance = net.op("ReduceMean", net.op("Mul", centred, centred), axes=axes)
    return net.op(
        "Div", centred, net.op("Sqrt", net.op("Add", variance, net.constant(np.float32(1e-3))))
    )


def make_picture_net(path, kind, rank):
    """Narrow at its ends and wide between, and with means far from zero."""
    net = Net()
    x = net.conv("x", 2, 2, rank)
    for before in (2, 16):
        x = net.op("Add", net.conv(x, before, 16, rank), net.constant(np.float32(20)))
        x = net.op("Tanh", add_norm(net, kind, x, 16, rank))
    net.conv(x, 16, 1, rank, out="y")
    inputs = {"x": (TensorProto.FLOAT, ["batch", 2, *["d", "h", "w"][:rank]])}
    return net.save(path, inputs, ["y"], 21 if kind == "group" else 17)


@pytest.mark.parametrize(
    ("kind", "sides"),
    [
        ("reshaped", (128, 96)),
        ("group", (128, 96)),
        ("instance", (128, 96)),
        ("spelled", (128, 96)),
        ("reshaped", (16384,)),
        ("instance", (48, 24, 16)),
    ],
)
def test_passes_go_below_one_picture_and_change_nothing(cli, torch, tmp_path, kind, sides):
    model = make_picture_net(tmp_path / "model.onnx", kind, len(sides))
    picture = 16 * 4 * int(np.prod(sides))
    plan = tmp_path / "plan.json"
    shape = f"--shape=x=1x2x{'x'.join(map(str, sides))}"
    report = cli.json("plan", model, shape, f"--budget={picture * 9 // 10}", "-o", plan)
    assert report["gather_statistics"] == (kind != "spelled")
    assert report["baseline_arena_bytes"] >= 2 * picture
    for name in ("e.onnx", "e.py"):
        written = cli.json("export", plan, "--all-regions", "-o", tmp_path / name, status=None)
        assert written["regions_written"] == len(report["regions"]), written["notes"]
    for batch, size in ((1, sides), (2, [side // 3 + 1 for side in sides])):
        feeds = {"x": np.random.default_rng(1).standard_normal((batch, 2, *size), np.float32)}
        expected = run_original(model, feeds)
        assert_close(run_original(tmp_path / "e.onnx", feeds), expected, 1e-3)
        assert_close(run_module(tmp_path / "e.py", feeds), expected, 1e-3)
        if batch == 1:
            assert_close(run_engine(cli, tmp_path, plan, feeds), expected, 1e-3)


def test_gathering_adds_no_output_and_fixes_no_open_size(cli, tmp_path):
    net = Net()
    net.op("Neg", add_norm(net, "reshaped", net.op("Exp", "x"), 4, 2), out="y")
    model = net.save(tmp_path / "open.onnx", {"x": (TensorProto.FLOAT, [1, "c", 6, 5])}, ["y"])
    cli("export", model, "--dim=c=8", "--gather-statistics", "-o", tmp_path / "e.onnx")
    feeds = {"x": np.random.default_rng(1).standard_normal((1, 16, 6, 5), np.float32)}
    assert_close(run_original(tmp_path / "e.onnx", feeds), run_original(model, feeds))

    model = make_picture_net(tmp_path / "model.onnx", "instance", 2)
    feeds = {"x": feeds["x"][:, :2].copy()}
    assert_close(
        run_engine(cli, tmp_path, model, feeds, "--output=t3*", "--gather-statistics"),
        run_engine(cli, tmp_path, model, feeds, "--output=t3"),
    )


def test_gathered_statistics_give_the_same_gradients(cli, tmp_path):
    model = make_picture_net(tmp_path / "model.onnx", "reshaped", 2)
    results = []
    for more in ([], ["--gather-statistics"]):
        folder = tmp_path / str(len(more))
        options = ("--shape=x=2x2x12x9", "--train", "--save", folder, *more)
        names = cli.json("run", model, *options)["gradients"]
        results.append([np.load(folder / f"gradient_{names.index(n)}.npy") for n in sorted(names)])
    assert len(results[0]) >= 8
    assert_close(*results, 1e-3)


@pytest.mark.parametrize(("block", "mode"), [(2, "CRD"), (3, "DCR")])
def test_strips_pass_through_depth_to_space(cli, torch, tmp_path, block, mode):
    net = Net()
    x = "x"
    for before in (2, 8):
        x = net.op("DepthToSpace", net.conv(x, before, 8 * block**2), blocksize=block, mode=mode)
    net.conv(x, 8, 1, out="y")
    model = net.save(tmp_path / "model.onnx", {"x": (TensorProto.FLOAT, [1, 2, "h", "w"])}, ["y"])
    plan = tmp_path / "plan.json"
    report = cli.json("plan", model, "--dim=h=64", "--dim=w=40", "--budget=20%", "-o", plan)
    for name in ("e.onnx", "e.py"):
        written = cli.json("export", plan, "--all-regions", "-o", tmp_path / name, status=None)
        assert written["regions_written"] == len(report["regions"]), written["notes"]
    for size in ((64, 40), (1, 1), (37, 51)):
        feeds = {"x": np.random.default_rng(1).standard_normal((1, 2, *size), np.float32)}
        expected = run_original(model, feeds)
        assert_close(run_engine(cli, tmp_path, plan, feeds), expected)
        assert_close(run_original(tmp_path / "e.onnx", feeds), expected)
        assert_close(run_module(tmp_path / "e.py", feeds), expected)


@pytest.mark.parametrize("outside", [False, True])
def test_weights_stream_when_a_total_budget_needs_it(cli, tmp_path, outside):
    model = make_decoder(
        tmp_path / "model.onnx", 256, 1000, save_as_external_data=outside, location="weights"
    )
    plan = tmp_path / "plan.json"
    sizes = ("--dim=batch=1", "--dim=seq=48")
    assert not cli.json("plan", model, *sizes, "--total-budget=16MiB")["stream_weights"]
    report = cli.json("plan", model, *sizes, "--total-budget=2MiB", "-o", plan)
    assert report["stream_weights"] and report["total_bytes"] <= 2 * MIB
    assert cli.json("inspect", plan)["kinds"]["streamed_weights"] >= 1000 * 256 * 4
    feeds = make_ids(1, 48, 1000)
    expected = run_original(model, feeds)
    assert_close(run_engine(cli, tmp_path, plan, feeds), expected)
    assert_close(run_engine(cli, tmp_path, plan, feeds, "--eager"), expected)
    assert cli.json("confirm", plan, status=None)["outputs_agree"]
    notes = cli.json("export", plan, "-o", tmp_path / "e.onnx")["notes"]
    assert any("keeps them all in memory" in note for note in notes)
    assert_close(run_original(tmp_path / "e.onnx", feeds), expected)
    advice = cli.json(
        "plan", model, *sizes, "--total-budget=2MiB", "--runtime=onnxruntime", status=3
    )["advice"]
    assert "keeps all the weights" in advice

    np.save(tmp_path / "in" / "ids.npy", feeds["ids"] * 0 + 1000)
    assert "index 1000" in cli("run", plan, "--inputs", tmp_path / "in", status=1).stderr
    if outside:
        os.truncate(tmp_path / "weights", 3 * MIB)
        assert "weights" in cli("run", plan, status=1).stderr


@pytest.mark.parametrize(
    ("name", "dims", "budget"),
    [
        ("llama8b-kv", ("seq=32768", "past=0"), "5.25GiB"),
        ("smollm2-kv", ("seq=8192", "past=0"), "430MiB"),
    ],
)
def test_a_decoder_keeps_its_cache_with_few_recipes(cli, shared, name, dims, budget):
    report = cli.json(
        "plan",
        shared / "field" / f"{name}.onnx",
        *(f"--dim={dim}" for dim in dims),
        "--slice=logits[:, -1:]",
        "--threads=2",
        f"--budget={budget}",
    )
    assert 1 <= report["recipes"] <= 3


def test_a_plan_far_above_the_floor_says_what_holds_it(cli, tmp_path):
    net = Net()
    x = net.op("Softmax", net.op("Reshape", net.conv("x", 1, 16), net.constant([-1])))
    net.op("ReduceMax", x, out="y")
    model = net.save(tmp_path / "model.onnx", {"x": (TensorProto.FLOAT, [1, 1, 64, 64])}, ["y"])
    assert "holds the plan above its floor" in cli.json("plan", model, "--budget=min")["held_by"]


@pytest.mark.parametrize("name", ["sd-vae-decoder", "rrdb-pixelshuffle", "smollm2-kv"])
def test_a_twin_gives_its_stored_outputs_under_the_least_plan(cli, torch, shared, tmp_path, name):
    folder = shared / "field" / "tiny" / name
    stored = {
        kind: [onnx.load_tensor(path) for path in sorted(folder.glob(f"*/{kind}_*.pb"))]
        for kind in ("input", "output")
    }
    names = [item.name for item in onnx.load(folder / "model.onnx").graph.input]
    feeds = dict(zip(names, map(numpy_helper.to_array, stored["input"]), strict=True))
    expected = list(map(numpy_helper.to_array, stored["output"]))
    shapes = [f"--shape={key}={'x'.join(map(str, value.shape))}" for key, value in feeds.items()]
    plan = tmp_path / "plan.json"
    assert cli.json("plan", folder / "model.onnx", *shapes, "--budget=min", "-o", plan)["regions"]
    assert_close(run_engine(cli, tmp_path, plan, feeds), expected, 1e-3)
    for file, run in (("e.onnx", run_original), ("e.py", run_module)):
        assert cli.json("export", plan, "--all-regions", "-o", tmp_path / file)["regions_written"]
        assert_close(run(tmp_path / file, feeds), expected, 1e-3)


@pytest.mark.slow
def test_logits_at_the_peak_do_not_hide_what_regions_save_in_onnxruntime(cli, shared):
    sizes = ("--dim=seq=2048", "--dim=past=0", "--runtime=onnxruntime")
    report = cli.json("plan", shared / "field" / "smollm2-kv.onnx", *sizes)
    assert report["arena_bytes"] < report["baseline_arena_bytes"] / 2


def make_stack(path, sides):
    """Dense blocks, a stride and a skip over all of them."""
    net, rank = Net(), len(sides)
    x = first = net.conv("x", 2, 4, rank)
    for _ in range(3):
        grown = net.op("Tanh", net.conv(x, 4, 3, rank))
        x = net.op("Add", x, net.conv(net.op("Concat", x, grown, axis=1), 7, 4, rank))
    x = net.op("Relu", net.conv(net.op("Add", x, first), 4, 4, rank, strides=[2] * rank))
    net.conv(x, 4, 2, rank, out="y")
    return net.save(path, {"x": (TensorProto.FLOAT, [1, 2, *sides])}, ["y"])


@pytest.mark.parametrize(
    ("sides", "unroll"),
    [(sides, []) for sides in (["n"], ["n", 5], ["n", 3, 4], [40, 6])]
    + [(["n"], ["--unroll"]), ([40, 6], ["--unroll"])]
    + [slow(["n", 5], ["--unroll"]), slow(["n", 3, 4], ["--unroll"])],
)
def test_carried_rows_change_nothing_at_any_size(cli, torch, tmp_path, sides, unroll):
    model, plan = make_stack(tmp_path / "m.onnx", sides), tmp_path / "p.json"
    is_open = sides[0] == "n"
    cli("plan", model, *["--dim=n=40"] * is_open, "--chunk=t0..y:2:3:carry", "-o", plan)
    assert json.loads(plan.read_text())["version"] == 3
    cli("export", plan, "--all-regions", *unroll, "-o", tmp_path / "e.onnx")
    cli("export", plan, "--all-regions", "-o", tmp_path / "e.py")
    assert " rows = " in (tmp_path / "e.py").read_text()
    for size in (1, 2, 7, 40, 131) if is_open else (40,):
        feeds = {"x": np.random.default_rng(size).standard_normal((1, 2, size, *sides[1:]), "f")}
        expected = run_original(model, feeds)
        assert_close(run_engine(cli, tmp_path, model, feeds, "--plan", plan), expected)
        assert_close(run_engine(cli, tmp_path, model, feeds, "--plan", plan, "--eager"), expected)
        assert_close(run_original(tmp_path / "e.onnx", feeds), expected)
        assert_close(run_module(tmp_path / "e.py", feeds), expected)
    openvino = pytest.importorskip("openvino")
    settings = {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = openvino.Core().compile_model(tmp_path / "e.onnx", "CPU", settings)
    assert_close([np.array(compiled(feeds)[0])], expected)


def test_carried_rows_spare_the_work_of_halos(cli, tmp_path):
    model = make_stack(tmp_path / "m.onnx", [512, 512])
    halos, carried = (
        cli.json("plan", model, f"--chunk=t0..y:2:2{how}", "--threads=1") for how in ("", ":carry")
    )
    assert carried["estimated_time_ratio"] < 0.7 * halos["estimated_time_ratio"]
    assert carried["arena_bytes"] < halos["arena_bytes"]


@pytest.mark.parametrize(
    ("name", "dims", "budget", "ratio"),
    [
        ("rrdb-pixelshuffle", {"height": 1080, "width": 1920}, 800, 1.15),
        ("sd-vae-decoder", {"height": 128, "width": 128}, 850, 1.5),
    ],
)
def test_large_pictures_fit_by_carrying_rows(cli, shared, name, dims, budget, ratio):
    sizes = [f"--dim={dim}={size}" for dim, size in dims.items()]
    report = cli.json(
        "plan", shared / "field" / f"{name}.onnx", *sizes, f"--budget={budget}MiB", "--threads=2"
    )
    assert report["arena_bytes"] <= budget * MIB and report["estimated_time_ratio"] <= ratio


@pytest.mark.parametrize("regions", [[], ["--chunk=t0..present:1:1"], ["--chunk=t0..y:1:1:x2"]])
def test_a_cache_grows_in_place(cli, tmp_path, regions):
    net = Net()
    new = net.op("MatMul", "x", net.weight(8, 8))
    net.op("Concat", "past", new, axis=2, out="present")
    scores = net.op("MatMul", new, net.op("Transpose", "present", perm=[0, 1, 3, 2]))
    net.op("MatMul", net.op("Softmax", scores), "present", out="y")
    inputs = {"x": [2, 3, "seq", 8], "past": [2, 3, "past", 8]}
    kinds = {name: (TensorProto.FLOAT, shape) for name, shape in inputs.items()}
    model, plan = net.save(tmp_path / "m.onnx", kinds, ["y", "present"]), tmp_path / "p.json"
    sizes = ["--dim=seq=1", "--dim=past=4095"]
    cli("plan", model, *sizes, *regions, "-o", plan)
    report, cache = cli.json("inspect", model, *sizes), 2 * 3 * 4096 * 8 * 4
    assert cache < report["peak_bytes"] + report["held_input_bytes"] < 1.2 * cache
    for seq, past in (1, 50), (3, 3), (5, 2), (2, 0):
        random = np.random.default_rng(past)
        feeds = {
            "x": random.random((2, 3, seq, 8), "f"),
            "past": random.random((2, 3, past, 8), "f"),
        }
        for how in [], ["--eager"]:
            found = run_engine(cli, tmp_path, model, feeds, "--plan", plan, *how)
            assert_close(found, run_original(model, feeds))


def test_a_decoder_is_fitted_for_its_prompt_and_its_steps(cli, example):
    model = example.parents[1] / "lessons" / "chat-model.onnx"
    options = ["--budget=128MiB", "--slice=logits[:, -1:]"]
    both = cli.json("fit", model, *options)
    prompt = cli.json("fit", model, *options, "--grow=tokens", "--dim=past=0")
    assert both["planned_size"] == prompt["planned_size"] > both["baseline_size"]
    tokens = 128 * MIB // (16 * 2 * 8 * 64 * 4)  # that a cache of this size holds
    assert 0.95 * tokens < both["decoding"]["planned_size"] <= tokens


def test_fit_streams_weights_that_leave_no_room(cli, tmp_path):
    net, x = Net(), "x"
    for _ in range(8):
        x = net.op("Tanh", net.op("MatMul", x, net.weight(256, 256)))
    model = net.save(tmp_path / "m.onnx", {"x": (TensorProto.FLOAT, ["n", 256])}, [x])
    plan = tmp_path / "p.json"
    report = cli.json("fit", model, "--total-budget=1MiB", "--grow=n", "-o", plan)
    assert report["baseline_size"] == 0 and report["planned_size"] > 200
    assert json.loads(plan.read_text())["stream_weights"]
    assert cli.json("inspect", plan)["total_bytes"] <= MIB


def test_strips_pass_through_rolls_and_windows(cli, torch, tmp_path):
    net = Net()

    def roll(x, by):
        for axis in (1, 2):
            ends = [[net.constant([n]) for n in (a, b, axis)] for a, b in ((by, 1 << 30), (0, by))]
            x = net.op("Concat", *(net.op("Slice", x, *end) for end in ends), axis=axis)
        return x

    def regroup(x, before, after):
        x = net.op("Transpose", net.op("Reshape", x, net.constant(before)), perm=[0, 1, 3, 2, 4, 5])
        return net.op("Reshape", x, net.constant(after))

    x = net.op("MatMul", "x", net.weight(1, 16))
    y = roll(net.op("LayerNormalization", x, net.weight(16)), 2)
    y = regroup(y, [1, 32, 4, 32, 4, 16], [1024, 16, 16])
    scores = net.op("Softmax", net.op("MatMul", y, net.op("Transpose", y, perm=[0, 2, 1])))
    y = regroup(net.op("MatMul", scores, y), [1, 32, 32, 4, 4, 16], [1, 128, 128, 16])
    net.op("MatMul", net.op("Add", x, roll(y, -2)), net.weight(16, 1), out="y")
    model = net.save(tmp_path / "m.onnx", {"x": (TensorProto.FLOAT, [1, 128, 128, 1])}, ["y"])
    plan = tmp_path / "p.json"
    assert cli.json("plan", model, "--budget=min", "-o", plan)["arena_bytes"] < 2.3 * MIB
    feeds = {"x": np.random.default_rng(0).standard_normal((1, 128, 128, 1), "f")}
    expected = run_original(model, feeds)
    assert_close(run_engine(cli, tmp_path, model, feeds, "--plan", plan), expected)
    for name, run in ("e.onnx", run_original), ("e.py", run_module):
        cli("export", plan, "--all-regions", "-o", tmp_path / name)
        assert_close(run(tmp_path / name, feeds), expected)
