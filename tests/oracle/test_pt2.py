"""Reading what torch.export.save writes."""

import json
import pickle
import runpy
import zipfile

import numpy as np
import pytest

torch = pytest.importorskip("torch", reason="PyTorch is not installed")

from aten_cases import FOREIGN, MAPPED, Calls, export  # noqa: E402
from cases import run_headroom  # noqa: E402
from exporting import open_session  # noqa: E402


def assert_close(got, wanted):
    got = [torch.as_tensor(x) for x in got]
    torch.testing.assert_close(got, list(wanted), rtol=1e-4, atol=1e-5)


def find_gradients(model, x):
    x = x.clone().requires_grad_()
    results = [y.nan_to_num(0, 0, 0) for y in model(x) if y.is_floating_point()]
    loss = sum((y * (i + 1)).sin().sum() for i, y in enumerate(results))
    return torch.autograd.grad(loss, [x, *model.parameters()], materialize_grads=True)


@pytest.mark.parametrize("name", MAPPED | FOREIGN)
def test_ops_mean_what_they_do_in_pytorch(cli, tmp_path, name):
    torch.manual_seed(0)
    module, path = Calls((MAPPED | FOREIGN)[name]), tmp_path / "model.pt2"
    torch.export.save(export(module), path)
    cli("export", path, "-o", tmp_path / "out.py")
    exported = runpy.run_path(str(tmp_path / "out.py"))["Model"]()
    refusal = cli("export", path, "-o", tmp_path / "out.onnx", status=int(name in FOREIGN)).stderr
    for length in (7, 10):
        x = torch.randn(2, 4, length, 6)
        with torch.no_grad():
            assert_close(exported(x), wanted := module(x))
        if name in MAPPED:
            assert_close(run_headroom(cli, path, {"x": x.numpy()}, tmp_path), wanted)
            assert_close(open_session(tmp_path / "out.onnx").run(None, {"x": x.numpy()}), wanted)
    if name in FOREIGN:
        assert "aten.sort" in refusal and "aten.sort" in cli("run", path, status=1).stderr
        assert cli.json("inspect", path, "--dim=x:2=100")["bound"] == "exact"


@pytest.mark.parametrize("name", MAPPED | FOREIGN)
def test_gradients_are_those_of_pytorch(hr, name, monkeypatch):
    module, x = Calls((MAPPED | FOREIGN)[name]), torch.randn(2, 4, 7, 6)
    wanted = find_gradients(module, x)
    # The export runs even if it saves nothing.
    ask = hr._graph.ask
    monkeypatch.setattr(hr._graph, "ask", lambda *a: ask(*a) | {"baseline_arena_bytes": 1 << 40})
    got = find_gradients(hr.apply(module), x)
    assert [plan.model is not None for plan in module.forward.ledger.plans] == [True]
    torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-3)


class Block(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = torch.nn.Sequential(torch.nn.Linear(40, 400), torch.nn.Linear(400, 40))
        self.layers[1].bias.requires_grad_(False)
        self.register_buffer("turned", torch.randn(400, 40).T)
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return self.layers(x.view(x.shape[0] // 2, 2, 40)) @ self.turned


@pytest.fixture
def block(tmp_path):
    torch.manual_seed(0)
    module, rows = Block(), 2 * torch.export.Dim("pairs")
    program = torch.export.export(module, (torch.randn(6, 40),), dynamic_shapes=[{0: rows}])
    torch.export.save(program, tmp_path / "model.pt2")
    return module, tmp_path / "model.pt2"


def rewrite(path, change, compression=zipfile.ZIP_STORED):
    """A copy in which `change` has had each file's name and bytes."""
    target = path.with_name("changed.pt2")
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(target, "w", compression) as new:
        for name in old.namelist():
            if (data := change(name, old.read(name))) is not None:
                new.writestr(name, data)
    return target


def edit(path, old, new, ending="/model.json"):
    return rewrite(path, lambda name, x: x.replace(old, new) if name.endswith(ending) else x)


def test_names_sizes_and_kinds_come_through(cli, block, tmp_path):
    module, path = block
    report = cli.json("inspect", path, "--train", "--output=matmul")
    assert report["dims"] == {"x:0": 6}
    assert sorted(report["trained"]) == ["layers.0.bias", "layers.0.weight", "layers.1.weight"]
    assert report["not_trained"].items() >= {"layers.1.bias": "frozen", "turned": "buffer"}.items()
    cli("export", path, "-o", tmp_path / "steps.csv")
    assert ",layers.1," in (tmp_path / "steps.csv").read_text()

    cli("export", path, "--dim=x:0=4096", "-o", tmp_path / "out.onnx")
    assert b"test_pt2.py" in (tmp_path / "out.onnx").read_bytes()
    cli("export", path, "--dim=x:0=4096", "--budget=min", "-o", tmp_path / "out.py")
    exported = runpy.run_path(str(tmp_path / "out.py"))["Model"]()
    assert exported.state_dict().keys() >= dict(module.named_parameters()).keys()
    path.unlink()
    x = torch.randn(1002, 40)
    wanted = [module(x).detach(), module.calls]
    assert_close(exported(x), wanted)
    assert_close(open_session(tmp_path / "out.onnx").run(None, {"x": x.numpy()}), wanted)


def test_a_file_that_was_zipped_again_gives_the_same(cli, block, tmp_path):
    module, path = block
    x = torch.randn(8, 40)
    again = rewrite(path, lambda name, data: data, zipfile.ZIP_DEFLATED)
    assert_close(run_headroom(cli, again, {"x": x.numpy()}, tmp_path)[:1], [module(x).detach()])


def test_nothing_is_unpickled(cli, block, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "sprung"), "w")

    def change(name, data):
        is_pickle = "/weight_" in name or name.endswith(".pt")
        return pickle.dumps(Trap()) if is_pickle else data.replace(b'le": false', b'le": true')

    path = rewrite(block[1], change)
    assert cli.json("inspect", path)["weight_bytes"] > 40 * 400 * 4
    assert "holds no data" in cli("run", path, status=1).stderr
    assert not (tmp_path / "sprung").exists()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (b'"major": 8', b'"major": 9', "Update Headroom"),
        (b'"major": 8', b'"major": 7', "version 7"),
        (b'"nodes"', b"nodes", "not valid JSON"),
        (b'"tensor_values"', b'"other"', "no shape"),
        (b'"dtype": 7', b'"dtype": 99', "type that Headroom does not know"),
    ],
)
def test_a_wrong_program_is_refused_by_its_cause(cli, block, old, new, message):
    assert message in cli("inspect", edit(block[1], old, new), status=1).stderr


def test_a_wrong_archive_is_refused_by_its_cause(cli, block, tmp_path):
    path = block[1]
    assert cli.json("inspect", edit(path, b'"minor": 15', b'"minor": 99'))["nodes"] > 0
    short = rewrite(path, lambda name, data: data[:-4] if name.endswith("weight_0") else data)
    assert "does not match its shape" in cli("inspect", short, status=1).stderr
    short.write_bytes(path.read_bytes()[:-100])
    assert "truncated" in cli("inspect", short, status=1).stderr
    torch.save(block[0].state_dict(), short)
    assert "torch.export.save" in cli("inspect", short, status=1).stderr
    with zipfile.ZipFile(short, "w") as archive:
        archive.writestr("serialized_exported_program.json", "{}")
    assert "PyTorch 2.7 or older" in cli("inspect", short, status=1).stderr
    with zipfile.ZipFile(short, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("m/models/model.json", bytes(257 << 20))
    assert "limit of 256 MiB" in cli("inspect", short, status=1).stderr


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("aten.sort.default", "aten.sort(exit()).default"),
        ("aten.sort.default", "aten.from_file.default"),
        ("aten.sort.default", "__class__.__base__"),
        ('"circular"', json.dumps('"); exit("')),
        ('"circular"', json.dumps("a\nb")),
    ],
)
def test_a_call_from_the_file_is_never_code(cli, tmp_path, old, new):
    def calls(x, w):
        return x.sort()[0], torch.nn.functional.pad(x, (1, 1, 1, 1), "circular")

    torch.export.save(export(Calls(calls)), tmp_path / "model.pt2")
    path = edit(tmp_path / "model.pt2", old.encode(), new.encode())
    assert "cannot be exported" in cli("export", path, "-o", tmp_path / "x.py", status=1).stderr


@pytest.mark.parametrize("loss", ["cross-entropy", "mean-square"])
def test_the_module_keeps_a_region_that_takes_in_the_loss(cli, tmp_path, loss):
    torch.manual_seed(0)
    module = torch.nn.Sequential(torch.nn.Linear(8, 8), torch.nn.Tanh(), torch.nn.Linear(8, 3000))
    sizes = [{1: torch.export.Dim.AUTO}]
    program = torch.export.export(module, (torch.randn(2, 600, 8),), dynamic_shapes=sizes)
    torch.export.save(program, tmp_path / "model.pt2")
    out = tmp_path / "out.py"
    report = cli.json("export", tmp_path / "model.pt2", "--loss", loss, "--budget=20%", "-o", out)
    assert "loss()" in report["notes"][0] and report["runtime"] == "pytorch"
    exported = runpy.run_path(str(out))["Model"]()
    x, labels = torch.randn(2, 333, 8), torch.randint(3000, (2, 333))
    is_entropy = loss == "cross-entropy"
    logits = module(x)
    wanted = (
        torch.nn.functional.cross_entropy(logits.mT, labels)
        if is_entropy
        else logits.square().mean()
    )
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda x: kept.append(x) or x, lambda x: x):
        got = exported.loss(x, labels) if is_entropy else exported.loss(x)
    assert max(x.numel() for x in kept) < logits.numel() / 2
    (got + wanted).backward()
    assert_close([got, exported(x)], [wanted, logits])
    for name, parameter in module.named_parameters():
        np.testing.assert_allclose(exported.get_parameter(name).grad, parameter.grad, atol=1e-6)
