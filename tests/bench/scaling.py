"""How the time and memory of a command grow from 10,000 to 100,000 nodes. Linear growth gives 10.

python tests/bench/scaling.py _build/app/headroom-cli [COMMAND [OPTION]...]
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from onnx import TensorProto, helper, save


def chain(count):
    return [("Neg", [i]) for i in range(count)]


def blocks(count):
    """Products with residual connections."""
    pattern = [("MatMul", [0, 0]), ("Softmax", [0]), ("Transpose", [0]), ("Add", [0, 3])]
    return [(pattern[i % 4][0], [i - back for back in pattern[i % 4][1]]) for i in range(count)]


def skips(count):
    """Half of all tensors are alive in the middle, as in a very deep U-Net."""
    half = count // 2
    return chain(half) + [("Add", [half + i, half - i - 1]) for i in range(half)]


def fan(count):
    """One tensor is read by half of the nodes."""
    return [("Add", [i, i - 1]) if i % 2 else ("Neg", [0]) for i in range(count)]


def write_model(path, steps):
    nodes = [
        helper.make_node(op, [f"t{j}" for j in inputs], [f"t{i + 1}"], f"/layer.{i // 20}/{op}")
        for i, (op, inputs) in enumerate(steps)
    ]
    inputs = [helper.make_tensor_value_info("t0", TensorProto.FLOAT, [64, 64])]
    outputs = [helper.make_empty_tensor_value_info(f"t{len(steps)}")]
    save(helper.make_model(helper.make_graph(nodes, "scaling", inputs, outputs)), path)


def measure(command):
    """Processor seconds and MiB."""
    result = subprocess.run(["time", "-f", "%U %S %M", *command], capture_output=True, check=True)
    user, system, kibibytes = map(float, result.stderr.split()[-3:])
    return user + system, kibibytes / 1024


def main(cli, command="inspect", *options):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        for shape in chain, blocks, skips, fan:
            figures = []
            for count in 10_000, 100_000:
                write_model(path, shape(count))
                figures.append(measure([cli, command, path, *options]))
            (short, small), (long, large) = figures
            print(
                f"{shape.__name__:8} {short:.2f} s → {long:.2f} s (×{long / short:.1f})   "
                f"{small:.0f} MiB → {large:.0f} MiB (×{large / small:.1f})",
                flush=True,
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
