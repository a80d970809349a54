"""Times Headroom on the CPU beside ONNX Runtime, on the sample models.

Both get the same weights, inputs and threads. They take turns, warm, and each side's fastest turn
counts. The exit status is 1 if any output differs from ONNX Runtime's.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import onnxruntime
from samples import Sample, list_samples, make_parser, prepare

TOLERANCE = 1e-4


def open_session(sample: Sample, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(sample.model, options, providers=["CPUExecutionProvider"])


def compare(name: str, sample: Sample, threads: int, rounds: int) -> bool:
    """Prints the model's row, and says whether its outputs agree."""
    plan = sample.plan("--threads", threads)
    session = open_session(sample, threads)
    # Its second run allocates again, once it has seen which tensors there are.
    session.run(None, sample.inputs)
    expected = session.run(None, sample.inputs)[0]
    theirs, unplanned, planned = [], [], []
    for _ in range(rounds):
        start = time.perf_counter()
        session.run(None, sample.inputs)
        theirs.append(time.perf_counter() - start)
        planned.append(sample.run_and_compare(expected, "--plan", plan))
        unplanned.append(sample.run_and_compare(expected, "--threads", threads))

    peer = min(theirs)
    cells = [name, f"{peer:.2f} s"]
    for reports in (unplanned, planned):
        seconds = min(report["seconds"] for report in reports)
        cells.append(f"{seconds:.2f} s, {seconds / peer:.2f}×")
    error = max(report["error"] for report in unplanned + planned)
    cells += [
        f"{planned[0][key] / 2**20:.0f} MiB" for key in ("arena_bytes", "measured_peak_bytes")
    ]
    print("|", " | ".join(cells), f"| {error:.0e} |", flush=True)
    return all(report["error"] <= TOLERANCE for report in unplanned + planned)


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    arguments = parser.parse_args()
    print(f"ONNX Runtime {onnxruntime.__version__}, {arguments.threads} threads\n")
    print("| Model | ONNX Runtime | No plan | Default plan | Its arena | Measured | Difference |")
    print("| --- " * 7 + "|")
    agree = True
    for name in arguments.models or list_samples():
        with tempfile.TemporaryDirectory() as folder:
            sample = prepare(name, Path(folder), dict(arguments.dim))
            agree &= compare(name, sample, arguments.threads, arguments.rounds)
    return int(not agree)


if __name__ == "__main__":
    sys.exit(main())
