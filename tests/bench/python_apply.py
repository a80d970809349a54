"""apply() beside its peers: the growth of the process and the time of a warm call, on the CPU.

python tests/bench/python_apply.py [CASE[:WAY,...]]...

Each way has a process of its own, and they take three turns. Memory is the highest resident size
during those calls, less that before them, after a first call has traced and planned. The time is
the median against the first way's in the same turn.
"""

import ctypes
import gc
import json
import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path
from subprocess import PIPE

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "app" / "python"))
BUILD = Path(os.environ.get("HEADROOM_BUILD", ROOT / "_build"))
os.environ.setdefault("HEADROOM_CLI", str(BUILD / "app" / "headroom-cli"))

WAYS = {
    "lora": ["plain", "checkpointed", "by-hand", "both", "inductor", "450MiB", "143MiB"],
    "bert": ["plain", "default"],
    "vae": ["plain", "default"],
    "prompt": ["plain", "default"],
}
SMOLLM2 = {
    "vocab_size": 49152,
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "max_position_embeddings": 8192,
    "tie_word_embeddings": True,
}


def make_lora(torch, way):
    import peft
    import transformers
    from torch.utils.checkpoint import checkpoint

    config = transformers.LlamaConfig(**SMOLLM2, num_hidden_layers=4, use_cache=False)
    base = transformers.LlamaForCausalLM(config)
    adapter = peft.LoraConfig(r=8, target_modules=["q_proj", "v_proj"], init_lora_weights=False)
    model = peft.get_peft_model(base, adapter).train()
    tokens = torch.randint(0, 49152, (1, 2048))
    labels = tokens.masked_fill(torch.arange(2048) < 100, -100)
    if way in ("checkpointed", "both"):
        base.gradient_checkpointing_enable({"use_reentrant": False})

    def add_up(hidden, wanted):
        return torch.nn.functional.cross_entropy(base.lm_head(hidden), wanted, reduction="sum")

    def step():
        model.zero_grad()
        if way in ("by-hand", "both"):
            hidden, wanted = base.model(tokens).last_hidden_state[0, :-1], labels[0, 1:]
            pairs = zip(hidden.split(128), wanted.split(128), strict=True)
            loss = sum(checkpoint(add_up, *pair, use_reentrant=False) for pair in pairs)
            loss = loss / (wanted >= 0).sum()
        else:
            loss = model(input_ids=tokens, labels=labels).loss
        loss.backward()
        return [loss.detach(), *(x.grad for x in model.parameters() if x.requires_grad)]

    return model, step


def make_inference(torch, case):
    import transformers

    if case == "vae":
        import diffusers

        model = diffusers.AutoencoderKL(
            block_out_channels=(128, 256, 512, 512),
            down_block_types=("DownEncoderBlock2D",) * 4,
            up_block_types=("UpDecoderBlock2D",) * 4,
            layers_per_block=2,
        )
        latents = torch.randn(1, 4, 64, 64)
        return model.eval(), torch.no_grad()(lambda: [model.decode(latents).sample])
    tokens = torch.randint(0, 30000, (1, 4096))
    if case == "bert":
        model = transformers.BertModel(transformers.BertConfig(max_position_embeddings=4096))
        return model.eval(), torch.no_grad()(lambda: [model(tokens).last_hidden_state])
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**SMOLLM2, num_hidden_layers=30))
    step = torch.no_grad()(lambda: [model(tokens, logits_to_keep=1, use_cache=False).logits])
    return model.eval(), step


def read_status(key):
    return int(re.search(rf"{key}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def serve(case, way):
    import headroom_ml as hr
    import torch

    torch.manual_seed(0)
    model, step = make_lora(torch, way) if case == "lora" else make_inference(torch, case)
    is_applied = way == "default" or way == "min" or way[0].isdigit()
    if is_applied:
        hr.apply(model, budget=None if way == "default" else way)
    elif way == "inductor":
        model.forward = torch.compile(model.forward, options={"auto_chunker.enable": True})
    results = [x.flatten()[:: x.numel() // 64 + 1].tolist() for x in step()]
    predicted = hr.report(model).planned_bytes / 2**20 if is_applied else 0
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = read_status("VmRSS")
    print(json.dumps({"results": results, "predicted": predicted}), flush=True)
    for _ in sys.stdin:
        start = time.perf_counter()
        step()
        print(time.perf_counter() - start, read_status("VmHWM") - before, flush=True)


def compare(found, plain):
    """The largest difference in any result, as a share of that result's largest value."""
    pairs = zip(found["results"], plain["results"], strict=True)
    return max(
        max(abs(x - y) for x, y in zip(a, b, strict=True)) / max(map(abs, b)) for a, b in pairs
    )


def run_case(case, ways):
    children, found = {}, {}
    for way in ways:
        command = [sys.executable, __file__, "--child", case, way]
        child = subprocess.Popen(command, stdin=PIPE, stdout=PIPE, stderr=PIPE, text=True)
        if line := child.stdout.readline():
            children[way], found[way] = child, json.loads(line) | {"times": []}
        else:
            print(f"{case:7} {way:12} did not run: {child.communicate()[1].splitlines()[-1][:120]}")
    for _ in range(int(os.environ.get("REPEATS", 3))):
        for way, child in children.items():
            print(file=child.stdin, flush=True)
            seconds, found[way]["mib"] = map(float, child.stdout.readline().split())
            found[way]["times"].append(seconds)
    plain = found[ways[0]]
    for way, own in found.items():
        children[way].communicate()
        ratio = statistics.median(a / b for a, b in zip(own["times"], plain["times"], strict=True))
        print(
            f"{case:7} {way:12} {own['mib']:5.0f} {own['predicted']:10.0f} "
            f"{statistics.median(own['times']):8.2f} {ratio:5.2f}× {compare(own, plain):11.1e}",
            flush=True,
        )


def main(names):
    print("case    way            MiB  predicted  seconds   time  difference")
    for name in names or WAYS:
        case, _, chosen = name.partition(":")
        run_case(case, chosen.split(",") if chosen else WAYS[case])


if __name__ == "__main__":
    if sys.argv[1:2] == ["--child"]:
        serve(*sys.argv[2:])
    else:
        main(sys.argv[1:])
