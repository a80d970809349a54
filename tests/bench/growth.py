"""Measures planning on dense blocks and very large graphs: time, memory, and how soon it stops.

The exit status is 1 if a figure is past its limit.
"""

import argparse
import json
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import dense_graph
import large_graph
import onnx
from samples import CLI

MIB = 2**20
PICTURES = ["--dim=batch=8", "--dim=height=56", "--dim=width=56"]
DENSE_LAYERS, DENSE_SECONDS, DENSE_MIB = 24, 3, 400
KIB_PER_NODE, SPARE_MIB = 3.5, 200
STOP_SECONDS = 1


def plan(model: Path, *options: str) -> tuple[float, float, float]:
    """Prints a row. Gives the seconds on the clock and on the processor, and the peak in MiB."""
    # A child of this large process would inherit its high-water mark.
    words = ["time", "-f", "%e %U %S %M", str(CLI), "plan", str(model), *options, "--json"]
    done = subprocess.run(words, capture_output=True, text=True, check=True)
    wall, user, system, kib = map(float, done.stderr.split())
    report = json.loads(done.stdout)
    cells = [model.stem + " in training" * ("--train" in options)]
    cells += [f"{user + system:.1f} s", f"{kib / 1024:.0f} MiB"]
    cells += [f"{report[key] / MIB:.1f}" for key in ("baseline_arena_bytes", "arena_bytes")]
    print("|", " | ".join(cells), "|", flush=True)
    return wall, user + system, kib / 1024


def time_stop(model: Path, after: float, *options: str) -> float:
    """The seconds from SIGINT to the process's end."""
    words = [str(CLI), "plan", str(model), *options]
    with subprocess.Popen(words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as child:
        time.sleep(after)
        child.send_signal(signal.SIGINT)
        start = time.perf_counter()
    return time.perf_counter() - start


def measure_dense(folder: Path, n_layers: int) -> bool:
    good = True
    for kind in dense_graph.KINDS:
        model = folder / f"{kind}.onnx"
        onnx.save(dense_graph.make_model(kind, n_layers), model)
        sizes = ["--dim=batch=4096"] if kind == "linear" else PICTURES
        for options in (sizes, [*sizes, "--train"]):
            _, seconds, mib = plan(model, *options)
            good &= mib < DENSE_MIB and (seconds < DENSE_SECONDS or n_layers > DENSE_LAYERS)
    return good


def measure_large(folder: Path, kind: str, n_ops: int, n_stops: int) -> bool:
    model = folder / f"{kind}.onnx"
    onnx.save(large_graph.make_model(kind, n_ops), model)
    wall, _, mib = plan(model, "--dim=seq=1024")
    moments = [wall * (turn + 0.5) / n_stops for turn in range(n_stops)]
    stops = [time_stop(model, moment, "--dim=seq=1024") for moment in moments]
    print(f"{kind} stops in", " ".join(f"{stop:.2f}" for stop in stops), "s", flush=True)
    return mib < SPARE_MIB + n_ops * KIB_PER_NODE / 1024 and max(stops, default=0) < STOP_SECONDS


def main() -> int:
    kinds = ("dense", *large_graph.ALL_KINDS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", help=f"{', '.join(kinds)}; by default all")
    parser.add_argument("--layers", type=int, default=DENSE_LAYERS, help="of a dense block")
    parser.add_argument("--ops", type=int, default=500_000, help="of a large graph")
    parser.add_argument("--stops", type=int, default=8, help="interruptions, spread over a run")
    arguments = parser.parse_args()
    print("| Model | Processor | Process | No plan | Arena |")
    print("| --- " * 5 + "|")
    with tempfile.TemporaryDirectory() as name:
        results = [
            measure_dense(Path(name), arguments.layers)
            if kind == "dense"
            else measure_large(Path(name), kind, arguments.ops, arguments.stops)
            for kind in arguments.kinds or kinds
        ]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
