"""Planning time on 1,024 devices, and each rank's memory under tensor parallelism on two."""

import resource
import tempfile
import time
from pathlib import Path

from samples import SHARED, Sample, list_samples, make_parser, prepare

MIB = 1 << 20
MESHES = [("1024", "data"), ("256x4", "data,tensor"), ("4x64x4", "stages,data,tensor")]


def get_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def time_planning(name: str) -> None:
    sample = Sample(SHARED / "models" / list_samples()[name]["file"], {}, {})
    for mesh, kinds in MESHES:
        for command in ("inspect", "plan"):
            cpu, wall = get_cpu_seconds(), time.perf_counter()
            sizes = ["--dim=batch=1024", "--dim=seq=2048"]
            report = sample.command(command, *sizes, f"--mesh={mesh}", f"--parallel={kinds}")
            cpu, wall = get_cpu_seconds() - cpu, time.perf_counter() - wall
            count = len(report["devices"])
            print(f"{name} {command} {kinds}, {count} devices: {cpu:.2f} s of CPU, {wall:.2f} s")


def measure_ranks(sample: Sample) -> None:
    for mesh in ("1", "2"):
        for rank, own in enumerate(sample.run(f"--mesh={mesh}", "--parallel=tensor")["devices"]):
            figures = ", ".join(f"{key} {value / MIB:.1f} MiB" for key, value in own.items())
            predicted = own["arena_bytes"] + own["weight_bytes"]
            miss = abs(own["measured_peak_bytes"] + own["measured_weight_bytes"] - predicted)
            verdict = "within" if miss <= predicted / 10 + 32 * MIB else "NOT within"
            print(f"{sample.model.stem} rank {rank} of {mesh}: {figures}: {verdict} 10% + 32 MiB")


def main() -> None:
    arguments = make_parser(__doc__).parse_args()
    for name in arguments.models or ["bert-base"]:
        time_planning(name)
        with tempfile.TemporaryDirectory() as folder:
            measure_ranks(prepare(name, Path(folder), dict(arguments.dim)))


if __name__ == "__main__":
    main()
