"""Confirms each sample model's default plan for a runtime, exported, in that runtime.

The exit status is 1 if outputs differ, if a prediction is off by more than 15% and 16 MiB, if an
export takes more memory than its original, or if a model with a target misses it.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from samples import BUILD, SHARED, list_samples, make_parser

MIB = 1 << 20
# In ONNX Runtime, the most MiB that an export may take, and its time as a share of the original's.
TARGETS = {
    "bert-base": (112, 1.15),
    "vit-base": (112, 1.15),
    "unet-diffusion": (104, 1.15),
    "whisper-tiny-encoder": (80, 1.15),
    "evoformer": (400, 1.15),
    "resnet50": (480, 1.25),
}


def command(*arguments: object) -> dict[str, Any]:
    words = [str(word) for word in (BUILD / "app" / "headroom-cli", *arguments, "--json")]
    search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(words, stdout=subprocess.PIPE, env={**os.environ, "PATH": search})
    report: dict[str, Any] = json.loads(done.stdout)
    return report


def measure(name: str, sizes: dict[str, int], runtime: str, rounds: int, plan: Path) -> bool:
    """Prints the model's row, and says whether it passes."""
    entry = list_samples()[name]
    dims = [f"--dim={dim}={sizes.get(dim, size)}" for dim, size in entry["dims"].items()]
    command("plan", SHARED / "models" / entry["file"], *dims, "--runtime", runtime, "-o", plan)
    report = command("confirm", plan, "--random-weights", f"--repeat={rounds}")
    pairs = [
        (report[side]["arena_bytes"] / MIB, report[side]["measured_peak_bytes"] / MIB)
        for side in ("baseline", "planned")
    ]
    time = report["planned"]["seconds"] / report["baseline"]["seconds"]
    cells = [f"{size:,.0f}" for pair in pairs for size in pair]
    print("|", " | ".join([name, *cells]), f"| {time:.2f}× |", flush=True)
    targets = TARGETS if runtime == "onnxruntime" else {}
    most_memory, most_time = targets.get(name, (pairs[0][1], float("inf")))
    is_predicted = all(abs(guess - found) <= 0.15 * found + 16 for guess, found in pairs)
    is_within = pairs[1][1] <= most_memory and time <= most_time
    return bool(report["outputs_agree"] and is_predicted and is_within)


def main() -> int:
    parser = make_parser(__doc__)
    parser.add_argument("--runtime", choices=["onnxruntime", "pytorch"], default="onnxruntime")
    options = parser.parse_args()
    print("| Model | Original: predicted | measured | Export: predicted | measured | Time |")
    print("| --- | --- | --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as folder:
        plan = Path(folder) / "plan.json"
        passed = [
            measure(name, dict(options.dim), options.runtime, options.rounds, plan)
            for name in options.models or list_samples()
        ]
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main())
