"""Confirms each example of the gallery with its default plan, and prints the table for the docs.

tests/bench/examples.py [BUILD]
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MIB = 1 << 20


def confirm(cli: Path, model: Path, plan: Path) -> str:
    subprocess.run([cli, "plan", model, "-o", plan], check=True, capture_output=True)
    start = time.monotonic()
    process = subprocess.Popen([cli, "confirm", plan, "--json"], stdout=subprocess.PIPE)
    report = json.load(process.stdout)
    # It counts the process's own children, which do the runs.
    usage = os.wait4(process.pid, 0)[2]
    seconds = time.monotonic() - start
    assert report["confirmed"], model
    sizes = ", ".join(
        f"{name} {size}" for name, size in json.loads(plan.read_text())["dims"].items()
    )
    before, after = (report[run]["measured_peak_bytes"] / MIB for run in ("baseline", "planned"))
    times = f"{seconds:.1f} | {usage.ru_utime + usage.ru_stime:.1f}"
    return f"{sizes} | {before:.0f} → {after:.0f} | {times} | {usage.ru_maxrss / 1024:.0f}"


def main() -> None:
    build = Path(sys.argv[1] if len(sys.argv) > 1 else "_build")
    folder = build / "data" / "examples"
    print("| Example | Sizes | Measured, MiB | Confirm, s | CPU time, s | Largest process, MiB |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for example in json.loads((folder / "gallery.json").read_text())["examples"]:
            model = folder / f"{example['name']}.onnx"
            row = confirm(build / "app" / "headroom-cli", model, Path(scratch) / "plan.json")
            print(f"| {example['title']} | {row} |")


if __name__ == "__main__":
    main()
