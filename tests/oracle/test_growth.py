"""Work and figures that must keep in step with a model's size."""

import re

import pytest
from exporting import make_model

WIDEN = "a = MatMul(x, up)  b = MatMul(a, down)"
# The model, the dimensions to grow, and the elements of the inputs that grow, at a size.
GROWING = {
    "two sides of one input": (
        f"(float[h, w, 16] x) => (float[h, w, 16] b) {{ {WIDEN} }}",
        "h,w",
        lambda size: size**2,
    ),
    "one side of two inputs": (
        f"(float[n, 16] x, float[m, 16] z) => (float[n, 16] y) {{ {WIDEN}  y = Add(b, z) }}",
        "n,m",
        lambda size: size,
    ),
    "one name for two sides": (
        f"(float[n, n, 16] x) => (float[n, n, 16] b) {{ {WIDEN} }}",
        "n",
        lambda size: size**2,
    ),
    "a name given twice, beside a fixed input": (
        f"""(float[n, 16] x, float[9000] z) => (float[n, 16] b, float[9000] y) {{
            {WIDEN}  y = Exp(z) }}""",
        "n,n",
        lambda size: size,
    ),
}


@pytest.mark.parametrize("name", GROWING)
def test_fit_gives_the_growth_of_the_inputs(cli, tmp_path, name):
    text, dims, count = GROWING[name]
    model = make_model(tmp_path / "model.onnx", text, up=(16, 1024), down=(1024, 16))
    output = cli("fit", model, "--budget=1MiB", f"--grow={dims}", env={"LANGUAGE": "C"}).stdout
    without, planned = map(int, re.findall(r"plan +[a-z=]+(\d+)", output))
    assert planned > 2 * without
    assert f" {count(planned) / count(without):.1f}× the input" in output
