"""Exports random models, and runs both exports at other sizes against ONNX Runtime.

    random_graphs.py FIRST COUNT [--also SEED...] [--forms FORM...] [--keep DIR] [--json]

Prints a line for each seed and format that fails, and a summary. With a COUNT of 1 it prints the
model too. HEADROOM_BUILD names the build.
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import onnx.reference
import onnxruntime
import torch
from conftest import Cli
from exporting import list_nodes, list_written_loops
from graph_maker import Maker

FAULTS = ["wrong", "failed", "refused"]
HANG_SECONDS = 120


class TooLongError(Exception):
    """Nested loops of thin chunks take too many turns at these sizes to be worth trying."""


class SkippedError(Exception):
    """The runtime cannot run the original at these sizes."""


def open_session(source, optimise=False, profile=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 4
    if not optimise:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    if profile:
        options.enable_profiling, options.profile_file_prefix = True, str(profile)
    return onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])


def find_difference(outputs, expected):
    if len(outputs) != len(expected):
        return f"{len(outputs)} outputs, not {len(expected)}"
    for found, wanted in zip(outputs, expected, strict=True):
        if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
            return f"{found.dtype}{found.shape}, not {wanted.dtype}{wanted.shape}"
        largest = np.abs(wanted).max(initial=1)
        error = np.abs(found - wanted).max(initial=0)
        if not error <= (2e-4 * largest if wanted.dtype.kind == "f" else 0):
            return f"off by {error:.3g} of {largest:.3g}"
    return None


def describe(inputs):
    return " ".join("x".join(map(str, value.shape)) for value in inputs.values())


def summarise(error):
    return " ".join(str(error).split())[-200:]


class OnnxExport:
    def __init__(self, path, trial):
        onnx.checker.check_model(exported := onnx.load(path))
        self.loops = {node.name for node in list_written_loops(trial.model, exported)}
        self.session = open_session(path, trial.optimise, path.with_name("profile"))
        self.is_profiling = True

    def run(self, inputs):
        """The outputs, and whether a region's loop ran. Only the first run can tell."""
        outputs, looped = self.session.run(None, inputs), None
        if self.is_profiling:
            self.is_profiling = False
            events = Path(self.session.end_profiling()).read_text()
            looped = any(f'"{name}_kernel_time"' in events for name in self.loops)
        return outputs, looped


class OpenVinoExport:
    """Tried only at sizes at which OpenVINO gets the original right."""

    def __init__(self, path, trial):
        self.loops, self.trial = 0, trial
        self.original = None
        with contextlib.suppress(RuntimeError):
            self.original = self.compile(trial.folder / "model.onnx")
        self.export = self.original and self.compile(path)

    @staticmethod
    def compile(path):
        import openvino

        settings = {"INFERENCE_PRECISION_HINT": "f32"}
        return openvino.Core().compile_model(path, "CPU", settings)

    def run(self, inputs):
        def infer(model):
            return list(model.create_infer_request().infer(list(inputs.values())).values())

        if self.original is None or not all(item.size for item in inputs.values()):
            raise SkippedError
        expected = self.trial.sessions[0].run(None, inputs)
        try:
            if find_difference(infer(self.original), expected):
                raise SkippedError
        except RuntimeError as error:
            raise SkippedError from error
        outputs = infer(self.export)
        # It spoils the result of a model's own If while its buffers are still growing.
        if find_difference(outputs, self.trial.take_part(expected)) and find_difference(
            infer(self.compile(self.trial.folder / "model.onnx")), expected
        ):
            raise SkippedError
        return outputs, None


class TorchExport:
    def __init__(self, path, trial):
        pattern = r"(?m)^( +for start\w* in )(.*):$"
        text, self.loops = re.subn(pattern, r"\1count_turns(\2):", path.read_text())
        names = {"__file__": str(path), "__name__": "exported", "count_turns": self.count_turns}
        exec(compile(text, path, "exec"), names)
        self.model = names["Model"]()
        trial.counts["py carrying rows"] += " rows = " in text
        self.most_turns = 2500 if trial.maker.has_far_constant else 300

    def count_turns(self, starts):
        self.looped |= len(starts) > 1
        self.turns += len(starts)
        if self.turns > self.most_turns:
            raise TooLongError
        return starts

    def run(self, inputs):
        """The outputs, and whether a region ran in several chunks."""
        self.looped, self.turns = False, 0
        with torch.inference_mode():
            outputs = self.model(*map(torch.tensor, inputs.values()))
        outputs = outputs if isinstance(outputs, tuple) else [outputs]
        return [item.numpy() for item in outputs], self.looped


FORMS = {"py": TorchExport, "onnx": OnnxExport, "openvino": OpenVinoExport}


class Trial:
    """One seed. `enter` is told of each stage, and says whether it is safe to go through it."""

    def __init__(self, seed, folder, enter):
        self.seed, self.folder, self.enter = seed, folder, enter
        self.counts, self.lines = Counter(seeds=1), []
        self.too_long = set()
        self.random = random.Random(seed)
        self.optimise = seed % 4 == 3
        self.budget = ["min", "35%", "55%"][seed % 3]  # Thin chunks take most of the time.
        self.is_for_engine = seed % 10 != 9
        self.unroll = seed % 10 == 9
        self.part = ()  # of the first output
        for attempt in range(100):
            self.attempt = attempt
            if self.find_model():
                self.choose_part()
                return
        raise RuntimeError(f"No model of seed {seed} runs")

    def find_model(self):
        """Makes a model, and looks for sizes to plan it at."""
        self.maker = Maker(f"{self.seed}.{self.attempt}")
        self.model = self.maker.model
        source = self.model.SerializeToString()
        try:
            self.sessions = [open_session(source, on) for on in sorted({False, self.optimise})]
        except Exception:
            return False
        for _ in range(3):
            self.dims = self.draw_dims(*((8, 24) if len(self.maker.dims) == 1 else (4, 9)))
            if is_tiny := self.random.random() < 0.15:
                self.dims[self.random.choice(list(self.dims))] = self.random.randint(0, 1)
            self.planned = self.make_inputs(self.dims)
            expected = self.run_original(self.planned)
            if expected and (is_tiny or all(item.size for item in expected)):
                return True
        return False

    def choose_part(self):
        ranges = [slice(None), slice(None), slice(-1, None), slice(1, 4), slice(None, -2)]
        chooser = random.Random(self.seed)
        name = self.model.graph.output[0].name.encode()
        graphs = [attribute.g for node in self.model.graph.node for attribute in node.attribute]
        if self.seed % 7 == 2 and not any(name in graph.SerializeToString() for graph in graphs):
            rank = self.sessions[0].run(None, self.planned)[0].ndim
            self.part = tuple(chooser.choice(ranges) for _ in range(rank))

    def take_part(self, outputs):
        return [outputs[0][self.part], *outputs[1:]] if self.part else outputs

    def draw_dims(self, low, high):
        shapes = [info.type.tensor_type.shape for info in self.model.graph.input]
        names = dict.fromkeys(dim.dim_param for s in shapes for dim in s.dim if dim.dim_param)
        ranges = {"batch": (1, 3)}
        return {name: self.random.randint(*ranges.get(name, (low, high))) for name in names}

    def make_inputs(self, dims, later_dims=None):
        """The inputs after the first may have other sizes under the same names."""
        numbers, inputs = np.random.default_rng(self.random.getrandbits(32)), {}
        for info in self.model.graph.input:
            sizes = later_dims if inputs and later_dims else dims
            shape = [sizes.get(d.dim_param, d.dim_value) for d in info.type.tensor_type.shape.dim]
            inputs[info.name] = numbers.standard_normal(shape, np.float32)
        return inputs

    def list_inputs(self):
        """First at ordinary sizes that are not the plan's, where loops are expected to run."""
        maker = self.maker
        yield self.make_inputs({name: size + 2 for name, size in self.dims.items()})
        yield self.planned
        far = self.random.choice([41, 53] if maker.is_quadratic else [47, 67, 67, 101, 257])
        near = {size + side for size in maker.constants for side in (-1, 0, 1)}
        for index, size in enumerate(sorted({0, 1, 2, 3, 13, far} | near)):
            # An image's sides take turns, except at the extremes.
            turn = maker.dims[index % len(maker.dims)]
            for name in maker.dims if size in (0, 1, far) else [turn]:
                dims = self.draw_dims(1, 3 if size > 12 else 6)
                yield self.make_inputs({**dims, name: size})
        for name in [name for name in self.dims if name not in maker.dims]:
            for size in (0, 1):
                yield self.make_inputs({**self.draw_dims(2, 9), name: size})
        yield self.make_inputs(dict.fromkeys(self.dims, 1))
        if len(self.planned) > 1:
            for size in (1, 4, 11):
                dims = self.draw_dims(5, 9)
                yield self.make_inputs(dims, {**dims, **dict.fromkeys(maker.dims, size)})

    def run_original(self, inputs):
        """None where it fails, is not finite, or is changed by ONNX Runtime's optimiser."""
        if not self.enter(f"original {self.attempt} at {describe(inputs)}"):
            return None
        try:
            plain, *others = (session.run(None, inputs) for session in self.sessions)
        except Exception:
            return None
        is_finite = all(np.isfinite(item).all() for item in plain)
        is_steady = not any(find_difference(other, plain) for other in others)
        return self.take_part(plain) if is_finite and is_steady else None

    def follows_the_text(self, inputs, outputs):
        """Where ONNX Runtime departs from ONNX's reference, PyTorch may follow either."""
        try:
            expected = onnx.reference.ReferenceEvaluator(self.model).run(None, inputs)
        except Exception:
            return False
        return find_difference(outputs, self.take_part(expected)) is None

    def carry_rows(self, options):
        """Saves the search's plan, with rows carried in every region that can."""
        path = self.folder / "plan.json"
        search = [Cli.path, "plan", self.folder / "model.onnx", *options, "-o", path]
        subprocess.run(search, capture_output=True, timeout=HANG_SECONDS / 2)
        plan = json.loads(path.read_text())
        for region in plan["regions"]:
            region["carry"] = True
            path.write_text(json.dumps(plan))
            result = subprocess.run([Cli.path, "inspect", path], capture_output=True)
            region["carry"] = result.returncode in (0, 3)
        path.write_text(json.dumps(plan))
        return path

    def export(self, path):
        options = [f"--dim={name}={size}" for name, size in self.dims.items()]
        options += ["--unroll"] * (self.unroll and path.suffix == ".onnx")
        if self.part:
            ranges = ",".join(f"{part.start or 0}:{part.stop or ''}" for part in self.part)
            options.append(f"--slice={self.model.graph.output[0].name}[{ranges}]")
        goal = ["--budget", self.budget, "--threads=1"] + ["--runtime=engine"] * self.is_for_engine
        if self.seed % 5 < 2:
            goal = ["--plan", self.carry_rows([o for o in options if o != "--unroll"] + goal)]
        command = [Cli.path, "export", self.folder / "model.onnx", *options, *goal]
        command += ["--all-regions", "--json", "-o", path]
        result = subprocess.run(command, capture_output=True, text=True, timeout=HANG_SECONDS / 2)
        if result.returncode not in (0, 3):  # 3 says only that the file is over the budget.
            raise RuntimeError(f"status {result.returncode}: {result.stderr}")
        for note in json.loads(result.stdout)["notes"]:
            reason = re.sub(r"“.*?”|\b\d+\b", "_", re.sub(r"^Left out .*?”\. ", "Left out: ", note))
            self.counts[f"note: {reason}"] += 1

    def check(self, form, kind, cases):
        """Yields each fault, with where and what it is."""
        path = self.folder / ("export.py" if form == "py" else "export.onnx")
        stage = "refused"
        try:
            if not self.enter(f"{form} export"):
                raise RuntimeError("a crash or a hang")
            self.export(path)
            stage = "failed"
            export = kind(path, self)
        except Exception as error:
            yield stage, "any size", summarise(error)
            return
        self.counts[f"{form} with loops"] += bool(export.loops)
        for inputs, expected in cases:
            if describe(inputs) in self.too_long:
                continue
            try:
                if not self.enter(f"{form} at {describe(inputs)}"):
                    raise RuntimeError("a crash or a hang")
                outputs, looped = export.run(inputs)
            except SkippedError:
                continue
            except TooLongError:
                self.counts["sizes too long"] += 1
                if inputs is not cases[0][0] and max(inputs["x"].shape) > 24:
                    self.too_long.add(describe(inputs))
                continue
            except Exception as error:
                yield "failed", describe(inputs), summarise(error)
                continue
            self.counts["comparisons"] += 1
            if export.loops and looped is not None and describe(inputs) != describe(self.planned):
                self.counts[f"{form} runs watched"] += 1
                self.counts[f"{form} runs that looped"] += looped
            if difference := find_difference(outputs, expected):
                if form == "py" and self.follows_the_text(inputs, outputs):
                    self.counts["py follows the text"] += 1
                else:
                    yield "wrong", describe(inputs), difference

    def run(self, forms):
        onnx.save(self.model, self.folder / "model.onnx")
        cases = [(inputs, self.run_original(inputs)) for inputs in self.list_inputs()]
        self.counts["sizes skipped"] += sum(expected is None for _, expected in cases)
        cases = [case for case in cases if case[1] is not None]
        ops = " ".join(sorted({node.op_type for node in list_nodes(self.model.graph)}))
        found = set()
        how = self.budget + ", optimised" * self.optimise + ", unrolled" * self.unroll
        for form in forms:
            kind = FORMS[form]
            if faults := sorted(self.check(form, kind, cases), key=lambda f: FAULTS.index(f[0])):
                found |= {fault for fault, _, _ in faults}
                fault, where, what = faults[0]
                self.lines.append(
                    f"{self.seed} {form} {fault} at {where} ({len(faults)} of {len(cases)}),"
                    f" planned at {describe(self.planned)} ({how}): {what} [{ops}]"
                )
        self.counts.update(found)


def work(seeds, crashes, stage, pipe, arguments, scratch):
    """Sends each seed's counts and lines. If it dies, `stage` says where."""

    def enter(text):
        stage.value = f"{seed} {text}".encode()
        signal.alarm(HANG_SECONDS)
        return stage.value not in crashes

    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False  # It compiles a kernel for each new shape.
    warnings.simplefilter("ignore")
    for seed in seeds:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            trial = Trial(seed, Path(folder), enter)
            if arguments.count == 1 and not arguments.json:
                print(onnx.printer.to_text(trial.model), flush=True)
            trial.run(arguments.forms)
            if arguments.keep and (trial.lines or arguments.count == 1):
                shutil.copytree(folder, arguments.keep / str(seed), dirs_exist_ok=True)
        pipe.send((trial.counts, trial.lines))


def run_seeds(arguments, scratch):
    """Yields what `work` sends. After a crash it does that seed again, without the fatal stage."""
    context = multiprocessing.get_context("fork")
    seeds = list(range(arguments.first, arguments.first + arguments.count)) + arguments.also
    stage, crashes = context.RawArray("c", 1000), set()
    while seeds:
        reader, writer = context.Pipe(duplex=False)
        worker = context.Process(
            target=work, args=(seeds, crashes, stage, writer, arguments, scratch), daemon=True
        )
        worker.start()
        writer.close()
        try:
            while seeds:
                yield reader.recv()
                del seeds[0]
        except EOFError:
            worker.join()
            if worker.exitcode >= 0 or stage.value in crashes:
                sys.exit(f"The trial itself broke, after {stage.value.decode()}")
            crashes.add(stage.value)
            yield Counter(crashes=1), []


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("first", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("--also", type=int, nargs="+", default=[], help="further seeds")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=["py", "onnx"])
    parser.add_argument("--keep", type=Path, help="keep the files of failing seeds in this folder")
    parser.add_argument("--json", action="store_true", help="end with the counts as one object")
    arguments = parser.parse_args()
    os.environ["LC_ALL"] = "C.UTF-8"
    totals = Counter(dict.fromkeys(["seeds", "comparisons", *FAULTS], 0))
    with tempfile.TemporaryDirectory() as scratch:
        for counts, lines in run_seeds(arguments, scratch):
            totals.update(counts)
            for line in lines:
                print(line, flush=True)
    if arguments.json:
        print(json.dumps(totals))
    else:
        print("\nWrong, failed and refused count seeds. Notes count exports.")
        for name in sorted(totals, key=lambda name: name if name.startswith("note") else ""):
            whole = totals[name.replace("that looped", "watched") if "looped" in name else "seeds"]
            is_share = name.endswith(("with loops", "that looped"))
            share = f" ({totals[name] / whole:.0%})" if is_share else ""
            print(f"{totals[name]:8} {name}{share}")
    return any(totals[fault] for fault in FAULTS)


if __name__ == "__main__":
    sys.exit(main())
