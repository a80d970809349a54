"""Confirms each sample model's default plan, exported, in ONNX Runtime.

The exit status is 1 if outputs differ, if an export takes more memory than its original, or if a
model with a target misses it.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from samples import BUILD, SHARED, list_samples, make_parser

# The most memory and time that an export may take, as shares of the original's.
TARGETS = dict.fromkeys(("bert-base", "vit-base", "unet-diffusion"), (0.15, 1.15))


def command(*arguments: object) -> dict[str, Any]:
    words = [str(word) for word in (BUILD / "app" / "headroom-cli", *arguments, "--json")]
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(words, stdout=subprocess.PIPE, env={**os.environ, "PATH": search})
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def measure(name: str, sizes: dict[str, int], rounds: int, plan: Path) -> bool:
    """Prints the model's row, and says whether it passes."""
    entry = list_samples()[name]
    dims = [f"--dim={dim}={sizes.get(dim, size)}" for dim, size in entry["dims"].items()]
    command("plan", SHARED / "models" / entry["file"], *dims, "-o", plan)
    options = ["--runtime=onnxruntime", "--random-weights", f"--repeat={rounds}"]
    report = command("confirm", plan, *options)
    before, after = (report[side]["measured_peak_bytes"] for side in ("baseline", "planned"))
    time = report["planned"]["seconds"] / report["baseline"]["seconds"]
    cells = [name, f"{before >> 20:,} MiB", f"{after >> 20:,} MiB", f"{after / before:.0%}"]
    print("|", " | ".join(cells), f"| {time:.2f}× |", flush=True)
    most_memory, most_time = TARGETS.get(name, (1, float("inf")))
    return bool(report["outputs_agree"] and after <= most_memory * before and time <= most_time)


def main() -> int:
    options = make_parser(__doc__).parse_args()
    print("| Model | Original | Export | Memory | Time |\n| --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        passed = [
            measure(name, dict(options.dim), options.rounds, Path(folder) / "plan.json")
            for name in options.models or list_samples()
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
