engine_tests += [
  'onnx/reader',
  'onnx/stored',
]
