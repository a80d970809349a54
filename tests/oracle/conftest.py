"""Fixtures for the tests that run headroom-cli, and TAP output for meson."""

import importlib
import json
import os
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest
from cases import Cases, assert_same, run_headroom, run_runtime

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("HEADROOM_BUILD", ROOT / "_build")).resolve()
SHARED = Path(os.environ.get("HEADROOM_SHARED", ROOT.parent / "shared"))

# Open MPI does not free what it allocates at start-up.
QUIET = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}


class Cli:
    """Runs headroom-cli, with this Python first on its PATH."""

    path = BUILD / "app" / "headroom-cli"

    def __call__(self, *arguments, status=0, env=None, **options):
        """The finished process. Its exit status is checked, unless status is None."""
        search = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        result = subprocess.run(
            [self.path, *map(str, arguments)],
            capture_output=True,
            text=True,
            env={**os.environ, "PATH": search, **(env or {})},
            **{"timeout": 300, **options},
        )
        assert status is None or result.returncode == status, result.stderr
        return result

    def json(self, *arguments, **options):
        return json.loads(self(*arguments, "--json", **options).stdout)


@pytest.fixture(scope="session")
def cli():
    return Cli()


@pytest.fixture
def plain_cli(cli):
    if b"__asan_init" in cli.path.read_bytes():
        pytest.skip("ASan takes more memory and addresses than the product")
    return cli


@pytest.fixture(scope="session")
def example():
    return BUILD / "data" / "examples" / "small-transformer.onnx"


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "models").is_dir():
        pytest.skip("The sample folder ../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def node_cases(shared, tmp_path_factory):
    """The folders of ONNX's operator tests, by name."""
    folder = tmp_path_factory.mktemp("node-cases")
    with tarfile.open(shared / "onnx-node-cases.tar.gz") as archive:
        archive.extractall(folder)
    return {model.parent.name: model.parent for model in sorted(folder.rglob("model.onnx"))}


@pytest.fixture(scope="session")
def torch():
    return pytest.importorskip("torch", reason="PyTorch is not installed")


@pytest.fixture
def hr(torch, monkeypatch):
    """The Python package, from the checkout."""
    monkeypatch.syspath_prepend(ROOT / "app" / "python")
    monkeypatch.setenv("HEADROOM_CLI", str(Cli.path))
    torch.manual_seed(0)
    yield importlib.import_module("headroom_ml")
    torch.compiler.reset()


@pytest.fixture
def cases(cli, tmp_path):
    """Nodes to add, and check() to compare them with ONNX Runtime."""
    cases = Cases()

    def check(tolerance=1e-4):
        model = cases.save(tmp_path / "model.onnx")
        wanted = run_runtime(model, cases.inputs)
        assert_same(run_headroom(cli, model, cases.inputs, tmp_path), wanted, tolerance)

    cases.check = check
    return cases


class TapReporter:
    def __init__(self):
        self.count = 0

    def report(self, report):
        self.count += 1
        name = report.nodeid.replace("#", "")
        if report.skipped:
            reason = getattr(report, "wasxfail", None) or report.longrepr[-1]
            print(f"ok {self.count} {name} # SKIP {reason}", flush=True)
        else:
            print(f"{'not ' * report.failed}ok {self.count} {name}", flush=True)
        if report.failed:
            print(report.longreprtext, file=sys.stderr, flush=True)

    def pytest_collectreport(self, report):
        if not report.passed:
            self.report(report)

    def pytest_runtest_logreport(self, report):
        if report.duration > 1:
            print(f"# {report.duration:.1f} s for {report.nodeid.replace('#', '')}", flush=True)
        if report.when == "call" or not report.passed:
            self.report(report)

    def pytest_sessionfinish(self):
        print(f"1..{self.count}", flush=True)


def pytest_addoption(parser):
    parser.addoption("--tap", action="store_true", help="print the results as TAP")


def pytest_runtest_setup(item):
    if item.get_closest_marker("slow") and os.environ.get("HEADROOM_SLOW") != "1":
        pytest.skip("HEADROOM_SLOW=1 runs it")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: more cases of what a quicker test covers")
    if config.getoption("tap"):
        config.pluginmanager.register(TapReporter())
