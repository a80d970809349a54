"""Which weights training gives a gradient, in every place that says so."""

import json
import runpy

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

KIND = "pkg.torch.export.graph_signature.InputSpec.kind"
RANDOM = np.random.default_rng(0)


def floats(*shape):
    return RANDOM.uniform(-0.5, 0.5, shape).astype(np.float32)


def save(path, body, kinds=None, **weights):
    """A model from x, which is 8 × 8, to y. The weight `w` is there in every one."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["" : 23]> g (float[8, 8] x) => (float[8, 8] y) {{{body}}}'
    )
    for name, value in {"w": floats(8, 8), **weights}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    for name, kind in (kinds or {}).items():
        model.graph.value_info.add(name=name).metadata_props.add(key=KIND, value=kind)
    onnx.save(model, path)
    return path


def assert_trains(cli, model, names, folder):
    """Checks a run, the figures and the export against each other. Gives the report."""
    stored = {item.name: item for item in onnx.load(model).graph.initializer}
    assert sorted(cli.json("run", model, "--train")["gradients"]) == sorted(names)
    report = cli.json("inspect", model, "--train")
    assert sorted(report["trained"]) == sorted(names)
    assert report["gradient_bytes"] == sum(numpy_helper.to_array(stored[n]).nbytes for n in names)
    cli("export", model, "--train", "-o", folder / "m.py")
    listed = (folder / "m.py").read_text().partition("trained = {")[2].partition("}")[0]
    assert sorted(listed.split('"')[3::4]) == sorted(names)
    return report


@pytest.mark.parametrize("optimise", [False, True], ids=["plain", "optimised"])
def test_an_export_trains_what_pytorch_trains(cli, torch, tmp_path, optimise):
    pytest.importorskip("onnxscript")

    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("mean", torch.rand(16))
            self.register_buffer("positions", torch.rand(12, 16))
            self.register_buffer("turns", torch.rand(16), persistent=False)
            self.register_buffer("projection", torch.rand(16, 16))
            self.plain = torch.rand(16)
            self.layer = torch.nn.Linear(16, 16)
            self.temperature = torch.nn.Parameter(torch.tensor(0.5))
            self.pitch = torch.nn.Parameter(torch.rand(16))

        def forward(self, x):
            x = x - self.mean.view(1, 1, 16) + self.positions[:8]
            x = x * (torch.arange(8.0)[:, None] * self.turns).cos() * self.plain
            return (self.layer(x) @ self.projection.T * self.pitch).sin() * self.temperature

    torch.manual_seed(0)
    net, x, model = Net().eval(), torch.rand(2, 8, 16), tmp_path / "net.onnx"
    torch.onnx.export(net, (x,), model, dynamo=True, optimize=optimise, verbose=False)
    net(x).square().mean().backward()
    wanted = sorted(float(parameter.grad.norm()) for parameter in net.parameters())

    np.save(tmp_path / "x.npy", x.numpy())
    names = cli.json("run", model, "--train", "--inputs", tmp_path, "--save", tmp_path)["gradients"]
    found = [np.linalg.norm(np.load(tmp_path / f"gradient_{i}.npy")) for i in range(len(names))]
    assert sorted(found) == pytest.approx(wanted, rel=1e-3)
    report = assert_trains(cli, model, names, tmp_path)
    assert set(report["not_trained"].values()) == {"buffer"}

    exported = runpy.run_path(str(tmp_path / "m.py"))["Model"]()
    exported(x).square().mean().backward()
    found = [float(parameter.grad.norm()) for parameter in exported.parameters()]
    assert sorted(found) == pytest.approx(wanted, rel=1e-3)


LAYER = "h = MatMul(x, w) "
SCORES = LAYER + "t = Transpose(x) s = MatMul(h, t) "
LOWER = np.tril(np.ones((8, 8), np.float32))
ANGLES = np.arange(8)[:, None] / 10000 ** (np.arange(8) / 8)
LEFT_OUT = {
    "added mask": (SCORES + "m = Add(s, k) y = Softmax(m)", (LOWER - 1) * 1e9, "mask"),
    "mild mask": (SCORES + "m = Add(s, k) y = Softmax(m)", (LOWER - 1) * 100, "mask"),
    "multiplied mask": (LAYER + "y = Mul(h, k)", LOWER, "mask"),
    "mask of a weight": ("m = Mul(w, k) y = MatMul(x, m)", LOWER, "mask"),
    "filler": (
        SCORES + "c = Less(x, t) m = Where(c, s, k) y = Softmax(m)",
        np.full(1, -np.finfo(np.float32).max),
        "mask",
    ),
    "condition": (LAYER + "c = Cast<to=9>(k) y = Where(c, h, x)", LOWER, "no-gradient"),
    "index": (LAYER + "i = Cast<to=7>(k) y = Gather(h, i)", np.arange(8), "no-gradient"),
    "frequencies": (LAYER + "a = Mul(x, k) c = Cos(a) y = Mul(h, c)", floats(8), "sine"),
    "Fourier features": ("a = MatMul(x, k) s = Sin(a) y = MatMul(s, w)", floats(8, 8), "sine"),
    "table of sines": ("p = Add(x, k) y = MatMul(p, w)", np.sin(ANGLES), "sine"),
    "table of cosines": (LAYER + "y = Mul(h, k)", np.cos(ANGLES), "sine"),
    "rotary tables": (
        LAYER + "a = Constant<value_ints=[0]>() q = Unsqueeze(h, a) "
        "r = RotaryEmbedding<num_heads=1>(q, k, k) y = Squeeze(r, a)",
        floats(1, 8, 4),
        "sine",
    ),
}


@pytest.mark.parametrize("case", LEFT_OUT)
def test_a_silent_file_trains_no_mask_index_or_sine(cli, tmp_path, case):
    body, value, reason = LEFT_OUT[case]
    model = save(tmp_path / "m.onnx", body, k=value.astype(np.float32))
    assert assert_trains(cli, model, ["w"], tmp_path)["not_trained"] == {"k": reason}


KEPT = {
    "bias of classes": (LAYER + "m = Add(h, k) y = Softmax(m)", np.zeros(8)),
    "bias of scores": (SCORES + "m = Add(s, k) y = Softmax(m)", floats(8, 8)),
    "forget gate's bias": (LAYER + "y = Add(h, k)", np.arange(8) // 4),
    "scale of ones": (LAYER + "y = Mul(h, k)", np.ones(8)),
    "learnt positions": ("p = Add(x, k) y = MatMul(p, w)", floats(8, 8)),
    "layer before a sine": (LAYER + "a = Add(h, k) y = Sin(a)", floats(8)),
    "more than a sine": (LAYER + "a = Mul(h, k) s = Sin(a) y = Add(s, a)", floats(8)),
}


@pytest.mark.parametrize("case", KEPT)
def test_what_only_resembles_them_is_trained(cli, tmp_path, case):
    body, value = KEPT[case]
    model = save(tmp_path / "m.onnx", body, k=value.astype(np.float32))
    assert_trains(cli, model, ["w", "k"], tmp_path)


def test_constant_nodes_are_weights_only_where_there_are_no_others(cli, tmp_path):
    constant = "k = Constant<value=float[8] {1, 2, 3, 4, 5, 6, 7, 8}>() "
    beside = save(tmp_path / "beside.onnx", constant + LAYER + "y = Mul(h, k)")
    assert assert_trains(cli, beside, ["w"], tmp_path)["not_trained"] == {"k": "constant"}
    alone = save(tmp_path / "alone.onnx", constant + "y = Mul(x, k)")
    assert cli.json("run", alone, "--train")["gradients"] == ["k"]


@pytest.mark.parametrize("folder", ["models", "models/tiny"])
def test_rotary_frequencies_are_not_trained_with_or_without_weights(cli, shared, folder):
    name = "llama-135m.onnx" if folder == "models" else "llama-135m/model.onnx"
    report = cli.json("inspect", shared / folder / name, "--train")
    assert report["not_trained"] == {"expand_1": "sine"}


@pytest.fixture
def buffered(tmp_path):
    body = "c = Sub(x, mean) h = MatMul(c, w) t = Tanh(h) y = Mul(t, gain)"
    kinds = {"mean": "BUFFER", "w": "PARAMETER", "gain": "BUFFER"}
    return save(tmp_path / "m.onnx", body, kinds, mean=floats(8), gain=floats(8))


def test_the_report_says_what_is_trained(cli, buffered):
    text = cli("inspect", buffered, "--train").stdout
    trained, _, others = text.partition("1 weight is trained")[2].partition("2 weights are not")
    assert trained.split() == ["8×8", "w"]
    assert "mean  the file says that it is no parameter" in others


def test_a_plan_may_name_what_is_not_trained_and_its_gradients(cli, buffered, tmp_path):
    plan = {
        "format": "headroom-plan",
        "version": 1,
        "regions": [{"from": "c", "to": "t", "axis": 0, "size": 2}],
        "rebuilt": ["c#grad#Mul.1"],
        "training": {"frozen": ["gain"], "probes": []},
        "recompute": [{"from": "c", "to": "c"}],
    }
    (tmp_path / "p.json").write_text(json.dumps(plan))
    assert cli.json("run", buffered, "--plan", tmp_path / "p.json")["gradients"] == ["w"]
    pins = [{"tensor": "x", "mapping": [0, -1]}, {"tensor": "c#grad#Mul.1", "mapping": [-1]}]
    (tmp_path / "p.json").write_text(json.dumps({**plan, "sharding": {"mesh": [2], "pins": pins}}))
    report = cli.json("inspect", buffered, "--plan", tmp_path / "p.json")
    assert (report["trained"], len(report["devices"])) == (["w"], 2)
