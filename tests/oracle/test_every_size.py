"""Exports of random models give the original's results at every size, and still use their loops."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

SEEDS = 60
RARE = {
    250: "padding that feeds blocks",
    42295: "a rebuilt tensor that the main graph makes later",
    798: "an If on data inside an If on a size",
    1531: "a size read from a constant",
    3237: "a Resize whose sizes come out of a fork",
    3464: "inputs that share a name and differ in size",
    4182: "a tensor that is always empty",
    4683: "a pool that leaves nothing",
    16574: "a running softmax over an axis of 1",
    17279: "a convolution of nothing",
    17492: "an average over less than its window",
    30078: "a constant of a branch that two regions want",
}


@pytest.fixture(scope="module")
def trials(torch):
    """The failures and the counts. It has its own process, since ONNX Runtime may crash."""
    script = Path(__file__).with_name("random_graphs.py")
    command = [sys.executable, script, "0", str(SEEDS), "--json", "--also", *map(str, RARE)]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.stdout.endswith("}\n"), result.stderr
    *failures, counts = result.stdout.splitlines()
    return failures, json.loads(counts)


def test_no_export_is_wrong_or_fails_where_the_original_runs(trials):
    failures, counts = trials
    assert not failures, "\n".join(failures)
    assert counts["seeds"] == SEEDS + len(RARE)
    assert counts["comparisons"] > 20 * SEEDS
    assert counts.get("sizes too long", 0) < 0.05 * counts["comparisons"]


@pytest.mark.parametrize("form", ["onnx", "py"])
def test_loops_are_written_and_run_at_other_sizes(trials, form):
    _, counts = trials
    assert counts[f"{form} with loops"] > 0.7 * SEEDS
    assert counts[f"{form} runs watched"] > 0.6 * SEEDS
    assert counts[f"{form} runs that looped"] > 0.6 * counts[f"{form} runs watched"]
