"""What the tests of exports share: small models, seeded inputs, and running what was written."""

import importlib.util
import json

import numpy as np
import onnx
import onnxruntime

TWINS = [
    "bert-base",
    "evoformer",
    "gpt2",
    "gpt2-dynamo",
    "llama-135m",
    "resnet50",
    "unet-diffusion",
    "vit-base",
    "whisper-tiny-encoder",
]


def dim_options(dims):
    return [f"--dim={name}={size}" for name, size in dims.items()]


def get_twin(shared, name):
    """The model's path, and the sizes of its stored inputs."""
    folder = shared / "models" / "tiny" / name
    return folder / "model.onnx", json.loads((folder / "info.json").read_text())["dims"]


def make_model(path, text, opset=18, **weights):
    """Saves a graph in ONNX's text form, with seeded float weights of the given shapes."""
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : {opset}]> g {text}')
    random = np.random.default_rng(0)
    for name, shape in weights.items():
        values = random.uniform(-0.5, 0.5, shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, path)
    return path


def make_inputs(path, dims):
    random = np.random.default_rng(1)
    inputs = {}
    for info in onnx.load(path, load_external_data=False).graph.input:
        kind = info.type.tensor_type
        shape = [dims[dim.dim_param] if dim.dim_param else dim.dim_value for dim in kind.shape.dim]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
        if "mask" in info.name:
            values = np.ones(shape)
            values[-1, ..., -2:] = 0
        elif np.issubdtype(dtype, np.integer):
            values = random.integers(0, 2 if "type" in info.name else 20, shape)
        else:
            values = random.standard_normal(shape)
        inputs[info.name] = np.asarray(values, dtype)
    return inputs


def open_session(path):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(str(path), options)


def open_module(path):
    """The exported PyTorch model, as a function like a session's `run`."""
    import torch

    specification = importlib.util.spec_from_file_location("exported", path)
    module = importlib.util.module_from_spec(specification)
    specification.loader.exec_module(module)
    model = module.Model()

    def run(_, inputs):
        outputs = model(*map(torch.tensor, inputs.values()))
        return [item.numpy() for item in (outputs if isinstance(outputs, tuple) else [outputs])]

    return run


def assert_close(actual, expected):
    assert len(actual) == len(expected)
    for got, wanted in zip(actual, expected, strict=True):
        assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        wanted = wanted.astype(np.float64)
        largest = np.abs(wanted[np.isfinite(wanted)]).max(initial=0)
        np.testing.assert_allclose(got, wanted, rtol=0, atol=1e-4 * largest)


def assert_same_results(original, exported, *sizes):
    """Runs the original in ONNX Runtime, and the export where it belongs, at each set of sizes."""
    if exported.suffix == ".py":
        run = open_module(exported)
    else:
        onnx.checker.check_model(exported, full_check=True)
        run = open_session(exported).run
    reference = open_session(original)
    for dims in sizes:
        inputs = make_inputs(original, dims)
        assert_close(run(None, inputs), reference.run(None, inputs))


def list_nodes(graph):
    """Every node, with those in subgraphs."""
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from list_nodes(attribute.g)


def count_loops(path):
    if path.suffix == ".py":
        return path.read_text().count(" for start")
    graph = onnx.load(path, load_external_data=False).graph
    return sum(node.op_type == "Loop" for node in list_nodes(graph))


def list_written_loops(original, exported):
    """The export's `Loop` nodes, at any depth, without copies of those in the original."""

    def list_loops(model):
        loops = [node for node in list_nodes(model.graph) if node.op_type == "Loop"]
        return [(loop, [node.op_type for node in loop.attribute[0].g.node]) for loop in loops]

    known = [body for _, body in list_loops(original)]
    return [loop for loop, body in list_loops(exported) if body not in known]
