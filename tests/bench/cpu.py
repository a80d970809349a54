"""Times Headroom on the CPU beside ONNX Runtime, on the sample and field models.

Both get the same weights, inputs and threads. They take turns, warm, and each side's median counts.
The exit status is 1 if any output differs from ONNX Runtime's.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import geometric_mean, median

import onnxruntime
from samples import BUILD, FIELD_SIZES, Sample, list_samples, make_parser, prepare

TOLERANCE = 1e-4
COLUMNS = (
    "Model | Arithmetic at peak | ONNX Runtime | No plan | Default plan | Against ONNX Runtime"
)
COLUMNS += " | Against no plan | Estimated | Arena | Difference"


def open_session(sample: Sample, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(sample.model, options, providers=["CPUExecutionProvider"])


def compare(
    name: str, sample: Sample, threads: int, rounds: int, peak: float
) -> tuple[float, float]:
    """Prints the model's row. Gives its time against ONNX Runtime's, and its largest difference."""
    plan = sample.plan("--threads", threads)
    estimate = sample.command("plan", "--plan", plan)["estimated_time_ratio"]
    flops = sample.command("inspect", *sample.dim_options)["flops"]
    session = open_session(sample, threads)
    # Its second run allocates again, once it has seen which tensors there are.
    session.run(None, sample.inputs)
    expected = session.run(None, sample.inputs)[0]
    theirs, unplanned, planned = [], [], []
    for turn in range(rounds):
        start = time.perf_counter()
        session.run(None, sample.inputs)
        theirs.append(time.perf_counter() - start)
        sides = [(planned, ["--plan", plan]), (unplanned, ["--threads", threads])]
        for reports, options in sides[:: -1 if turn % 2 else 1]:
            reports.append(
                sample.run(*options) if turn else sample.run_and_compare(expected, *options)
            )

    peer = median(theirs)
    before, after = (median(report["seconds"] for report in side) for side in (unplanned, planned))
    error = max(unplanned[0]["error"], planned[0]["error"])
    cells = [f"{seconds:.2f} s" for seconds in (flops / peak, peer, before, after)]
    cells += [f"{ratio:.2f}×" for ratio in (after / peer, after / before, estimate)]
    print(
        f"| {name} |",
        " | ".join(cells),
        f"| {planned[0]['arena_bytes'] / 2**20:.0f} MiB | {error:.0e} |",
        flush=True,
    )
    return after / peer, error


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.set_defaults(rounds=6)
    arguments = parser.parse_args()
    environment = {**os.environ, "OMP_NUM_THREADS": str(arguments.threads)}
    peak = json.loads(subprocess.check_output(BUILD / "tests/bench/bench-peak", env=environment))
    print(f"ONNX Runtime {onnxruntime.__version__}, {arguments.threads} threads", end=", ")
    print(f"{peak / 1e9:.0f} GFLOP/s\n")
    print(f"| {COLUMNS} |\n" + "| --- " * (COLUMNS.count("|") + 1) + "|")
    results = {}
    for name in arguments.models or [*list_samples(), *FIELD_SIZES]:
        with tempfile.TemporaryDirectory() as folder:
            sample = prepare(name, Path(folder), dict(arguments.dim))
            results[name] = compare(name, sample, arguments.threads, arguments.rounds, peak)
    if ratios := [ratio for name, (ratio, _) in results.items() if name not in FIELD_SIZES]:
        print(f"\nThe samples' geometric mean against ONNX Runtime: {geometric_mean(ratios):.2f}×")
    return int(not all(error <= TOLERANCE for _, error in results.values()))


if __name__ == "__main__":
    sys.exit(main())
