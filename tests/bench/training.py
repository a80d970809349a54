"""Training memory and time, beside PyTorch's autograd and beside checkpointing every layer.

PyTorch runs the same architecture from the transformers library, with eager attention and no
dropout, and its saved bytes are the distinct storages that autograd holds, without weights.
"""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers
from samples import SHARED, Sample, list_samples, make_parser

MIB = 1 << 20

# Each sample's layers as a pattern of modules, and the same architecture in PyTorch.
MODELS: dict[str, tuple[str, Callable[[int], Any]]] = {
    "bert-base": (
        "encoder/layer.*",
        lambda seq: transformers.BertModel(
            transformers.BertConfig(max_position_embeddings=seq, attn_implementation="eager")
        ),
    ),
    "gpt2": (
        "transformer/h.*",
        lambda seq: transformers.GPT2LMHeadModel(
            transformers.GPT2Config(n_positions=seq, use_cache=False, attn_implementation="eager")
        ),
    ),
}


def count_autograd_bytes(make: Callable[[int], Any], batch: int, seq: int) -> int:
    """On the meta device, which builds the same graph and computes nothing."""
    with torch.device("meta"):
        model = make(seq).eval()
    weights = {weight.untyped_storage() for weight in model.parameters()}
    saved = set()

    def note(tensor: torch.Tensor) -> torch.Tensor:
        saved.add(tensor.untyped_storage())
        return tensor

    tokens = torch.zeros(batch, seq, dtype=torch.long, device="meta")
    mask = torch.zeros(batch, 1, seq, seq, device="meta")
    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        model(tokens, attention_mask=mask)[0].square().mean()
    return sum(storage.nbytes() for storage in saved - weights)


def compare(name: str, sizes: dict[str, int], rounds: int, folder: Path) -> None:
    layers, make = MODELS[name]
    dims = {"batch": 1, "seq": 2048} | sizes
    sample = Sample(SHARED / "models" / list_samples()[name]["file"], {}, dims)
    options = ["--train", *(f"--dim={dim}={size}" for dim, size in dims.items())]
    ours = sample.command("inspect", *options)
    theirs = count_autograd_bytes(make, dims["batch"], dims["seq"])
    print(f"{name} at {dims}")
    print(f"  saved: {ours['saved_bytes'] / MIB:.0f} MiB, and {theirs / MIB:.0f} MiB by autograd")

    ways = {
        "no plan": ["--budget", "100%"],
        "every layer checkpointed": ["--recompute", layers],
        "budget 30%": ["--budget", "30%"],
        "budget 10%": ["--budget", "10%"],
        "smallest": ["--budget", "min"],
    }
    plans = {way: folder / f"{index}.json" for index, way in enumerate(ways)}
    reports = {way: sample.command("plan", *options, *ways[way], "-o", plans[way]) for way in ways}
    seconds: dict[str, list[float]] = {way: [] for way in ways}
    for way in list(ways) * rounds:
        run = sample.command("run", "--plan", plans[way], "--random-weights")
        seconds[way].append(run["seconds"])
    for way, report in reports.items():
        share = report["arena_bytes"] / report["baseline_arena_bytes"]
        line = f"  {way:26}{report['arena_bytes'] / MIB:7.0f} MiB{share:7.1%}"
        line += f"   estimated {report['estimated_time_ratio']:.2f}×"
        if rounds > 0:
            fastest = min(seconds[way])
            line += f"   measured {fastest / min(seconds['no plan']):.2f}× ({fastest:.1f} s)"
        print(line, flush=True)


def main() -> None:
    arguments = make_parser(__doc__).parse_args()
    for name in arguments.models or MODELS:
        with tempfile.TemporaryDirectory() as folder:
            compare(name, dict(arguments.dim), arguments.rounds, Path(folder))


if __name__ == "__main__":
    main()
