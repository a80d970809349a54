"""The Python package as it is installed. It takes minutes, so HEADROOM_TEST_WHEEL=yes asks."""

import os
import re
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest
from conftest import ROOT

pytestmark = pytest.mark.skipif(
    os.environ.get("HEADROOM_TEST_WHEEL") != "yes", reason="HEADROOM_TEST_WHEEL is not yes"
)

BEFORE = """
import torch
model = torch.nn.Sequential(torch.nn.Linear(8, 4096), torch.nn.GELU(), torch.nn.Linear(4096, 8))
x = torch.randn(30000, 8)
wanted = model[:](x[-9:])
torch.testing.assert_close(torch.compile(model, backend="headroom")(x[-9:]), wanted)
"""
AFTER = """
torch.testing.assert_close(model(x)[-9:], wanted)
report = hr.report(model)
assert report.planned_bytes <= 600 * 2**20 < report.arena_bytes and "svg" in report._repr_html_()
assert hr.__file__.startswith(__import__("sys").prefix)
"""


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_a_fresh_environment_runs_the_readme(torch, tmp_path, way):
    def run(*command):
        clean = {key: value for key, value in os.environ.items() if "HEADROOM" not in key}
        return subprocess.check_output(command, cwd=tmp_path, env=clean, text=True)

    source = f"git+file://{ROOT}"
    if way == "wheel":
        source = run(ROOT / "build-aux" / "wheel", tmp_path).splitlines()[-1]
    run(sys.executable, "-m", "venv", "fresh")
    # PyTorch is large, so it is borrowed.
    packages = next(tmp_path.glob("fresh/lib/*/site-packages"))
    Path(packages, "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    run("fresh/bin/python", "-m", "pip", "install", "--no-deps", source)
    lines = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    run("fresh/bin/python", "-c", BEFORE + lines + AFTER)
    libraries = run("ldd", packages / "headroom_ml" / "bin" / "headroom-cli")
    assert "gtk" not in libraries
    assert (str(packages) in re.search(".*dnnl.*", libraries)[0]) == (way == "wheel")
