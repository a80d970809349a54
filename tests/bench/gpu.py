"""Times Headroom on a device beside eager PyTorch with fused attention, in float32 and bfloat16.

The networks are built here, with the sizes of BERT-base, GPT-2 and ResNet-50, and exported for
Headroom. The exit status is 1 if any output differs from PyTorch's.
"""

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import torch
from samples import CLI, Array, Sample, write_inputs
from torch import Tensor, nn

TOLERANCES = {torch.float32: 1e-4, torch.bfloat16: 0.1}
REPEATS = 5
WIDTH, HEADS = 768, 12


class Layer(nn.Module):
    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.causal = causal
        self.project = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.feed = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x: Tensor) -> Tensor:
        queries, keys, values = (
            part.reshape(1, x.shape[1], HEADS, -1).transpose(1, 2)
            for part in self.project(x).chunk(3, -1)
        )
        mixed = nn.functional.scaled_dot_product_attention(
            queries, keys, values, is_causal=self.causal
        )
        x = x + self.mix(mixed.transpose(1, 2).flatten(2))
        result: Tensor = x + self.feed(x)
        return result


class Bottleneck(nn.Module):
    def __init__(self, inputs: int, width: int, stride: int) -> None:
        super().__init__()
        self.main = nn.Sequential(
            nn.Conv2d(inputs, width, 1),
            nn.ReLU(),
            nn.Conv2d(width, width, 3, stride, 1),
            nn.ReLU(),
            nn.Conv2d(width, 4 * width, 1),
        )
        self.skip = (
            nn.Identity() if inputs == 4 * width else nn.Conv2d(inputs, 4 * width, 1, stride)
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.main(x) + self.skip(x))


def make_transformer(small: bool, causal: bool) -> tuple[nn.Module, Tensor]:
    layers = [Layer(causal) for _ in range(1 if small else 12)]
    return nn.Sequential(*layers), torch.randn(1, 32 if small else 4096, WIDTH)


def make_resnet(small: bool) -> tuple[nn.Module, Tensor]:
    layers: list[nn.Module] = [nn.Conv2d(3, 64, 7, 2, 3), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    inputs = 64
    for stage, count in enumerate([1, 1] if small else [3, 4, 6, 3]):
        for block in range(count):
            layers.append(Bottleneck(inputs, 64 << stage, 2 if stage > 0 and block == 0 else 1))
            inputs = 256 << stage
    size = 32 if small else 2048
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1)), torch.randn(1, 3, size, size)


NETWORKS: dict[str, Callable[[bool], tuple[nn.Module, Tensor]]] = {
    "encoder": lambda small: make_transformer(small, causal=False),
    "decoder": lambda small: make_transformer(small, causal=True),
    "resnet": make_resnet,
}


class InType(nn.Module):
    """Takes and gives float32, which NumPy's files can hold."""

    def __init__(self, network: nn.Module, dtype: torch.dtype) -> None:
        super().__init__()
        self.network, self.dtype = network.to(dtype), dtype

    def forward(self, x: Tensor) -> Tensor:
        result: Tensor = self.network(x.to(self.dtype))
        return result.float()


def time_pytorch(network: nn.Module, x: Tensor, device: torch.device) -> tuple[float, Array]:
    network, x = network.to(device), x.to(device)
    seconds = []
    for _ in range(1 + REPEATS):
        start = time.perf_counter()
        output = network(x)
        if device.type != "cpu":
            torch.accelerator.synchronize(device)
        seconds.append(time.perf_counter() - start)
    return min(seconds[1:]), output.cpu().numpy()


def compare(name: str, dtype: torch.dtype, folder: Path, arguments: argparse.Namespace) -> bool:
    """Prints the network's row, and says whether its outputs agree."""
    torch.manual_seed(0)
    network, x = NETWORKS[name](arguments.small)
    network = InType(network, dtype)
    sample = Sample(folder / f"{name}.onnx", {"x": x.numpy()}, {})
    torch.onnx.export(
        network.eval(), (x,), sample.model, input_names=["x"], opset_version=22, verbose=False
    )
    write_inputs(folder, sample.inputs)
    peer, expected = time_pytorch(network, x, torch.device(arguments.torch_device))
    del network
    if arguments.torch_device != "cpu":
        torch.accelerator.empty_cache()

    options = ["--device", arguments.device, "--repeat", REPEATS]
    whole = sample.run_and_compare(expected, *options)
    planned = sample.run_and_compare(expected, *options, "--plan", sample.plan(*options[:2]))
    cells = [
        f"{name}, {str(dtype).removeprefix('torch.')}",
        f"{peer * 1000:.1f} ms",
        f"{whole['seconds'] / peer:.2f}×",
        f"{planned['seconds'] / whole['seconds']:.2f}×",
        *(f"{report['measured_peak_bytes'] / 2**20:.0f} MiB" for report in (whole, planned)),
        f"{max(whole['error'], planned['error']):.0e}",
    ]
    print("|", " | ".join(cells), "|", flush=True)
    return all(report["error"] <= TOLERANCES[dtype] for report in (whole, planned))


def main() -> int:
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="gpu", help="as headroom-cli spells it")
    parser.add_argument("--torch-device", default=accelerator, help="the same one, for PyTorch")
    parser.add_argument("--small", action="store_true", help="tiny sizes, to try this script out")
    arguments = parser.parse_args()
    if arguments.torch_device is None:
        parser.error(
            "This PyTorch sees no GPU. Set HEADROOM_PYTHON to a Python whose PyTorch does."
        )

    # TF32 is not float32.
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.set_grad_enabled(False)
    for device in json.loads(subprocess.check_output([CLI, "devices", "--json"]))["devices"]:
        print(f"{device['name']}: {device['description']}")
    print(
        f"Headroom on {arguments.device}, PyTorch {torch.__version__} on {arguments.torch_device}\n"
    )
    print(
        "| Network | PyTorch | No plan ÷ PyTorch | Plan ÷ no plan | No plan | Plan | Difference |"
    )
    print("| --- " * 7 + "|")
    agree = True
    for name, dtype in itertools.product(NETWORKS, TOLERANCES):
        with tempfile.TemporaryDirectory() as folder:
            agree &= compare(name, dtype, Path(folder), arguments)
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
