"""The engine calls ONNX Runtime by places in a table. The compiler holds them to its header."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from conftest import ROOT

INSTALLED = ROOT / "_venv/onnxruntime/include/onnxruntime/core/session/onnxruntime_c_api.h"
HEADER = Path(os.environ.get("HEADROOM_ONNXRUNTIME_HEADER") or INSTALLED)


def member(place):
    return place.title().replace("_", "")


@pytest.mark.skipif(not HEADER.exists(), reason="ONNX Runtime's header is not installed")
def test_places_and_arguments_are_the_headers():
    source = next((ROOT / "engine").rglob("hr-onnxruntime.c")).read_text()
    places = dict(re.findall(r"^  ([A-Z_]+) = (\d+),", source, re.M))
    calls = re.findall(r"\bAPI \(self,\s+([A-Z_]+),([^)]*)\)", source)
    released = {place for place in places if place.startswith("RELEASE_")}
    assert calls and {place for place, _ in calls} | released == places.keys()

    checks = [
        f"offsetof (OrtApi, {member(place)}) == {index} * sizeof (void *)"
        for place, index in places.items()
    ]
    checks += [
        f"sizeof (((OrtApi *) 0)->{member(place)} (0{', 0' * types.count(',')})) == sizeof (void *)"
        for place, types in calls
    ]
    checks += [
        "offsetof (OrtApiBase, GetApi) == 0",
        "API_VERSION <= ORT_API_VERSION",
        "LOG_FATAL_ONLY == ORT_LOGGING_LEVEL_FATAL",
    ]
    renumbered = re.search(r"renumbered\[\] = \{ (.*) \}", source)[1].split(", ")
    names = {"HR_U2": "UINT2", "HR_I2": "INT2", "HR_F8E8M0": "FLOAT8E8M0"}
    checks += [
        f"ONNX_TENSOR_ELEMENT_DATA_TYPE_{names[dtype]} == {number}"
        for number, dtype in enumerate(renumbered, 24)
        if f"TYPE_{names[dtype]}" in HEADER.read_text()
    ]
    lines = ["#include <stddef.h>", f'#include "{HEADER}"']
    lines += re.findall(r"^#define \w+ \d+", source, re.M)
    lines += [f'_Static_assert ({check}, "{check}");' for check in checks]
    compiler = subprocess.run(
        ["cc", "-fsyntax-only", "-w", "-xc", "-"],
        input="\n".join(lines),
        text=True,
        capture_output=True,
    )
    assert compiler.returncode == 0, compiler.stderr
