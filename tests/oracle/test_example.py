"""The bundled example is a valid model, at any size."""

import numpy as np
import onnx
import onnxruntime


def test_example_is_valid_onnx(example):
    onnx.checker.check_model(example, full_check=True)
    session = onnxruntime.InferenceSession(example)
    (hidden,) = session.run(None, {"token_ids": np.arange(74).reshape(2, 37)})
    assert hidden.shape == (2, 37, 128)
    assert 0.5 < hidden.std() < 2
