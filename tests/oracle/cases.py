"""Building small models, and comparing headroom-cli's outputs with ONNX Runtime's."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

RUNTIME = "com.microsoft"


class Stored:
    """An operand that is an initializer, and not an input."""

    def __init__(self, value):
        self.value = np.asarray(value)


class Cases:
    """Independent nodes in one model, so that a single run checks them all."""

    def __init__(self, opset=23):
        self.opset = opset
        self.random = np.random.default_rng(1)
        self.nodes, self.initializers, self.outputs = [], [], []
        self.inputs = {}

    def floats(self, *shape):
        return self.random.standard_normal(shape).astype(np.float32)

    def integers(self, dtype, *shape, low=None, high=None):
        limits = np.iinfo(dtype)
        low, high = limits.min if low is None else low, limits.max if high is None else high
        return self.random.integers(low, high, shape, dtype, endpoint=True)

    def add(self, op, *operands, outputs="y", **attributes):
        """The op is "NAME" or "DOMAIN:NAME". None leaves an operand out, and "_" an output."""
        domain, _, op_type = op.rpartition(":")
        prefix = f"{op_type}_{len(self.nodes)}_"
        names = ["" if value is None else f"{prefix}{i}" for i, value in enumerate(operands)]
        for name, value in zip(names, operands, strict=True):
            if isinstance(value, Stored):
                self.initializers.append(numpy_helper.from_array(value.value, name))
            elif value is not None:
                self.inputs[name] = np.asarray(value)
        results = ["" if letter == "_" else prefix + letter for letter in outputs]
        self.nodes.append(helper.make_node(op_type, names, results, domain=domain, **attributes))
        self.outputs += filter(None, results)

    def save(self, path):
        inputs = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(value.dtype), value.shape
            )
            for name, value in self.inputs.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        graph = helper.make_graph(self.nodes, "cases", inputs, outputs, self.initializers)
        opsets = [helper.make_opsetid("", self.opset), helper.make_opsetid(RUNTIME, 1)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=11), path)
        return path


def run_runtime(model, inputs):
    """ONNX Runtime's outputs by name, with none of its rewrites."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(model, options)
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(None, inputs), strict=True))


def run_headroom(cli, model, inputs, folder, *options):
    """The outputs in order. The inputs are a folder, or arrays in the model's order."""
    if isinstance(inputs, dict):
        (folder / "inputs").mkdir(exist_ok=True)
        for index, (name, value) in enumerate(inputs.items()):
            tensor = numpy_helper.from_array(value, name)
            onnx.save_tensor(tensor, folder / "inputs" / f"input_{index}.pb")
        inputs = folder / "inputs"
    cli("run", model, "--inputs", inputs, "--save", folder / "outputs", *options)
    count = len(list((folder / "outputs").iterdir()))
    return [np.load(folder / "outputs" / f"output_{index}.npy") for index in range(count)]


def describe_difference(found, wanted, tolerance):
    """None if they agree: floats within a fraction of the largest magnitude, integers exactly."""
    if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
        return f"{found.dtype}{found.shape} is not {wanted.dtype}{wanted.shape}"
    error = np.abs(found.astype(np.float64) - wanted).max(initial=0)
    allowed = tolerance * np.abs(wanted).max(initial=0) if wanted.dtype.kind == "f" else 0
    return None if error <= allowed else f"off by {error}"


def assert_same(found, wanted, tolerance=1e-4):
    """The wanted outputs are by name."""
    differences = {
        name: describe_difference(array, wanted[name], tolerance)
        for name, array in zip(wanted, found, strict=True)
    }
    assert not {name: text for name, text in differences.items() if text}


def slow(*values, **options):
    """A test's parameters that run only with HEADROOM_SLOW=1."""
    return pytest.param(*values, marks=pytest.mark.slow, **options)
