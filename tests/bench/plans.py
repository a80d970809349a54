"""Plans each sample model for its budget, and confirms the plan on stand-in weights.

Also measures how the search's time grows with depth, and what `fit` finds. The exit status is 1 if
a budget is not met or a plan is not confirmed.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import onnx
from samples import BUILD, SHARED, list_samples

MIB = 2**20
BUDGETS = {
    "bert-base": 64,
    "vit-base": 64,
    "gpt2": 816,
    "gpt2-dynamo": 816,
    "llama-135m": 48,
    "unet-diffusion": 64,
    "evoformer": 240,
    "whisper-tiny-encoder": 48,
    "resnet50": 256,
}
# With its logits this model is at its floor already, so it stops at the last hidden state.
OUTPUTS = {"llama-135m": "mul_9375"}


def command(*arguments: object) -> tuple[dict[str, Any], float]:
    """The report, and the whole process's seconds."""
    words = [str(word) for word in (BUILD / "app" / "headroom-cli", *arguments, "--json")]
    start = time.perf_counter()
    done = subprocess.run(words, capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode not in (0, 3):
        raise RuntimeError(done.stderr.strip())
    return json.loads(done.stdout), seconds


def get_options(name: str) -> list[str]:
    options = [f"--dim={dim}={size}" for dim, size in list_samples()[name]["dims"].items()]
    return options + ([f"--output={OUTPUTS[name]}"] if name in OUTPUTS else [])


def measure_model(name: str, folder: Path, repeat: int) -> bool:
    model, path = SHARED / "models" / f"{name}.onnx", folder / "plan.json"
    options = get_options(name)
    plan, seconds = command("plan", model, *options, f"--budget={BUDGETS[name]}MiB", "-o", path)
    least, _ = command("plan", model, *options, "--budget=min")
    cells = [name, f"{plan['baseline_arena_bytes'] / MIB:.0f}", f"{least['arena_bytes'] / MIB:.1f}"]
    cells += [str(BUDGETS[name]), f"{plan['arena_bytes'] / MIB:.1f}"]
    cells += [f"{plan['arena_bytes'] / plan['peak_bytes'] - 1:.1%}", f"{seconds:.2f} s"]
    cells.append(f"{plan['estimated_time_ratio']:.2f}")
    good = bool(plan["fits"])
    if repeat > 0:
        trial, _ = command(
            "confirm", model, "--plan", path, "--random-weights", f"--repeat={repeat}"
        )
        cells.append(f"{trial['planned']['seconds'] / trial['baseline']['seconds']:.2f}")
        cells.append(f"{trial['planned']['measured_peak_bytes'] / MIB:.1f}")
        good &= trial["confirmed"]
    print("|", " | ".join(cells), "|" if good else "| FAILED", flush=True)
    return good


def stack(model: onnx.ModelProto, count: int) -> onnx.ModelProto:
    """Copies of the model in a row, each fed with the outputs of the one before."""
    result = onnx.ModelProto()
    result.CopyFrom(model)
    graph = result.graph
    del graph.node[:], graph.value_info[:]
    names = {value.name: value.name for value in [*graph.input, *graph.initializer]}
    for copy in range(count):
        for original in model.graph.node:
            names.update({name: f"{name}.{copy}" for name in original.output})
            node = graph.node.add()
            node.CopyFrom(original)
            node.input[:] = [names.get(name, name) for name in original.input]
            node.output[:] = [names[name] for name in original.output]
        for source, sink in zip(model.graph.output, model.graph.input, strict=False):
            names[sink.name] = names[source.name]
    for value in graph.output:
        value.name = names[value.name]
    return result


def measure_depth(folder: Path) -> None:
    """Evoformer's outputs have its first inputs' shapes, so it can be made as deep as wanted."""
    model = onnx.load(SHARED / "models" / "evoformer.onnx", load_external_data=False)
    for count in (1, 10, 40):
        onnx.save(stack(model, count), folder / "deep.onnx")
        arguments = ("plan", folder / "deep.onnx", *get_options("evoformer"), "--budget=240MiB")
        plan, seconds = min((command(*arguments) for _ in range(2)), key=lambda turn: turn[1])
        print(f"evoformer ×{count}: {seconds:.2f} s, {plan['arena_bytes'] / MIB:.0f} MiB")


def measure_fit() -> None:
    model = SHARED / "models" / "vit-base.onnx"
    fit, _ = command("fit", model, "--budget=1GiB", "--grow=height,width")
    gain = (fit["planned_size"] / fit["baseline_size"]) ** 2
    print(f"vit-base in 1 GiB: {fit['baseline_size']} → {fit['planned_size']}, {gain:.1f}× pixels")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help="by default all, and then depth and fit")
    parser.add_argument("--repeat", type=int, default=1, help="timed runs; 0 only plans")
    arguments = parser.parse_args()
    print(
        "| Model | No plan | Least | Budget | Arena | Gaps | Search | Estimated | Time | Measured |"
    )
    print("| --- " * 10 + "|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = [measure_model(m, folder, arguments.repeat) for m in arguments.models or BUDGETS]
        if not arguments.models:
            measure_depth(folder)
            measure_fit()
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
