"""Times the real window, on an X server of its own, and says which figures miss their limits."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import onnx
from large_graph import KINDS, make_model
from samples import BUILD, SHARED, list_samples

N_OPS = 50_000
# In milliseconds. A generated graph has longer to open, and no limit for a new curve.
LIMITS = {
    "launch": 1000,
    "pan": 16,
    "pan_all_open": 16,
    "dimension": 100,
    "chunk": 100,
    "opening_hold": 100,
    "hold": 100,
}
LARGE_LIMITS = {**LIMITS, "launch": 3000, "dimension": None, "chunk": None}


def measure(arguments: list[str], environment: dict[str, str]) -> dict[str, float]:
    program = BUILD / "tests" / "bench" / "bench-window"
    words = [str(program), str(time.monotonic_ns() // 1000), *arguments]
    done = subprocess.run(words, env=environment, stdout=subprocess.PIPE, check=True, timeout=300)
    figures: dict[str, float] = json.loads(done.stdout)
    return figures


def prepare(name: str, folder: Path) -> list[str]:
    if name in KINDS:
        onnx.save(make_model(name, N_OPS), folder / "large.onnx")
        return [str(folder / "large.onnx"), "seq=1024"]
    sample = list_samples()[name]
    sizes = [f"{dim}={size}" for dim, size in sample["dims"].items()]
    return [str(SHARED / "models" / sample["file"]), *sizes]


def report(names: list[str], rounds: int, folder: Path, display: str) -> bool:
    environment = {**os.environ, "DISPLAY": display, "GDK_BACKEND": "x11", "GTK_A11Y": "none"}
    environment |= {"GSETTINGS_BACKEND": "memory"}
    all_met = True
    print(f"{'ms':22}" + "".join(f"{key:>14}" for key in LIMITS))
    for name in names:
        arguments = prepare(name, folder)
        runs = []
        for _ in range(rounds):
            home = tempfile.mkdtemp(dir=folder)
            homes = {f"XDG_{kind}_HOME": home for kind in ("CONFIG", "DATA", "STATE")}
            runs.append(measure(arguments, environment | homes))
        row = f"{name:22}"
        for key, limit in (LARGE_LIMITS if name in KINDS else LIMITS).items():
            median = statistics.median(run[key] for run in runs) if key in runs[0] else None
            missed = median is not None and limit is not None and median >= limit
            all_met &= not missed
            row += f"{'-' if median is None else median:>13}{'!' if missed else ' '}"
        print(row, flush=True)
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", help=f"samples, or {', '.join(KINDS)}; by default all")
    parser.add_argument(
        "--rounds", type=int, default=3, help="launches, of which the median counts"
    )
    arguments = parser.parse_args()
    names = arguments.models or [*(list_samples() if SHARED.exists() else []), *KINDS]
    words = ["Xvfb", "-displayfd", "1", "-screen", "0", "1440x900x24", "-noreset"]
    with (
        subprocess.Popen([*words, "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True) as server,
        tempfile.TemporaryDirectory() as folder,
    ):
        try:
            assert server.stdout is not None
            display = ":" + server.stdout.readline().strip()
            return 0 if report(names, arguments.rounds, Path(folder), display) else 1
        finally:
            server.terminate()


if __name__ == "__main__":
    sys.exit(main())
