"""The sample models with stand-in weights and inputs, and headroom-cli, for the benchmarks."""

import argparse
import json
import math
import os
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEADROOM_BUILD", ROOT / "_build")).resolve()
CLI = BUILD / "app" / "headroom-cli"
SHARED = Path(os.environ.get("HEADROOM_SHARED", ROOT.parent / "shared"))

# Sizes at which a laptop runs them in seconds. llama8b-kv has none.
FIELD_SIZES = {
    "sd-vae-decoder": {"height": 32, "width": 32},
    "rrdb-pixelshuffle": {"height": 96, "width": 128},
    "smollm2-kv": {"seq": 1024},
    "minilm": {"batch": 16},
    "minilm-fused": {"batch": 16},
}

Array = npt.NDArray[Any]


@dataclass
class Sample:
    """A model that can run, in a folder that also has its inputs."""

    model: Path
    inputs: dict[str, Array]
    dims: dict[str, int]

    @property
    def dim_options(self) -> list[str]:
        return [f"--dim={name}={size}" for name, size in self.dims.items()]

    def command(self, name: str, *arguments: object) -> dict[str, Any]:
        """The report of a headroom-cli command on this model."""
        words = [CLI, name, self.model, *arguments, "--json"]
        done = subprocess.run([str(word) for word in words], capture_output=True, text=True)
        if done.returncode != 0:
            raise RuntimeError(done.stderr.strip())
        report: dict[str, Any] = json.loads(done.stdout)
        return report

    def plan(self, *arguments: object) -> Path:
        """Writes the default plan."""
        path = self.model.with_suffix(".plan.json")
        self.command("plan", *self.dim_options, "-o", path, *arguments)
        return path

    def run(self, *arguments: object) -> dict[str, Any]:
        """Runs the model twice, and reports on the second, warm run."""
        return self.command("run", "--inputs", self.model.parent / "inputs", *arguments)

    def run_and_compare(self, expected: Array, *arguments: object) -> dict[str, Any]:
        """Also gives the first output's error, as a share of its largest magnitude."""
        folder = self.model.parent / "outputs"
        report = self.run("--save", folder, *arguments)
        actual = np.load(folder / "output_0.npy", mmap_mode="r")
        report["error"] = float(np.abs(actual - expected).max() / np.abs(expected).max())
        shutil.rmtree(folder)
        return report


def make_weight(tensor: onnx.TensorProto, random: np.random.Generator) -> Array:
    """Values that keep every layer's activations near 1, so that no denormal skews a time."""
    shape = tuple(tensor.dims)
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    if dtype.kind != "f":
        return np.arange(math.prod(shape), dtype=dtype).reshape(shape)
    values = random.random(shape, dtype=np.float32) * 2 - 1
    if sum(size > 1 for size in shape) < 2:
        return (values / 10 + ("bias" not in tensor.name)).astype(dtype)
    fan_in = math.prod(shape[1:]) if len(shape) > 2 else min(shape)
    scaled: Array = (values / math.sqrt(fan_in)).astype(dtype)
    return scaled


def make_input(
    value: onnx.ValueInfoProto, dims: dict[str, int], random: np.random.Generator
) -> Array:
    kind = value.type.tensor_type
    shape = [
        sum(dims[part.strip()] for part in axis.dim_param.split("+"))
        if axis.dim_param
        else axis.dim_value
        for axis in kind.shape.dim
    ]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(kind.elem_type)
    if "mask" in value.name:
        return np.ones(shape, dtype)
    if dtype.kind == "f":
        return random.standard_normal(shape).astype(dtype)
    return random.integers(0, 2 if "type" in value.name else 1000, shape).astype(dtype)


def write_inputs(folder: Path, inputs: dict[str, Array]) -> None:
    (folder / "inputs").mkdir(exist_ok=True)
    for name, array in inputs.items():
        np.save(folder / "inputs" / f"{name}.npy", array)


def list_samples() -> dict[str, Any]:
    samples: dict[str, Any] = json.loads((SHARED / "models" / "models.json").read_text())
    return samples


def prepare(name: str, folder: Path, sizes: dict[str, int]) -> Sample:
    """Copies a sample into the folder, and writes the side file of weights that it lacks."""
    source = SHARED / ("field" if name in FIELD_SIZES else "models")
    entry = json.loads((source / "models.json").read_text())[name]
    sizes = FIELD_SIZES.get(name, {}) | sizes
    dims = {dim: sizes.get(dim, size) for dim, size in entry["dims"].items()}
    path = Path(shutil.copyfile(source / entry["file"], folder / entry["file"]))
    graph = onnx.load(path, load_external_data=False).graph
    random = np.random.default_rng(0)
    with open(folder / f"{entry['file']}.data", "wb") as weights:
        for tensor in graph.initializer:
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                place = {item.key: item.value for item in tensor.external_data}
                weights.seek(int(place.get("offset", 0)))
                weights.write(make_weight(tensor, random).tobytes())
    inputs = {value.name: make_input(value, dims, random) for value in graph.input}
    write_inputs(folder, inputs)
    return Sample(path, inputs, dims)


def parse_size(text: str) -> tuple[str, int]:
    name, _, size = text.partition("=")
    return name, int(size)


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("models", nargs="*", help="the models to time; by default, all")
    parser.add_argument("--rounds", type=int, default=2, help="turns that each side takes")
    parser.add_argument(
        "--dim",
        type=parse_size,
        action="append",
        default=[],
        metavar="NAME=SIZE",
        help="use this size instead of the benchmark's",
    )
    return parser
