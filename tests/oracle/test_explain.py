"""What `inspect` says of the peak, held against the shapes and against ONNX's own metadata."""

import onnx
import pytest
from conftest import SHARED
from onnx import TensorProto, helper

MIB = 1 << 20


def get_sample(name):
    path = SHARED / f"{name}.onnx"
    if not path.exists():
        pytest.skip("the shared samples are absent")
    return path


def inspect(cli, model, dims, *more):
    return cli.json("inspect", model, *(f"--dim={key}={size}" for key, size in dims.items()), *more)


def strip_names(source, path):
    model = onnx.load(source, load_external_data=False)
    names = {item.name: item.name for item in model.graph.input} | {"": ""}
    graph = model.graph
    for item in [*graph.initializer, *graph.value_info, *graph.output]:
        item.name = names.setdefault(item.name, f"t{len(names)}")
    for node in graph.node:
        node.name = ""
        del node.metadata_props[:]
        for side in (node.input, node.output):
            side[:] = [names.setdefault(name, f"t{len(names)}") for name in side]
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize(
    ("name", "dims", "kinds", "words"),
    [
        ("models/bert-base", {"seq": 4096}, {"attention_scores": 768, "mask": 64}, "seq²"),
        ("field/smollm2-kv", {"seq": 2048, "past": 0}, {"logits": 384, "cache": 90}, "an output"),
        (
            "models/resnet50",
            {"height": 2048, "width": 2048},
            {"feature_map": 576},
            "height × width",
        ),
        (
            "models/unet-diffusion",
            {"batch": 2, "height": 64, "width": 64, "seq": 77},
            {"attention_scores": 1024, "skip_connection": 12},
            "(height × width)²",
        ),
    ],
)
def test_kinds_come_from_structure(cli, tmp_path, name, dims, kinds, words):
    report = inspect(cli, strip_names(get_sample(name), tmp_path / "model.onnx"), dims)
    assert {kind: report["kinds"][kind] // MIB for kind in kinds} == kinds
    assert sum(report["kinds"].values()) == report["peak_bytes"]
    assert words in report["why"]


@pytest.mark.parametrize(
    ("name", "dims"),
    [
        ("models/bert-base", {"batch": 2, "seq": 2048}),
        ("models/vit-base", {"batch": 1, "height": 1024, "width": 512}),
        ("models/resnet50", {"batch": 1, "height": 512, "width": 256}),
    ],
)
def test_growth_holds_at_other_sizes(cli, name, dims):
    larger = {key: 2 * size for key, size in dims.items()}
    first, second = (inspect(cli, get_sample(name), sizes)["peak"] for sizes in (dims, larger))
    for tensor, other in zip(first["tensors"][:2], second["tensors"][:2], strict=True):
        formula = tensor["growth"].replace("^", "**")
        assert eval(formula, {}, dims) == pytest.approx(tensor["bytes"])
        assert eval(formula, {}, larger) == pytest.approx(other["bytes"])


def test_training_names_what_is_saved(cli):
    report = inspect(cli, get_sample("models/bert-base"), {"seq": 512}, "--train")
    assert report["kinds"]["saved_for_backward"] > 0.8 * report["peak_bytes"]


def test_a_latent_gets_a_latents_size(cli):
    assert inspect(cli, get_sample("models/unet-diffusion"), {})["dims"]["height"] == 64
    assert inspect(cli, get_sample("models/resnet50"), {})["dims"]["height"] == 224


NEW_TRACE = """File "net.py", line 40, in forward
    return self.block(x)
  File "block.py", line 7, in forward
    return self.act(x)
  File "/env/torch/nn/modules/activation.py", line 133, in forward
"""
OLD_TRACE = "/env/torch/nn/functional.py(1457): relu\nblock.py(7): forward\nnet.py(40): forward\n"


@pytest.mark.parametrize("exporter", ["new", "old", None])
def test_source_is_the_innermost_line_of_the_users(cli, tmp_path, exporter):
    node = helper.make_node("Relu", ["x"], ["y"], doc_string=OLD_TRACE * (exporter == "old"))
    if exporter == "new":
        helper.set_metadata_props(node, {"pkg.torch.onnx.stack_trace": NEW_TRACE})
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [64]) for name in "xy")
    onnx.save(helper.make_model(helper.make_graph([node], "g", [x], [y])), tmp_path / "m.onnx")
    tensors = inspect(cli, tmp_path / "m.onnx", {})["peak"]["tensors"]
    assert [t["source"] for t in tensors if t["name"] == "y"] == [exporter and "block.py:7"]


def test_a_product_that_is_sharded_by_rows_makes_no_logits(cli):
    report = inspect(
        cli, get_sample("models/bert-base"), {"seq": 1024}, "--mesh=4", "--parallel=tensor"
    )
    assert report["kinds"]["logits"] == 0 < report["kinds"]["hidden_state"]
