"""Records encoder.profile.json: one run of the encoder in ONNX Runtime, with random weights.

record_profile.py BUILD/data/lessons/encoder.onnx OUT
"""

import json
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

BATCH, TOKENS = 6, 512
KEPT = ("mem_bytes_requested_in_use", "mem_requested_in_use_delta")


def record(path: Path, folder: Path) -> list[dict[str, object]]:
    model = onnx.load(path, load_external_data=False)
    random = np.random.default_rng(0)
    for tensor in model.graph.initializer:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            values = random.standard_normal(tuple(tensor.dims), dtype=np.float32) / 50
            tensor.CopyFrom(onnx.numpy_helper.from_array(values, tensor.name))
    options = onnxruntime.SessionOptions()
    options.enable_profiling = True
    options.profile_file_prefix = str(folder / "run")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    session.run(None, {"token_ids": random.integers(1000, size=(BATCH, TOKENS))})
    return [
        {"name": event["name"], "args": {key: event["args"][key] for key in KEPT}}
        for event in json.loads(Path(session.end_profiling()).read_text())
        if KEPT[0] in event.get("args", {})
    ]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        events = record(Path(sys.argv[1]), Path(temporary))
    Path(sys.argv[2]).write_text("[\n" + ",\n".join(map(json.dumps, events)) + "\n]\n")
